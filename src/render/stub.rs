//! The only server that helm is shown: it is on loopback, answers reads alone, and decides what a chart finds.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use futures::future::LocalBoxFuture;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use semver::Version;
use serde_json::{Value, json};

use super::apis::ApiSet;
use super::loopback::Loopback;
use crate::stack::Lookup;

/// The object or the list that a chart is to find. A lookup of a kind that is not served comes with no kind.
pub type Finder<'a> = &'a dyn Fn(Lookup) -> LocalBoxFuture<'a, Option<Value>>;

/// For one run of helm, whose requests come in a fixed order: the version, discovery, each lookup after a read of its
/// group version, discovery again if a rendered kind was not in it, and then the rendered objects.
pub struct Stub<'a, 'f> {
    pub server: Loopback,
    kubernetes: &'a Version,
    apis: &'a ApiSet,
    /// Helm refuses to print a kind that is not served, so these are once the chart has been told of `apis`.
    rendered: &'a ApiSet,
    finder: Option<Finder<'f>>,
    has_told_apis: Cell<bool>,
    /// The group version of the lookup that comes next.
    expected: RefCell<Option<String>>,
}

impl<'a, 'f> Stub<'a, 'f> {
    pub async fn bind(
        kubernetes: &'a Version,
        apis: &'a ApiSet,
        rendered: &'a ApiSet,
        finder: Option<Finder<'f>>,
    ) -> io::Result<Self> {
        let (has_told_apis, expected) = Default::default();
        Ok(Self { server: Loopback::bind().await?, kubernetes, apis, rendered, finder, has_told_apis, expected })
    }

    pub async fn serve(&self) -> io::Error {
        self.server.serve(|request| self.reply(request)).await
    }

    async fn reply(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let segments = request.uri().path().split('/').filter(|segment| !segment.is_empty());
        let segments = Vec::from_iter(segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()));
        let segments = Vec::from_iter(segments.iter().map(AsRef::as_ref));
        let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("");
        let is_discovery = request.uri().query().is_some_and(|query| query.contains("timeout="));
        let mut content_type = "application/json".to_owned();
        let answer = match segments.split_first() {
            _ if request.method() != Method::GET => Err(StatusCode::METHOD_NOT_ALLOWED),
            Some((token, path)) if *token == self.server.token => match path {
                ["version"] => {
                    let (major, minor) = (self.kubernetes.major.to_string(), self.kubernetes.minor.to_string());
                    Ok(json!({"major": major, "minor": minor, "gitVersion": format!("v{}", self.kubernetes)}))
                }
                [root @ ("api" | "apis")] if accepted.contains("APIGroupDiscoveryList") => {
                    let version = if accepted.contains("v=v2;") { "v2" } else { "v2beta1" };
                    content_type += &format!(";g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList");
                    Ok(self.groups(*root == "api", version))
                }
                [_, api_version @ ..] if is_discovery => Ok(self.resources(api_version.join("/"))),
                _ => self.look_up(path).await.ok_or(StatusCode::NOT_FOUND),
            },
            _ => Err(StatusCode::UNAUTHORIZED),
        };
        let status = answer.as_ref().err().copied().unwrap_or(StatusCode::OK);
        let reason = status.canonical_reason().unwrap_or("").replace(' ', "");
        let refusal = || json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": reason, "code": status.as_u16()});
        let body = Full::from(answer.unwrap_or_else(|_| refusal()).to_string());
        Response::builder().status(status).header(header::CONTENT_TYPE, content_type).body(body).unwrap_or_default()
    }

    /// Each kind is called namespaced, and its name is its plural: only lockstep reads the paths that follow from that.
    fn groups(&self, is_core: bool, format: &str) -> Value {
        let is_late = self.has_told_apis.get();
        self.has_told_apis.set(is_late || !is_core);
        let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for api in self.apis.iter().chain(self.rendered.difference(self.apis).filter(|_| is_late)) {
            let (api_version, kind) = split(api);
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let resource = |kind: &str| {
                let response = json!({"group": group, "version": version, "kind": kind});
                json!({"resource": kind.to_lowercase(), "responseKind": response, "scope": "Namespaced", "verbs": ["get"]})
            };
            groups.entry(group).or_default().entry(version).or_default().extend(kind.map(resource));
        }
        let items = groups.into_iter().filter(|(group, _)| group.is_empty() == is_core).map(|(group, versions)| {
            let versions =
                versions.into_iter().map(|(version, resources)| json!({"version": version, "resources": resources}));
            json!({"metadata": {"name": group}, "versions": Vec::from_iter(versions)})
        });
        json!({"apiVersion": format!("apidiscovery.k8s.io/{format}"), "kind": "APIGroupDiscoveryList", "items": Vec::from_iter(items)})
    }

    fn kinds(&self, api_version: &str) -> impl Iterator<Item = &str> {
        self.apis.iter().map(|api| split(api)).filter(move |(one, _)| *one == api_version).filter_map(|(_, kind)| kind)
    }

    fn resources(&self, api_version: String) -> Value {
        let resource =
            |kind: &str| json!({"name": kind.to_lowercase(), "kind": kind, "namespaced": true, "verbs": ["get"]});
        let resources = Vec::from_iter(self.kinds(&api_version).map(resource));
        let list =
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources});
        self.expected.replace(Some(api_version));
        list
    }

    /// Any other read is helm's own, to see whether a rendered object exists.
    async fn look_up(&self, path: &[&str]) -> Option<Value> {
        let api_version = self.expected.take()?;
        let (namespace, plural, name) = match *path.get(1 + api_version.split('/').count()..)? {
            ["namespaces", namespace, plural, ref name @ ..] => (namespace, plural, name.first()),
            [plural, ref name @ ..] => ("", plural, name.first()),
            [] => ("", "", None),
        };
        let kind = self.kinds(&api_version).find(|kind| kind.to_lowercase() == plural).unwrap_or("").into();
        self.finder?(Lookup {
            api_version,
            kind,
            namespace: namespace.into(),
            name: name.copied().unwrap_or("").into(),
        })
        .await
    }
}

/// The group version, and any kind.
fn split(api: &str) -> (&str, Option<&str>) {
    let is_version =
        |last: &str| last.strip_prefix('v').is_some_and(|rest| rest.starts_with(|mark: char| mark.is_ascii_digit()));
    match api.rsplit_once('/') {
        Some((api_version, kind)) if api_version.contains('/') || !is_version(kind) => (api_version, Some(kind)),
        _ => (api, None),
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn only_a_read_with_the_token_is_answered() {
        let (version, apis) = (Version::new(1, 31, 0), ApiSet::from(["v1/Secret".to_owned()]));
        let finder = |lookup: Lookup| async move { Some(json!(lookup)) }.boxed_local();
        let stub = Stub::bind(&version, &apis, &apis, Some(&finder)).await.unwrap();
        let send = async |method: &str, path: String| {
            let mut stream = TcpStream::connect(stub.server.url.split('/').nth(2).unwrap()).await.unwrap();
            stream.write_all(format!("{method} {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).await.unwrap();
            reply
        };
        let (token, secret) = (&stub.server.token, "api/v1/namespaces/shop/secret/login");
        let talk = async {
            send("GET", format!("/{token}/api/v1?timeout=32s")).await;
            assert!(send("GET", format!("/{secret}")).await.contains(" 401 "));
            assert!(send("DELETE", format!("/{token}/{secret}")).await.contains(" 405 "));
            assert!(
                send("GET", format!("/{token}/{secret}"))
                    .await
                    .contains(r#""kind":"Secret","name":"login","namespace":"shop""#)
            );
            assert!(send("GET", format!("/{token}/{secret}")).await.contains(" 404 "));
        };
        tokio::select! {
            () = talk => {}
            error = stub.serve() => panic!("{error}"),
        }
    }
}
