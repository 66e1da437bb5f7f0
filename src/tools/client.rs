//! The HTTP clients: one for each way of trusting a server, with and without the proxy.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::Client;
use reqwest::redirect::Policy;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use url::{Host, Url};

use super::retry::Fault;
use super::tls::{self, Identity, Verifier};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const USER_AGENT: &str = concat!("lockstep/", env!("CARGO_PKG_VERSION"));

/// What the user has set up for one server.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tls {
    /// Trusted besides the system's, also on the hosts that the server points to.
    pub authorities: Option<PathBuf>,
    /// What follows is for this origin alone.
    pub origin: String,
    /// A client certificate and its key.
    pub identity: Option<[PathBuf; 2]>,
    pub skips_verifying: bool,
}

/// Whether a URL leads to this machine.
pub fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    })
}

/// Made on first use, since loading the system's certificates takes longer than most commands. Loopback needs no proxy.
/// One that `uploads` waits for its answer for as long as that takes.
pub(super) fn client(url: &str, tls: &Tls, uploads: bool) -> Result<Client, Fault> {
    type Key = (Tls, bool, bool);
    static CLIENTS: Mutex<BTreeMap<Key, Result<Client, String>>> = Mutex::new(BTreeMap::new());
    let is_own = Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == tls.origin);
    let tls = if is_own { tls.clone() } else { Tls { authorities: tls.authorities.clone(), ..Tls::default() } };
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (Tls { origin: String::new(), ..tls }, is_loopback(url), uploads);
    clients
        .entry(key)
        .or_insert_with_key(|(tls, is_direct, _)| build(tls, *is_direct, uploads))
        .clone()
        .map_err(Fault::Permanent)
}

fn build(tls: &Tls, is_direct: bool, uploads: bool) -> Result<Client, String> {
    let mut builder = if is_direct { Client::builder().no_proxy() } else { Client::builder() }.user_agent(USER_AGENT);
    if *tls != Tls::default() {
        builder = builder.tls_backend_preconfigured(settings(tls)?);
    }
    let builder = if uploads { builder } else { builder.read_timeout(READ_TIMEOUT) };
    builder.connect_timeout(CONNECT_TIMEOUT).redirect(Policy::none()).build().map_err(|error| causes(&error))
}

fn settings(Tls { authorities, identity, skips_verifying, .. }: &Tls) -> Result<ClientConfig, String> {
    let read = |file: &Path| std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()));
    let open =
        |file: &Path| tls::certificates(&read(file)?).map_err(|_| format!("{} holds no certificate", file.display()));
    let trusted = authorities.as_deref().map(open).transpose()?.unwrap_or_default();
    let provider = CryptoProvider::get_default().cloned().ok_or("TLS has not been set up")?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| causes(&error))?;
    let usual =
        rustls_platform_verifier::Verifier::new_with_extra_roots(trusted.clone(), builder.crypto_provider().clone());
    let verifier =
        Verifier { usual: Arc::new(usual.map_err(|error| causes(&error))?), trusted, trusts_all: *skips_verifying };
    let mut settings = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
    if let Some([certificate, key]) = identity {
        let identity = Identity { certificate: read(certificate)?, key: read(key)? };
        tls::present(&mut settings, &identity).map_err(|cause| format!("{}: {cause}", certificate.display()))?;
    }
    Ok(settings)
}

pub(super) fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}
