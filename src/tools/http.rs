//! Requests for sources and programs, with their limits and the rules for redirects.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use url::Url;

pub use super::client::{Tls, is_loopback};
use super::client::{causes, client};
use super::retry::{Fault, retry};
use super::throttle;
use crate::diagnostic::{Finding, Result};
use crate::event::Events;
use crate::manifest::MOST_BYTES;
use crate::redact;

const MOST_REDIRECTS: usize = 10;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Options {
    pub tls: Tls,
    pub accept: Option<&'static str>,
    /// For content that only TLS vouches for: it is not redirected from https to http.
    pub keeps_tls: bool,
}

/// The body at a URL.
pub async fn get(url: &str, events: &Events) -> Result<Vec<u8>> {
    find(url, &Options::default(), events, body).await?.ok_or_else(|| missing(url).bad_input())
}

pub fn missing(url: &str) -> Finding {
    Finding::error(format!("there is no file at {}", redact::url(url)))
        .hint("check the address; the server answered 404")
}

/// What `read` makes of the answer at a URL, or None if the server has no such file.
pub async fn find<T, F: Future<Output = std::result::Result<T, Fault>>>(
    url: &str,
    options: &Options,
    events: &Events,
    read: impl Fn(Response) -> F,
) -> Result<Option<T>> {
    let shown = redact::url(url);
    let _task = events.task(format!("downloading {shown}"));
    let once = || async {
        let response = send(request(Method::GET, url)?, options, events).await?;
        match response.status() {
            status if status.is_success() => read(response).await.map(Some),
            StatusCode::NOT_FOUND => Ok(None),
            status => Err(refusal(status)),
        }
    };
    retry(&shown, events, once).await.map_err(|fault| fault.failure(format!("cannot download {shown}")))
}

pub fn request(method: Method, url: &str) -> std::result::Result<RequestBuilder, Fault> {
    Ok(client(url, &Tls::default(), false)?.request(method, url))
}

/// Follows redirects, and gives credentials, in a header or in a body, only to the origin that was asked.
/// reqwest by itself would give them to another host on the second hop there, and a URL's query as the referrer.
pub async fn send(request: RequestBuilder, options: &Options, events: &Events) -> std::result::Result<Response, Fault> {
    let request = options.accept.into_iter().fold(request, |request, types| request.header(ACCEPT, types));
    let mut request = request.build().map_err(fault)?;
    for _ in 0..=MOST_REDIRECTS {
        let client = client(request.url().as_str(), &options.tls, false)?;
        let once = || async {
            let copy = request.try_clone().ok_or_else(|| Fault::Permanent("the request cannot be repeated".into()))?;
            let response = client.execute(copy).await;
            let status = response.as_ref().map_or("no answer".into(), |one| one.status().as_u16().to_string());
            events.trace(format!("{} {}: {status}", request.method(), redact::url(request.url().as_str())));
            response.map_err(fault)
        };
        let response = throttle::send(request.url(), events, once).await?;
        let Some(target) = redirect_target(&response) else { return Ok(response) };
        if options.keeps_tls && request.url().scheme() == "https" && target.scheme() != "https" {
            return Err(Fault::Permanent("it redirects to an address that is not https".into()));
        }
        if target.origin() != request.url().origin() {
            request.headers_mut().remove(AUTHORIZATION);
            request.headers_mut().remove(CONTENT_LENGTH);
            *request.body_mut() = None;
        }
        *request.url_mut() = target;
    }
    Err(Fault::Permanent("too many redirects".into()))
}

/// Sends a request whose body is a stream. That cannot be repeated, so it follows no redirect.
pub async fn upload(request: RequestBuilder, events: &Events) -> std::result::Result<Response, Fault> {
    let request = request.build().map_err(fault)?;
    let url = request.url().clone();
    let response = client(url.as_str(), &Tls::default(), true)?.execute(request).await.map_err(fault)?;
    events.trace(format!("PUT {}: {}", redact::url(url.as_str()), response.status().as_u16()));
    Ok(response)
}

fn redirect_target(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(str::from_utf8(location.as_bytes()).ok()?).ok()
}

pub async fn body(response: Response) -> std::result::Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    copy_body(response, MOST_BYTES, &mut bytes).await.map(|()| bytes)
}

/// The body in a nameless file, for one that is too large to hold.
pub async fn spool(response: Response, most: usize, folder: &Path) -> std::result::Result<File, Fault> {
    let mut file = tempfile::tempfile_in(folder).map_err(Fault::Storage)?;
    copy_body(response, most, &mut file).await?;
    file.rewind().map_err(Fault::Storage).map(|()| file)
}

async fn copy_body(mut response: Response, most: usize, to: &mut impl Write) -> std::result::Result<(), Fault> {
    let mut size = 0;
    while let Some(chunk) = response.chunk().await.map_err(fault)? {
        size += chunk.len();
        if size > most {
            return Err(Fault::Permanent(format!("the answer is larger than {} MiB", most >> 20)));
        }
        to.write_all(&chunk).map_err(Fault::Storage)?;
    }
    Ok(())
}

pub fn refusal(status: StatusCode) -> Fault {
    let cause = format!("the server answered {status}");
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Fault::Denied(cause),
        _ if status.is_server_error() => Fault::Transient(cause),
        _ => Fault::Permanent(cause),
    }
}

fn fault(error: reqwest::Error) -> Fault {
    let is_permanent = error.is_builder();
    let cause = causes(&error.without_url());
    if is_permanent { Fault::Permanent(cause) } else { Fault::Transient(cause) }
}
