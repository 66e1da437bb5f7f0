//! Sends requests: within the limit, only while the Lease is held, and again where the fault is transient.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http::{Method, Response};
use kube::client::Body;
use tokio::time::sleep;

use super::credentials::Credentials;
use super::kubeconfig::Options;
use super::limiter::{Limiter, locked};
use super::reply::Reply;
use super::request::Request;
use crate::api::{ApiError, ApiResult};
use crate::event::{Event, Events};

/// The API server gives up after 60 s. Silence beyond that is a dead connection.
const SILENCE: Duration = Duration::from_secs(75);
/// Tries for a 5xx or a 429 before the caller hears of it, and for a cluster that has never answered.
const TRIES: u32 = 7;

pub struct Transport {
    pub credentials: Credentials,
    limiter: Limiter,
    silence: Duration,
    pub events: Events,
    has_answered: AtomicBool,
    /// When a write last succeeded. During a run, the renewals of the Lease see to that.
    last_write: Mutex<Option<Instant>>,
    /// Set when a connection is lost. A server that is starting answers 403 and 404 wrongly until it is ready.
    may_be_restarting: AtomicBool,
    recovery: tokio::sync::Mutex<()>,
    /// When the Lease was last renewed, and for how long that allows writes.
    write_window: Mutex<Option<(Instant, SystemTime, Duration)>>,
}

impl Transport {
    pub fn new(credentials: Credentials, options: &Options, events: Events) -> Self {
        Self {
            credentials,
            limiter: Limiter::new(options.concurrency),
            silence: options.request_timeout.unwrap_or(SILENCE),
            events,
            has_answered: AtomicBool::new(false),
            last_write: Mutex::default(),
            may_be_restarting: AtomicBool::new(false),
            recovery: tokio::sync::Mutex::default(),
            write_window: Mutex::default(),
        }
    }

    /// Lets writes through until `length` after `since`.
    pub fn allow_writes(&self, since: Instant, length: Duration) {
        *locked(&self.write_window) = Some((since, SystemTime::now() - since.elapsed(), length));
    }

    /// The monotonic clock stands still while a laptop sleeps, so both clocks must agree.
    fn may_write(&self) -> bool {
        locked(&self.write_window).is_none_or(|(instant, time, length)| {
            instant.elapsed() < length && time.elapsed().unwrap_or_default() < length
        })
    }

    pub fn has_written_within(&self, period: Duration) -> bool {
        locked(&self.last_write).is_some_and(|at| at.elapsed() < period)
    }

    /// The head of a response with a 2xx status. Credentials that are refused are renewed, once.
    pub async fn open(&self, request: &Request) -> ApiResult<Response<Body>> {
        let unauthenticated = |cause: String| ApiError { code: Some(401), ..ApiError::other(cause) };
        let login = self.credentials.current().await.map_err(unauthenticated)?;
        match self.open_with(&login.client, request).await {
            Err(error) if error.is(401) => match self.credentials.after(&login).await.map_err(unauthenticated)? {
                Some(renewed) => self.open_with(&renewed.client, request).await,
                None => Err(error),
            },
            outcome => outcome,
        }
    }

    async fn open_with(&self, client: &kube::Client, request: &Request) -> ApiResult<Response<Body>> {
        // A login may have taken longer than the Lease lasts.
        if request.is_write() && !request.is_for_leases() && !self.may_write() {
            return Err(ApiError::lost("the Lease is overdue"));
        }
        let began = Instant::now();
        let sent = tokio::time::timeout(self.silence, client.send(request.build()?)).await;
        let sent = sent
            .map_err(|_| ApiError::lost("no answer"))
            .and_then(|sent| sent.map_err(|error| super::error::from_client(&error)));
        let status = sent.as_ref().map_or("no answer".into(), |response| response.status().as_u16().to_string());
        self.events.trace(format!(
            "{} {}: {status} in {} ms",
            request.method,
            request.uri(),
            began.elapsed().as_millis()
        ));
        let response = self.note(sent)?;
        self.has_answered.store(true, Ordering::Relaxed);
        if response.status().is_success() {
            if request.is_write() {
                *locked(&self.last_write) = Some(Instant::now());
            }
            return Ok(response);
        }
        let code = response.status().as_u16();
        let asked = response.headers().get("retry-after").and_then(|header| header.to_str().ok()?.trim().parse().ok());
        let error = ApiError::from_reply(code, &self.body(response).await?);
        Err(ApiError { retry_after: asked.or(error.retry_after), ..error })
    }

    async fn body(&self, response: Response<Body>) -> ApiResult<Bytes> {
        let read = tokio::time::timeout(self.silence, response.into_body().collect_bytes()).await;
        self.note(
            read.map_err(|_| ApiError::lost("no answer"))
                .and_then(|read| read.map_err(|error| ApiError::lost(super::error::describe(&error)))),
        )
    }

    pub fn note<T>(&self, outcome: ApiResult<T>) -> ApiResult<T> {
        if outcome.as_ref().is_err_and(|error| error.is_lost) && self.has_answered.load(Ordering::Relaxed) {
            self.may_be_restarting.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// One try, outside the limit.
    pub async fn once(&self, request: &Request) -> ApiResult<Reply> {
        let response = self.open(request).await?;
        let warnings = response
            .headers()
            .get_all("warning")
            .iter()
            .map(|header| warning_text(&String::from_utf8_lossy(header.as_bytes())));
        let (warnings, created) = (warnings.collect(), response.status() == 201);
        let reply = Reply { body: self.body(response).await?, warnings, created };
        if request.is_for_secrets() {
            self.events.emit(Event::Secrets(reply.secret_values()));
        }
        Ok(reply)
    }

    /// After a lost connection, waits until the server says that it is ready. A server that answers but will not
    /// say so, perhaps behind a proxy, gets some seconds.
    pub async fn recover(&self) {
        if !self.may_be_restarting.load(Ordering::Relaxed) {
            return;
        }
        let _only_one = self.recovery.lock().await;
        let mut waiting = None;
        let (mut tries, mut patience): (u32, u32) = (0, 120);
        while self.may_be_restarting.load(Ordering::Relaxed) {
            match self.once(&Request::new(Method::GET, ["readyz"])).await {
                Err(error) if patience > 0 => {
                    patience = patience.saturating_sub(if error.is_lost {
                        0
                    } else if error.is_transient() {
                        1
                    } else {
                        4
                    });
                    tries += 1;
                    if tries == 3 {
                        let cause = if error.is_lost { &error.message } else { "it is not ready" };
                        waiting = Some(self.events.wait(format!("Waiting for the API server: {cause}")));
                    }
                    sleep(Duration::from_millis(250)).await;
                }
                _ => self.may_be_restarting.store(false, Ordering::Relaxed),
            }
        }
        drop(waiting);
    }

    pub async fn send(&self, request: &Request, priority: u64) -> ApiResult<Reply> {
        let mut tries: u32 = 0;
        loop {
            let slot = self.limiter.acquire(priority).await;
            self.recover().await;
            if request.is_write() && !self.may_write() {
                drop(slot);
                sleep(Duration::from_millis(200)).await;
                continue;
            }
            let outcome = self.once(request).await;
            slot.into_iter().for_each(|slot| slot.report(outcome.as_ref().is_err_and(|error| error.is(429))));
            let Err(error) = &outcome else { return outcome };
            tries += 1;
            let has_answered = self.has_answered.load(Ordering::Relaxed);
            // A storage that cannot start, as when its conversion webhook is down, answers 429 for ever.
            let is_endless = has_answered && (error.is_lost || (error.is(429) && !error.is_initializing()));
            let is_hopeless = !has_answered
                && (error.message.contains("timed out")
                    || error.message.contains("elapsed")
                    || error.message == "no answer");
            if !error.is_transient() || error.is_webhook_down() || is_hopeless || (tries >= TRIES && !is_endless) {
                return outcome;
            }
            let line = format!(
                "Trying {} {} again: {}",
                request.method,
                request.path,
                error.code.map_or_else(|| error.message.clone(), |code| format!("HTTP {code}"))
            );
            if tries.is_multiple_of(TRIES) {
                self.events.notice(line)
            } else {
                self.events.detail(line)
            }
            sleep(error.pause(Duration::from_millis(25 << tries.min(6)))).await;
        }
    }
}

/// `299 - "text"`
fn warning_text(header: &str) -> String {
    let quoted = header.find('"').map_or(header, |start| &header[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.trim_matches('"').into())
}
