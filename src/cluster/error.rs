//! The client library's errors, in words that are safe to show.

use crate::api::ApiError;

pub fn from_client(error: &kube::Error) -> ApiError {
    let message = describe(error);
    let is_lost =
        matches!(error, kube::Error::HyperError(_) | kube::Error::Service(_)) && !message.contains("certificate");
    ApiError { is_lost, ..ApiError::other(message) }
}

/// The root cause. A credential plugin's output is left out, since it may hold a token.
pub fn describe(error: &kube::Error) -> String {
    use kube::client::AuthError;
    match error {
        kube::Error::Auth(AuthError::AuthExecRun { out, .. }) => {
            format!("the credential plugin ended with {}. {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
                .trim()
                .into()
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => {
            "the credential plugin printed no valid ExecCredential".into()
        }
        kube::Error::Auth(other) => other.to_string(),
        _ => {
            let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            crate::redact::text(&chain.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}
