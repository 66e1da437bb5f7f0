//! Takes the certificates which Go takes, and rustls by itself does not.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, SignatureScheme};

/// A client's certificate chain and its key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or("is no certificate in PEM")
}

pub fn present(settings: &mut ClientConfig, Identity { certificate, key }: &Identity) -> Result<(), String> {
    let chain = certificates(certificate).map_err(|cause| format!("the client certificate {cause}"))?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is no unencrypted key in PEM")?;
    let key = settings.crypto_provider().key_provider.load_private_key(key);
    let pair = CertifiedKey::new(chain, key.map_err(|error| format!("the client key cannot be used: {error}"))?);
    // rustls cannot read a certificate of X.509 version 1, as MicroK8s issues. Only the server has to.
    if pair.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err("the client key does not belong to the client certificate".into());
    }
    settings.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(pair));
    Ok(())
}

/// Also takes a server whose own certificate is one of the trusted ones.
#[derive(Debug)]
pub struct Verifier {
    pub usual: Arc<dyn ServerCertVerifier>,
    pub trusted: Vec<CertificateDer<'static>>,
    /// The user has asked for no check of the certificate.
    pub trusts_all: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trusts_all {
            return Ok(ServerCertVerified::assertion());
        }
        // Both of these come after the check of the dates, and before that of the name.
        let is_about_issuer = |error: &CertificateError| match error {
            CertificateError::Other(other) => format!("{other:?}").contains("CaUsedAsEndEntity"),
            other => *other == CertificateError::UnknownIssuer,
        };
        match self.usual.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(error))
                if is_about_issuer(&error) && self.trusted.iter().any(|trusted| trusted == certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
