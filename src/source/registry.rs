//! The reading side of the OCI distribution API.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::DockerCredential;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, LINK, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::{Sources, blocking, cache, challenge, credentials};
use crate::diagnostic::{Failure, Finding, Result};
use crate::event::Task;
use crate::manifest::Json;
use crate::stack::image::{self, DOCKER_HUB};
use crate::stack::redact;
use crate::tools::http;
use crate::tools::retry::{Fault, retry};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const MOST_PAGES: usize = 1000;

/// How to talk to one repository.
#[derive(Clone, Default)]
pub struct Session {
    authorization: Option<String>,
    /// Counts logins, so that requests that are refused together share the next one.
    logins: u32,
    /// A registry on loopback is taken to speak plain HTTP until it says otherwise.
    wants_tls: bool,
}

struct Answer {
    /// After redirects.
    url: Url,
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Answer {
    fn header(&self, name: impl reqwest::header::AsHeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("")
    }
}

fn refuse(name: &str, cause: impl Into<String>, hint: &str) -> Failure {
    Finding::error(format!("cannot read {name} from its registry")).note(cause).hint(hint).bad_input()
}

fn denied(name: &str, status: StatusCode) -> Failure {
    let hint: String = format!("check the name, or log in: docker login {}", image::split(name).0);
    refuse(name, format!("the registry answered {status}"), &hint)
}

/// Throughout, `name` is an image's full name, and None means that the registry has no such thing.
impl Sources {
    /// The digest of the index, or of the one manifest, that a tag or a digest names.
    pub async fn digest(&self, name: &str, reference: &str) -> Result<Option<String>> {
        let ask = async {
            let _task: Task = self.events.task(format!("resolving {name}:{reference}"));
            let path: String = format!("manifests/{reference}");
            // Docker Hub counts a GET against its pull limit, and a HEAD not.
            let Some(answer) = self.call(name, Method::HEAD, &path).await? else { return Ok(None) };
            match answer.header("docker-content-digest") {
                digest if image::is_digest(digest) => Ok(Some(digest.into())),
                _ => match self.call(name, Method::GET, &path).await? {
                    Some(answer) if json(&answer.body)["schemaVersion"].is_null() => {
                        Err(refuse(name, "its answer is no manifest", "check that the host is a registry"))
                    }
                    answer => Ok(answer.map(|answer| format!("sha256:{}", cache::sha256(&answer.body)))),
                },
            }
        };
        self.digests.get((name.into(), reference.into()), ask).await
    }

    /// `section` is `manifests` or `blobs`. The content is checked against the digest.
    pub(super) async fn content(&self, name: &str, section: &str, digest: &str) -> Result<Option<Vec<u8>>> {
        if !image::is_digest(digest) {
            return Ok(None);
        }
        let Some(answer) = self.call(name, Method::GET, &format!("{section}/{digest}")).await? else { return Ok(None) };
        let hash = if digest.starts_with("sha512:") { &ring::digest::SHA512 } else { &ring::digest::SHA256 };
        if !digest.ends_with(&hex::encode(ring::digest::digest(hash, &answer.body))) {
            return Err(refuse(
                name,
                format!("what it sent for {digest} has another digest"),
                "check the registry and any proxy before it",
            ));
        }
        Ok(Some(answer.body))
    }

    /// As [`Sources::content`], with null for what is missing or no JSON.
    pub(super) async fn document(&self, name: &str, section: &str, digest: &str) -> Result<Value> {
        Ok(json(&self.content(name, section, digest).await?.unwrap_or_default()))
    }

    pub(super) async fn registry_tags(&self, name: &str) -> Result<Option<Vec<String>>> {
        let mut tags: Vec<String> = Vec::new();
        let mut query: String = "n=1000".into();
        for _ in 0..MOST_PAGES {
            let Some(answer) = self.call(name, Method::GET, &format!("tags/list?{query}")).await? else {
                return Ok(None);
            };
            tags.extend(json(&answer.body)["tags"].texts().filter(|tag| image::is_tag(tag)).map(String::from));
            // Only the link's query is taken, so that it cannot send credentials to another host.
            let next: Option<&str> = answer.header(LINK).split(',').find(|link| link.contains("next"));
            match next.and_then(|link| link.split_once('?')?.1.split_once('>')) {
                Some((next, _)) if next != query => query = next.into(),
                _ => return Ok(Some(tags)),
            }
        }
        Err(refuse(name, format!("its list of tags has more than {MOST_PAGES} pages"), "check the registry"))
    }

    async fn call(&self, name: &str, method: Method, path: &str) -> Result<Option<Answer>> {
        self.online(name)?;
        let (host, repository): (&str, &str) = image::split(name);
        let host: &str = if host == DOCKER_HUB { "registry-1.docker.io" } else { host };
        let sessions = || self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        let mut session: Session = sessions().get(name).cloned().unwrap_or_default();
        let mut has_logged_in: bool = false;
        loop {
            let is_plain: bool = !session.wants_tls && http::is_loopback(&format!("http://{host}"));
            let url: String = format!("{}://{host}/v2/{repository}/{path}", if is_plain { "http" } else { "https" });
            let prepare = |request: RequestBuilder| {
                authorized(request.header(ACCEPT, MANIFEST_TYPES), session.authorization.as_deref())
            };
            let mut answer = self.send(name, &method, &url, prepare).await?;
            let is_elsewhere = Url::parse(&url).is_ok_and(|asked| asked.origin() != answer.url.origin());
            if is_elsewhere && answer.status == StatusCode::UNAUTHORIZED {
                answer = self.retry_anonymously(name, &method, &answer, is_plain).await?;
            }
            match answer.status {
                status if status.is_success() => return Ok(Some(answer)),
                StatusCode::NOT_FOUND => return Ok(None),
                StatusCode::BAD_REQUEST if is_plain => session.wants_tls = true,
                StatusCode::UNAUTHORIZED if !has_logged_in => {
                    let login = self.log_in(name, answer.header(WWW_AUTHENTICATE), is_plain);
                    session.authorization = Some(self.authorizations.get((name.into(), session.logins), login).await?);
                    session.logins += 1;
                    has_logged_in = true;
                }
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => return Err(denied(name, status)),
                status => return Err(refuse(name, format!("the registry answered {status}"), "check the name")),
            }
            sessions().insert(name.into(), session.clone());
        }
    }

    /// For a challenge from a host that the registry redirected to. The user's credentials are not for that host,
    /// nor for the realm that it names.
    async fn retry_anonymously(&self, name: &str, method: &Method, refusal: &Answer, is_plain: bool) -> Result<Answer> {
        let denied = |status: StatusCode| {
            let cause =
                format!("it redirects to {}, which answered {status}", refusal.url.origin().ascii_serialization());
            refuse(name, cause, "check the name; a private image must be named by the registry that holds it")
        };
        let authorization =
            self.authorization(name, refusal.header(WWW_AUTHENTICATE), None, is_plain).await?.map_err(denied)?;
        let prepare =
            |request: RequestBuilder| request.header(ACCEPT, MANIFEST_TYPES).header(AUTHORIZATION, &authorization);
        let answer = self.send(name, method, refusal.url.as_str(), prepare).await?;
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
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer> {
        let once = || async {
            let _permit = self.requests.acquire().await;
            let response = http::send(prepare(http::client(url)?.request(method.clone(), url))).await?;
            let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
            match http::refusal(status) {
                transient @ Fault::Transient(_) => Err(transient),
                Fault::Permanent(_) => Ok(Answer { url, status, headers, body: http::body(response).await? }),
            }
        };
        retry(name, &self.events, once).await.map_err(|cause| refuse(name, redact::text(&cause), http::UNREACHABLE))
    }

    /// Answers the registry's own challenge with the user's credentials for it.
    async fn log_in(&self, name: &str, challenge: &str, is_plain: bool) -> Result<String> {
        let owned: String = image::split(name).0.into();
        let (credential, trouble): (Option<DockerCredential>, Option<String>) =
            blocking(move || Ok(credentials::for_registry(&owned)))
                .await?
                .map_or_else(|trouble| (None, Some(trouble)), |found| (found, None));
        let denied = |status: StatusCode| {
            let mut failure: Failure = denied(name, status);
            failure.findings.iter_mut().for_each(|finding| finding.notes.extend(trouble.clone()));
            failure
        };
        self.authorization(name, challenge, credential, is_plain).await?.map_err(denied)
    }

    /// The value for the Authorization header, or the status with which it was refused.
    async fn authorization(
        &self,
        name: &str,
        challenge: &str,
        credential: Option<DockerCredential>,
        is_plain: bool,
    ) -> Result<std::result::Result<String, StatusCode>> {
        let basic: Option<String> = match &credential {
            Some(DockerCredential::UsernamePassword(user, password)) => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
            _ => None,
        };
        let (scheme, parameters): (&str, &str) = challenge.split_once(' ').unwrap_or((challenge, ""));
        if !scheme.eq_ignore_ascii_case("bearer") {
            return Ok(basic.ok_or(StatusCode::UNAUTHORIZED));
        }
        let parameters: BTreeMap<String, &str> = challenge::parameters(parameters);
        let realm: Option<Url> = parameters.get("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm: Url = realm
            .filter(|realm| realm.scheme() == "https" || (is_plain && http::is_loopback(realm.as_str())))
            .ok_or_else(|| {
                refuse(
                    name,
                    "it asks for a login at an address that is not https",
                    "have the registry's owner correct its token realm",
                )
            })?;
        // Behind a gateway, the repository may have another name.
        let usual = format!("repository:{}:pull", image::split(name).1);
        let scope = parameters.get("scope").copied().filter(|scope| !scope.is_empty()).unwrap_or(&usual);
        let pairs: Vec<(&str, &str)> = parameters
            .get("service")
            .map(|service| ("service", *service))
            .into_iter()
            .chain(scope.split(' ').map(|scope| ("scope", scope)))
            .collect();
        let answer: Answer = if let Some(DockerCredential::IdentityToken(token)) = &credential {
            let grant: [(&str, &str); 3] =
                [("grant_type", "refresh_token"), ("client_id", "lockstep"), ("refresh_token", token)];
            let form: String =
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).extend_pairs(grant).finish();
            let prepare = |request: RequestBuilder| {
                request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.clone())
            };
            self.send(name, &Method::POST, realm.as_str(), prepare).await?
        } else {
            realm.query_pairs_mut().extend_pairs(pairs);
            self.send(name, &Method::GET, realm.as_str(), |request| authorized(request, basic.as_deref())).await?
        };
        let body: Value = json(&answer.body);
        match body["token"].text_or(body["access_token"].text()) {
            "" if answer.status.is_success() => {
                Err(refuse(name, "its login gave no token", "check that the host is a registry"))
            }
            "" => Ok(Err(answer.status)),
            token => Ok(Ok(format!("Bearer {token}"))),
        }
    }
}

fn authorized(request: RequestBuilder, authorization: Option<&str>) -> RequestBuilder {
    authorization.into_iter().fold(request, |request, value| request.header(AUTHORIZATION, value))
}

fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}
