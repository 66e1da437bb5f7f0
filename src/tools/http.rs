//! The one HTTP client for sources and programs, with its limits and its rules for redirects.

use std::error::Error;
use std::io::Write;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use url::{Host, Url};

use super::retry::{Fault, retry};
use crate::diagnostic::{Finding, Result};
use crate::event::Events;
use crate::manifest::MOST_BYTES;
use crate::redact;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 10;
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
    let shown = redact::url(url);
    let _task = events.task(format!("downloading {shown}"));
    let once = || async {
        let response = send(client(url)?.get(url), events).await?;
        match response.status() {
            status if status.is_success() => Ok((status, body(response).await?)),
            status @ (StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Ok((status, Vec::new()))
            }
            status => Err(refusal(status)),
        }
    };
    let (cause, hint) = match retry(&shown, events, once).await {
        Ok((status, bytes)) if status.is_success() => return Ok(Some(bytes)),
        Ok((StatusCode::NOT_FOUND, _)) => return Ok(None),
        Ok((status, _)) => (format!("the server answered {status}"), "check your credentials for this host"),
        Err(cause) => (redact::text(&cause), UNREACHABLE),
    };
    Err(Finding::error(format!("cannot download {shown}")).note(cause).hint(hint).outage())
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
    let is_direct = is_loopback(url);
    let build = || {
        let builder = if is_direct { Client::builder().no_proxy() } else { Client::builder() };
        let builder = builder.user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT);
        builder.read_timeout(READ_TIMEOUT).redirect(Policy::none()).build().map_err(|error| causes(&error))
    };
    CLIENTS[usize::from(is_direct)].get_or_init(build).as_ref().map_err(|cause| Fault::Permanent(cause.clone()))
}

/// Follows redirects, and gives credentials, in a header or in a body, only to the origin that was asked.
/// reqwest by itself would give them to another host on the second hop there, and a URL's query as the referrer.
pub async fn send(request: RequestBuilder, events: &Events) -> std::result::Result<Response, Fault> {
    follow(request, true, events).await
}

/// As [`send`], for content that only TLS vouches for: it is not redirected from https to http.
pub async fn send_without_downgrade(request: RequestBuilder, events: &Events) -> std::result::Result<Response, Fault> {
    follow(request, false, events).await
}

async fn follow(request: RequestBuilder, may_downgrade: bool, events: &Events) -> std::result::Result<Response, Fault> {
    let (client, request) = request.build_split();
    let mut request = request.map_err(fault)?;
    for _ in 0..=MOST_REDIRECTS {
        let again = request.try_clone();
        let asked = format!("{} {}", request.method(), redact::url(request.url().as_str()));
        let response = client.execute(request).await;
        events.trace(format!(
            "{asked}: {}",
            response.as_ref().map_or("no answer".into(), |one| one.status().as_u16().to_string())
        ));
        let response = response.map_err(fault)?;
        let (Some(mut next), Some(target)) = (again, redirect_target(&response)) else { return Ok(response) };
        if !may_downgrade && next.url().scheme() == "https" && target.scheme() != "https" {
            return Err(Fault::Permanent("it redirects to an address that is not https".into()));
        }
        if target.origin() != next.url().origin() {
            next.headers_mut().remove(AUTHORIZATION);
            *next.body_mut() = None;
        }
        *next.url_mut() = target;
        request = next;
    }
    Err(Fault::Permanent("too many redirects".into()))
}

fn redirect_target(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(str::from_utf8(location.as_bytes()).ok()?).ok()
}

pub async fn body(response: Response) -> std::result::Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    copy_body(response, MOST_BYTES, &mut bytes).await.map(|()| bytes)
}

pub async fn copy_body(mut response: Response, most: usize, to: &mut impl Write) -> std::result::Result<(), Fault> {
    let mut size = 0;
    while let Some(chunk) = response.chunk().await.map_err(fault)? {
        size += chunk.len();
        if size > most {
            return Err(Fault::Permanent(format!("the answer is larger than {} MiB", most >> 20)));
        }
        to.write_all(&chunk).map_err(|error| Fault::Permanent(format!("cannot store the answer: {error}")))?;
    }
    Ok(())
}

pub fn refusal(status: StatusCode) -> Fault {
    let cause = format!("the server answered {status}");
    let is_transient = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    if is_transient { Fault::Transient(cause) } else { Fault::Permanent(cause) }
}

fn fault(error: reqwest::Error) -> Fault {
    let is_permanent = error.is_builder();
    let cause = causes(&error.without_url());
    if is_permanent { Fault::Permanent(cause) } else { Fault::Transient(cause) }
}

fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}
