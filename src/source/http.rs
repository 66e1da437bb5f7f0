//! Downloads, with limits and retries.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{ETAG, IF_NONE_MATCH};
use reqwest::{Client, RequestBuilder, Response, StatusCode};

use super::retry::{self, Fault};
use crate::diagnostic::{Finding, Result};
use crate::event::{Events, Task};
use crate::manifest::MOST_BYTES;
use crate::stack::redact;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);
pub const USER_AGENT: &str = concat!("lockstep/", env!("CARGO_PKG_VERSION"));

pub enum Reply {
    Body {
        bytes: Vec<u8>,
        etag: Option<String>,
    },
    /// It still has the ETag that was sent.
    Unchanged,
    /// 404 or 410
    Missing,
    /// 401 or 403
    Refused(StatusCode),
}

/// The body at a URL.
pub async fn get(url: &str, events: &Events) -> Result<Vec<u8>> {
    request(url, None, events).await?.into_body(url)
}

pub async fn request(url: &str, etag: Option<&str>, events: &Events) -> Result<Reply> {
    let shown: String = redact::url(url);
    let _task: Task = events.task(format!("downloading {shown}"));
    retry::retrying(&shown, events, || once(url, etag)).await.map_err(|cause| {
        let finding: Finding = Finding::error(format!("cannot download {shown}")).note(redact::text(&cause));
        finding.hint("check the address, your network and HTTPS_PROXY").bad_input()
    })
}

impl Reply {
    pub fn into_body(self, url: &str) -> Result<Vec<u8>> {
        let (cause, hint): (String, &str) = match self {
            Self::Body { bytes, .. } => return Ok(bytes),
            Self::Unchanged => ("the server answered 304 Not Modified".into(), "check the address"),
            Self::Missing => ("the server has no such file (404)".into(), "check the address"),
            Self::Refused(status) => (format!("the server answered {status}"), "check your credentials for this host"),
        };
        Err(Finding::error(format!("cannot download {}", redact::url(url))).note(cause).hint(hint).bad_input())
    }
}

/// Made on first use, since loading the system's certificates takes longer than most commands.
pub fn client() -> std::result::Result<&'static Client, Fault> {
    static CLIENT: OnceLock<std::result::Result<Client, String>> = OnceLock::new();
    let build = || {
        let builder = Client::builder().user_agent(USER_AGENT);
        builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build().map_err(|error| causes(&error))
    };
    CLIENT.get_or_init(build).as_ref().map_err(|cause| Fault::Lasting(cause.clone()))
}

async fn once(url: &str, etag: Option<&str>) -> std::result::Result<Reply, Fault> {
    let mut request: RequestBuilder = client()?.get(url);
    if let Some(etag) = etag {
        request = request.header(IF_NONE_MATCH, etag);
    }
    let response: Response = request.send().await.map_err(fault)?;
    match response.status() {
        StatusCode::NOT_MODIFIED => Ok(Reply::Unchanged),
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(Reply::Missing),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Ok(Reply::Refused(status)),
        status if status.is_success() => {
            let etag: Option<String> = response.headers().get(ETAG).and_then(|tag| tag.to_str().ok()).map(String::from);
            Ok(Reply::Body { bytes: body(response, MOST_BYTES).await?, etag })
        }
        status => Err(refusal(status)),
    }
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

pub fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}
