//! Requests to a registry, and the logins that it asks for.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::DockerCredential;
use http_auth::ChallengeParser;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Body, Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::diagnostic::{Failure, Finding, Result};
use crate::manifest::Json;
use crate::source::{Memo, Network, blocking, credentials};
use crate::stack::image::{self, DOCKER_HUB};
use crate::tools::http;
use crate::tools::retry::{Fault, retry};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";

/// How to talk to one repository.
#[derive(Clone, Default)]
struct Session {
    authorization: Option<String>,
    /// Counts logins, so that requests that are refused together share the next one.
    logins: u32,
    /// A registry on loopback is taken to speak plain HTTP until it says otherwise.
    wants_tls: bool,
}

pub struct Answer {
    /// After redirects.
    url: Url,
    status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
    /// In place of the body, for a [`Payload::Streamed`].
    pub stream: Option<Response>,
}

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    None,
    /// A body to send, with its media type.
    Sent(&'a str, &'a [u8]),
    /// The answer's body is too large to hold.
    Streamed,
}

impl Answer {
    /// Its status, with what the registry says of the cause.
    fn cause(&self) -> String {
        cause(self.status, &self.body)
    }

    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("")
    }
}

fn cause(status: StatusCode, body: &[u8]) -> String {
    match json(body)["errors"][0]["message"].text() {
        "" => format!("the registry answered {status}"),
        message => format!("the registry answered {status}: {message}"),
    }
}

pub fn refuse(name: &str, cause: impl Into<String>, hint: &str) -> Failure {
    Finding::error(format!("cannot read {name} from its registry")).note(cause).hint(hint).outage()
}

fn denied(name: &str, status: StatusCode) -> Failure {
    let hint = format!("check the name, or log in: docker login {}", image::split(name).0);
    refuse(name, format!("the registry answered {status}"), &hint)
}

fn api_host(name: &str) -> &str {
    Some(image::split(name).0).filter(|host| *host != DOCKER_HUB).unwrap_or("registry-1.docker.io")
}

pub struct Client {
    network: Network,
    /// By image name, and by whether they are for writing.
    sessions: Mutex<BTreeMap<(String, bool), Session>>,
    authorizations: Memo<((String, bool), u32), String>,
}

impl Client {
    pub fn new(network: &Network) -> Self {
        Self { network: network.clone(), sessions: Mutex::default(), authorizations: Memo::default() }
    }

    /// `name` is an image's full name, and `path` is below its repository. None if the registry has no such thing.
    pub async fn call(&self, name: &str, method: Method, path: &str) -> Result<Option<Answer>> {
        self.call_with(name, method, path, Payload::None).await
    }

    fn sessions(&self) -> MutexGuard<'_, BTreeMap<(String, bool), Session>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn call_with(
        &self,
        name: &str,
        method: Method,
        path: &str,
        payload: Payload<'_>,
    ) -> Result<Option<Answer>> {
        self.network.require_online(name)?;
        let (host, repository) = (api_host(name), image::split(name).1);
        let key = (name.to_owned(), !method.is_safe());
        let mut session = self.sessions().get(&key).cloned().unwrap_or_default();
        let mut has_logged_in = false;
        loop {
            let is_plain = !session.wants_tls && http::is_loopback(&format!("http://{host}"));
            let url = format!("{}://{host}/v2/{repository}/{path}", if is_plain { "http" } else { "https" });
            let prepare = |request: RequestBuilder| {
                authorized(request.header(ACCEPT, MANIFEST_TYPES), session.authorization.as_deref())
            };
            let mut answer = self.send(name, &method, &url, payload, prepare).await?;
            let is_elsewhere = Url::parse(&url).is_ok_and(|asked| asked.origin() != answer.url.origin());
            if is_elsewhere && answer.status == StatusCode::UNAUTHORIZED {
                answer = self.retry_anonymously(name, &method, payload, &answer, is_plain).await?;
            }
            match answer.status {
                status if status.is_success() => return Ok(Some(answer)),
                StatusCode::NOT_FOUND => return Ok(None),
                StatusCode::BAD_REQUEST if is_plain && json(&answer.body).is_null() => session.wants_tls = true,
                StatusCode::UNAUTHORIZED if !has_logged_in => {
                    let login = self.log_in(name, &method, answer.header(WWW_AUTHENTICATE), is_plain);
                    session.authorization = Some(self.authorizations.get((key.clone(), session.logins), login).await?);
                    session.logins += 1;
                    has_logged_in = true;
                }
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => return Err(denied(name, status)),
                _ => return Err(refuse(name, answer.cause(), "check the name")),
            }
            self.sessions().insert(key.clone(), session.clone());
        }
    }

    /// Completes an upload. `started` is the answer to the POST that began it.
    pub async fn upload(
        &self,
        name: &str,
        started: &Answer,
        digest: &str,
        size: u64,
        content: Body,
    ) -> std::result::Result<(), Fault> {
        let is_safe = |url: &Url| url.scheme() == "https" || url.origin() == started.url.origin();
        let url = started.url.join(started.header(LOCATION)).ok().filter(is_safe);
        let mut url = url.ok_or_else(|| Fault::Permanent("the registry names no https address to upload to".into()))?;
        url.query_pairs_mut().append_pair("digest", digest);
        let registry = Url::parse(&format!("{}://{}", url.scheme(), api_host(name)));
        let is_own = registry.is_ok_and(|registry| registry.origin() == url.origin());
        let session = self.sessions().get(&(name.into(), true)).cloned().filter(|_| is_own).unwrap_or_default();
        let request = authorized(http::request(Method::PUT, url.as_str())?, session.authorization.as_deref());
        let request = request.header(CONTENT_TYPE, "application/octet-stream").header(CONTENT_LENGTH, size);
        let response = http::upload(request.body(content), &self.network.events).await?;
        let status = response.status();
        let cause = cause(status, &http::body(response).await?);
        match status {
            _ if status.is_success() => Ok(()),
            // The token may have expired meanwhile. The next POST renews it, and waits if it must.
            StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS => Err(Fault::Transient(cause)),
            _ if status.is_server_error() => Err(Fault::Transient(cause)),
            _ => Err(Fault::Permanent(cause)),
        }
    }

    /// For a challenge from a host that the registry redirected to. The user's credentials are not for that host,
    /// nor for the realm that it names.
    async fn retry_anonymously(
        &self,
        name: &str,
        method: &Method,
        payload: Payload<'_>,
        refusal: &Answer,
        is_plain: bool,
    ) -> Result<Answer> {
        let denied = |status: StatusCode| {
            let cause =
                format!("it redirects to {}, which answered {status}", refusal.url.origin().ascii_serialization());
            refuse(name, cause, "check the name; a private image must be named by the registry that holds it")
        };
        let authorization = self
            .authorization(name, method, refusal.header(WWW_AUTHENTICATE), None, is_plain)
            .await?
            .map_err(denied)?;
        let prepare =
            |request: RequestBuilder| request.header(ACCEPT, MANIFEST_TYPES).header(AUTHORIZATION, &authorization);
        let answer = self.send(name, method, refusal.url.as_str(), payload, prepare).await?;
        match answer.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(denied(answer.status)),
            _ => Ok(answer),
        }
    }

    async fn send(
        &self,
        name: &str,
        method: &Method,
        url: &str,
        payload: Payload<'_>,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer> {
        let once = || async {
            let mut request = prepare(http::request(method.clone(), url)?);
            if let Payload::Sent(media_type, body) = payload {
                request =
                    request.header(CONTENT_TYPE, media_type).header(CONTENT_LENGTH, body.len()).body(body.to_vec());
            }
            let response = http::send(request, &http::Options::default(), &self.network.events).await?;
            let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
            match http::refusal(status) {
                transient @ Fault::Transient(_) => Err(transient),
                _ if status.is_success() && matches!(payload, Payload::Streamed) => {
                    Ok(Answer { url, status, headers, body: Vec::new(), stream: Some(response) })
                }
                _ => Ok(Answer { url, status, headers, body: http::body(response).await?, stream: None }),
            }
        };
        retry(name, &self.network.events, once).await.map_err(|fault| match fault {
            Fault::Limited(cause) => {
                let hint = format!(
                    "wait and run it again, or log in for a higher limit: docker login {}",
                    image::split(name).0
                );
                refuse(name, cause, &hint)
            }
            _ => fault.failure(format!("cannot read {name} from its registry")),
        })
    }

    /// Answers the registry's own challenge with the user's credentials for it.
    async fn log_in(&self, name: &str, method: &Method, challenge: &str, is_plain: bool) -> Result<String> {
        let owned = name.to_owned();
        let (credential, trouble) = blocking(move || Ok(credentials::for_registry(&owned)))
            .await?
            .map_or_else(|trouble| (None, Some(trouble)), |found| (found, None));
        let denied = |status: StatusCode| {
            let mut failure = denied(name, status);
            failure.findings.iter_mut().for_each(|finding| finding.notes.extend(trouble.clone()));
            failure
        };
        self.authorization(name, method, challenge, credential, is_plain).await?.map_err(denied)
    }

    /// The value for the Authorization header, or the status with which it was refused.
    async fn authorization(
        &self,
        name: &str,
        method: &Method,
        challenge: &str,
        credential: Option<DockerCredential>,
        is_plain: bool,
    ) -> Result<std::result::Result<String, StatusCode>> {
        let basic = match &credential {
            Some(DockerCredential::UsernamePassword(user, password)) => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
            _ => None,
        };
        let Some(parameters) = bearer_parameters(challenge) else { return Ok(basic.ok_or(StatusCode::UNAUTHORIZED)) };
        let realm = parameters.get("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm
            .filter(|realm| realm.scheme() == "https" || (is_plain && http::is_loopback(realm.as_str())))
            .ok_or_else(|| {
                refuse(
                    name,
                    "it asks for a login at an address that is not https",
                    "have the registry's owner correct its token realm",
                )
            })?;
        // Behind a gateway, the repository may have another name.
        let usual =
            format!("repository:{}:{}", image::split(name).1, if method.is_safe() { "pull" } else { "pull,push" });
        let scope = parameters.get("scope").filter(|scope| !scope.is_empty()).unwrap_or(&usual);
        let pairs: Vec<(&str, &str)> = parameters
            .get("service")
            .map(|service| ("service", service.as_str()))
            .into_iter()
            .chain(scope.split(' ').map(|scope| ("scope", scope)))
            .collect();
        let answer = if let Some(DockerCredential::IdentityToken(token)) = &credential {
            let grant = [("grant_type", "refresh_token"), ("client_id", "lockstep"), ("refresh_token", token)];
            let form =
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).extend_pairs(grant).finish();
            let form = Payload::Sent("application/x-www-form-urlencoded", form.as_bytes());
            self.send(name, &Method::POST, realm.as_str(), form, |request| request).await?
        } else {
            realm.query_pairs_mut().extend_pairs(pairs);
            self.send(name, &Method::GET, realm.as_str(), Payload::None, |request| {
                authorized(request, basic.as_deref())
            })
            .await?
        };
        let body = json(&answer.body);
        match body["token"].text_or(body["access_token"].text()) {
            "" if answer.status.is_success() => {
                Err(refuse(name, "its login gave no token", "check that the host is a registry"))
            }
            "" => Ok(Err(answer.status)),
            token => Ok(Ok(format!("Bearer {token}"))),
        }
    }
}

/// Those of the Bearer challenge in a WWW-Authenticate header, by their names in lower case.
fn bearer_parameters(header: &str) -> Option<BTreeMap<String, String>> {
    let bearer =
        ChallengeParser::new(header).flatten().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    Some(bearer.params.iter().map(|(name, value)| (name.to_lowercase(), value.to_unescaped())).collect())
}

fn authorized(request: RequestBuilder, authorization: Option<&str>) -> RequestBuilder {
    authorization.into_iter().fold(request, |request, value| request.header(AUTHORIZATION, value))
}

pub fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::bearer_parameters;

    #[test]
    fn a_quoted_value_may_hold_commas_and_equals_signs() {
        let bearer = r#"Bearer Realm="https://a.test/token?b=c", service=d,scope="repository:e:pull,push""#;
        for header in [bearer, &format!("Basic realm=\"a\", {bearer}")] {
            let found = bearer_parameters(header).unwrap();
            assert_eq!(
                [&found["realm"], &found["service"], &found["scope"]],
                ["https://a.test/token?b=c", "d", "repository:e:pull,push"]
            );
        }
        assert_eq!(bearer_parameters("Basic realm=\"a\""), None);
    }
}
