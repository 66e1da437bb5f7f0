//! Who the user is to the server, kept fresh: a plugin runs once, and again when what it gave expires or is refused.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use kube::{Client, Config};
use secrecy::ExposeSecret;

use super::limiter::locked;
use super::plugin::{self, Proof};
use super::tls::Identity;
use super::{dial, tls};
use crate::event::Events;

/// Another program may replace a token's or a certificate's file, as the kubelet does in a pod.
const REREAD: SignedDuration = SignedDuration::from_secs(60);

/// A client with one set of credentials. A certificate belongs to a connection, so new ones need a new client.
pub struct Login {
    pub client: Client,
    proof: Proof,
    expires: Option<Timestamp>,
}

type Outcome = Result<Arc<Login>, String>;

pub struct Credentials {
    config: Arc<Config>,
    limit: Duration,
    events: Events,
    /// Shared, so that all requests wait for one run of a plugin, and none ends it by giving up.
    latest: Mutex<Option<Shared<BoxFuture<'static, Outcome>>>>,
}

impl Credentials {
    /// `limit` is for one run of a plugin.
    pub fn new(config: Config, limit: Duration, events: Events) -> Self {
        Self { config: config.into(), limit, events, latest: Mutex::default() }
    }

    pub async fn current(&self) -> Outcome {
        self.renew_if(|login| login.expires.is_some_and(|expires| expires <= Timestamp::now())).await
    }

    /// What to try after the server has refused a login. None if there is nothing new.
    pub async fn after(&self, refused: &Arc<Login>) -> Result<Option<Arc<Login>>, String> {
        let renewed = self.renew_if(|login| Arc::ptr_eq(login, refused)).await?;
        Ok((renewed.proof != refused.proof).then_some(renewed))
    }

    fn renew_if(&self, is_stale: impl Fn(&Arc<Login>) -> bool) -> Shared<BoxFuture<'static, Outcome>> {
        let mut latest = locked(&self.latest);
        let before = latest.take_if(|latest| latest.peek().is_some_and(|ended| ended.as_ref().map_or(true, is_stale)));
        let before = before.and_then(|before| before.peek()?.clone().ok());
        let start = || log_in(self.config.clone(), before, self.limit, self.events.clone()).boxed().shared();
        latest.get_or_insert_with(start).clone()
    }
}

async fn log_in(config: Arc<Config>, before: Option<Arc<Login>>, limit: Duration, events: Events) -> Outcome {
    let user = &config.auth_info;
    // A file that is being replaced may be missing for a moment.
    let written = written(user).or_else(|cause| before.as_ref().map(|before| before.proof.clone()).ok_or(cause))?;
    // As in kubectl, credentials in the kubeconfig go before a plugin.
    let (proof, expires) = match user.exec.as_ref().filter(|_| written == Proof::default() && user.username.is_none()) {
        Some(plugin) => plugin::run(plugin, limit, &events).await?,
        None => (written, Some(Timestamp::now() + REREAD)),
    };
    // Where the clocks disagree, it is for the server to say when they have expired.
    let expires = expires.filter(|expires| *expires > Timestamp::now());
    let client = match before.filter(|before| before.proof == proof) {
        Some(before) => before.client.clone(),
        None => client(Config::clone(&config), &proof)?,
    };
    Ok(Arc::new(Login { client, proof, expires }))
}

/// What the kubeconfig and the files that it names hold. A token's file goes before the token beside it.
fn written(user: &AuthInfo) -> Result<Proof, String> {
    let read = |path: &String| std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"));
    let inline = user.token.as_ref().map(|token| token.expose_secret().into());
    let token = match user.token_file.as_ref().map(read) {
        Some(Ok(text)) if !text.trim_ascii().is_empty() => Some(text),
        Some(unusable) if inline.is_none() => return Err(unusable.err().unwrap_or("the tokenFile is empty".into())),
        _ => inline,
    };
    let pem = |key: &str, data: Option<&str>, path: &Option<String>| match data {
        Some(data) => BASE64_STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map(Some)
            .map_err(|_| format!("{key} is not base64")),
        None => path.as_ref().map(read).transpose(),
    };
    let certificate =
        pem("client-certificate-data", user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = pem("client-key-data", user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
    let identity = match (certificate, key) {
        (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
        (Some(_), None) => return Err("the client certificate has no key".into()),
        (None, _) => None,
    };
    Ok(Proof { token: token.map(|token| String::from_utf8_lossy(token.trim_ascii()).into()), identity })
}

fn client(mut config: Config, proof: &Proof) -> Result<Client, String> {
    if proof.token.as_ref().is_some_and(|token| HeaderValue::from_str(token).is_err()) {
        return Err("the token has a character that HTTP does not allow".into());
    }
    let user = &mut config.auth_info;
    (user.token, user.token_file, user.exec) = (proof.token.clone().map(Into::into), None, None);
    dial::client(&config, tls::settings(&config, proof.identity.as_ref())?)
}
