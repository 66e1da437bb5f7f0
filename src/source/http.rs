//! Downloads, with limits and retries.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response, StatusCode};
use url::{Host, Url};

use super::retry::{self, Fault};
use crate::diagnostic::{Finding, Result};
use crate::event::{Events, Task};
use crate::manifest::MOST_BYTES;
use crate::stack::redact;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const USER_AGENT: &str = concat!("lockstep/", env!("CARGO_PKG_VERSION"));
pub const UNREACHABLE: &str = "check the address, your network and HTTPS_PROXY";

/// The body at a URL.
pub async fn get(url: &str, events: &Events) -> Result<Vec<u8>> {
    find(url, events).await?.ok_or_else(|| missing(url).bad_input())
}

pub fn missing(url: &str) -> Finding {
    Finding::error(format!("there is no file at {}", redact::url(url)))
        .hint("check the address; the server answered 404")
}

/// The body at a URL, or None if the server has no such file.
pub async fn find(url: &str, events: &Events) -> Result<Option<Vec<u8>>> {
    let shown: String = redact::url(url);
    let _task: Task = events.task(format!("downloading {shown}"));
    let once = || async {
        let response: Response = client(url)?.get(url).send().await.map_err(fault)?;
        match response.status() {
            status if status.is_success() => Ok((status, body(response, MOST_BYTES).await?)),
            status @ (StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Ok((status, Vec::new()))
            }
            status => Err(refusal(status)),
        }
    };
    let (cause, hint): (String, &str) = match retry::retrying(&shown, events, once).await {
        Ok((status, bytes)) if status.is_success() => return Ok(Some(bytes)),
        Ok((StatusCode::NOT_FOUND, _)) => return Ok(None),
        Ok((status, _)) => (format!("the server answered {status}"), "check your credentials for this host"),
        Err(cause) => (redact::text(&cause), UNREACHABLE),
    };
    Err(Finding::error(format!("cannot download {shown}")).note(cause).hint(hint).bad_input())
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
pub fn client(url: &str) -> std::result::Result<&'static Client, Fault> {
    static CLIENTS: [OnceLock<std::result::Result<Client, String>>; 2] = [OnceLock::new(), OnceLock::new()];
    let is_direct: bool = is_loopback(url);
    let build = || {
        let builder: ClientBuilder = if is_direct { Client::builder().no_proxy() } else { Client::builder() };
        let builder: ClientBuilder = builder.user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT);
        builder.read_timeout(READ_TIMEOUT).build().map_err(|error| causes(&error))
    };
    CLIENTS[usize::from(is_direct)].get_or_init(build).as_ref().map_err(|cause| Fault::Lasting(cause.clone()))
}

pub async fn body(mut response: Response, most: usize) -> std::result::Result<Vec<u8>, Fault> {
    let mut bytes: Vec<u8> = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(fault)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > most {
            return Err(Fault::Lasting(format!("the answer is larger than {} MiB", most >> 20)));
        }
    }
    Ok(bytes)
}

pub fn refusal(status: StatusCode) -> Fault {
    let cause: String = format!("the server answered {status}");
    let passes: bool = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    if passes { Fault::Passing(cause) } else { Fault::Lasting(cause) }
}

pub fn fault(error: reqwest::Error) -> Fault {
    let lasts: bool = error.is_builder() || error.is_redirect();
    let cause: String = causes(&error.without_url());
    if lasts { Fault::Lasting(cause) } else { Fault::Passing(cause) }
}

fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}
