//! The HTTP clients: one for each way of trusting a server, with and without the proxy.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Identity};
use url::{Host, Url};

use super::retry::Fault;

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
pub(super) fn client(url: &str, tls: &Tls) -> Result<Client, Fault> {
    static CLIENTS: Mutex<BTreeMap<(Tls, bool), Result<Client, String>>> = Mutex::new(BTreeMap::new());
    let is_own = Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == tls.origin);
    let tls = if is_own { tls.clone() } else { Tls { authorities: tls.authorities.clone(), ..Tls::default() } };
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (Tls { origin: String::new(), ..tls }, is_loopback(url));
    clients.entry(key).or_insert_with_key(|(tls, is_direct)| build(tls, *is_direct)).clone().map_err(Fault::Permanent)
}

fn build(tls: &Tls, is_direct: bool) -> Result<Client, String> {
    let read = |file: &Path| std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()));
    let mut builder = if is_direct { Client::builder().no_proxy() } else { Client::builder() };
    if let Some(file) = &tls.authorities {
        let found = Certificate::from_pem_bundle(&read(file)?).ok().filter(|found| !found.is_empty());
        builder = builder.tls_certs_merge(found.ok_or_else(|| format!("{} holds no certificate", file.display()))?);
    }
    if let Some([certificate, key]) = &tls.identity {
        let unusable = |_| format!("{} and {} are no certificate and key", certificate.display(), key.display());
        builder =
            builder.identity(Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n')).map_err(unusable)?);
    }
    let builder = builder.tls_danger_accept_invalid_certs(tls.skips_verifying).user_agent(USER_AGENT);
    let builder = builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
    builder.redirect(Policy::none()).build().map_err(|error| causes(&error))
}

pub(super) fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}
