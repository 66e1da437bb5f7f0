//! What a request can end in, and which of those are transient.

use std::time::Duration;

use serde_json::Value;

use crate::diagnostic::Finding;
use crate::manifest::Json;

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiError {
    /// The HTTP status. None if no answer came.
    pub code: Option<u16>,
    pub message: String,
    /// For an invalid object: each field, with what is wrong with it.
    pub causes: Vec<(String, String)>,
    /// Whether the connection failed in a way that may pass.
    pub is_lost: bool,
    /// The seconds for which the server asks to be left alone.
    pub retry_after: Option<u32>,
}

impl ApiError {
    pub fn other(message: impl Into<String>) -> Self {
        Self { code: None, message: message.into(), causes: Vec::new(), is_lost: false, retry_after: None }
    }

    /// Discovery has failed for a group, so its kinds are unknown.
    pub fn stale(group: &str) -> Self {
        Self::other(format!("the API group {group} does not answer"))
    }

    pub fn lost(message: impl Into<String>) -> Self {
        Self { is_lost: true, ..Self::other(message) }
    }

    /// A proxy, and sometimes the API server itself, answers in plain text.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let text: String = String::from_utf8_lossy(body).trim().chars().take(300).collect();
        let cause = |cause: &Value| (cause["field"].text().into(), cause["message"].text().into());
        Self {
            code: Some(code),
            message: status["message"]
                .as_str()
                .map_or_else(|| format!("HTTP {code} {text}").trim().into(), String::from),
            causes: status["details"]["causes"].items().iter().map(cause).collect(),
            is_lost: false,
            retry_after: status["details"]["retryAfterSeconds"].as_u64().and_then(|seconds| seconds.try_into().ok()),
        }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// The user may not do this, as opposed to admission not allowing it.
    pub fn is_unauthorized(&self) -> bool {
        self.is(403) && self.message.contains(" cannot ") && self.message.contains(" in API group ")
    }

    /// A webhook or a policy has said no.
    pub fn is_denial(&self) -> bool {
        self.message.contains("denied the request") || self.message.contains("denied request")
    }

    /// The API server could not reach an admission or conversion webhook.
    pub fn is_webhook_down(&self) -> bool {
        let message = &self.message;
        !self.is_denial()
            && (message.contains("failed calling webhook")
                || (message.contains("conversion webhook for") && message.contains("failed")))
    }

    /// The object does not fit its schema. Server-side apply answers this with a 500.
    pub fn is_misfit(&self) -> bool {
        ["failed to create typed patch object", "strict decoding error", "request is too large", "larger than max"]
            .iter()
            .any(|sign| self.message.contains(sign))
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        let overloaded = matches!(self.code, Some(408 | 429 | 500 | 502..=504));
        self.is_lost || self.is_webhook_down() || (overloaded && !self.is_denial() && !self.is_misfit())
    }

    /// The storage of a kind has not started yet.
    pub fn is_initializing(&self) -> bool {
        self.is(429) && self.message.contains("initializing")
    }

    /// How long to wait before the next try: `least`, or what the server asks for, up to a minute. A new kind's storage
    /// asks for a second that it rarely needs, and is under no load.
    pub fn pause(&self, least: Duration) -> Duration {
        let asked = self.retry_after.filter(|_| !self.is_initializing()).unwrap_or(0);
        least.max(Duration::from_secs(asked.min(60).into()))
    }

    /// `doing` says what could not be done.
    pub fn finding(&self, doing: &str) -> Finding {
        let finding = Finding::error(format!("{doing}: {}", self.message));
        match self.code {
            None => finding.hint("check that the cluster is up and reachable, and that the kubeconfig is current"),
            Some(401) => finding.hint("the credentials were refused; log in again"),
            Some(403) if self.is_unauthorized() => finding.hint("ask for this permission, or use other credentials"),
            _ => finding,
        }
    }
}
