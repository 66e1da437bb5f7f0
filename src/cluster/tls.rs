//! The TLS settings for an API server.

use std::sync::Arc;

use kube::Config;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};

use super::error::describe;
pub use crate::tools::tls::{Identity, certificates};
use crate::tools::tls::{Verifier, present};

pub fn settings(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig, String> {
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    let mut settings = anonymous.rustls_client_config().map_err(|error| describe(&error))?;
    // A pod's authority is a file that kube reads again as it changes.
    let is_fixed = !config.accept_invalid_certs && config.root_cert_file.is_none();
    if let Some(trusted) = config.root_cert.as_ref().filter(|_| is_fixed) {
        let trusted = Vec::from_iter(trusted.iter().cloned().map(CertificateDer::from));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.clone());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), settings.crypto_provider().clone());
        let usual = usual.build().map_err(|error| format!("the certificate authority cannot be used: {error}"))?;
        settings.dangerous().set_certificate_verifier(Arc::new(Verifier { usual, trusted, trusts_all: false }));
    }
    identity.map_or(Ok(()), |identity| present(&mut settings, identity)).map(|()| settings)
}
