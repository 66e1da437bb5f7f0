//! The transport against a server on loopback that answers from a script.

use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;
use http::{Method, Response};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use semver::Version;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::client::Cluster;
use super::credentials::Credentials;
use super::kubeconfig::{self, Options};
use super::request::Request;
use super::transport::Transport;
use crate::api::{ApiResult, Projection, Selector};
use crate::event::Events;
use crate::inventory;

/// `answer` is given a request's URI and its token.
async fn cluster(
    folder: &Path,
    user: Value,
    answer: impl Fn(&str, &str) -> Response<String> + Send + Sync + 'static,
) -> Cluster {
    #[allow(deprecated, reason = "ring is the one provider that is linked")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server =
        json!({"server": format!("http://{}", listener.local_addr().unwrap()), "insecure-skip-tls-verify": true});
    let answer = Arc::new(answer);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = answer.clone();
            let serve = service_fn(move |request: http::Request<_>| {
                let token = request.headers().get("authorization").map_or("", |header| header.to_str().unwrap());
                std::future::ready(Ok::<_, Infallible>(answer(
                    &request.uri().to_string(),
                    token.trim_start_matches("Bearer "),
                )))
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), serve));
        }
    });
    let file = json!({
        "current-context": "one", "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
        "clusters": [{"name": "one", "cluster": server}], "users": [{"name": "one", "user": user}],
    });
    std::fs::write(folder.join("config"), file.to_string()).unwrap();
    let options = Options { kubeconfig: Some(folder.join("config")), concurrency: 8, ..Options::default() };
    let ((config, endpoint), events) = (kubeconfig::read(&options).unwrap(), Events::new(drop));
    let transport = Transport::new(Credentials::new(config, Duration::from_secs(60), events.clone()), &options, events);
    let (version, apis) = (Version::new(1, 34, 0), Arc::default());
    Cluster { transport: transport.into(), endpoint: endpoint.into(), version, apis, priority: 0 }
}

fn reply(code: u16, body: Value) -> Response<String> {
    Response::builder().status(code).body(format!("{body}\n")).unwrap()
}

async fn get(cluster: &Cluster) -> ApiResult<Value> {
    cluster.send(&Request::new(Method::GET, ["version"])).await?.parse()
}

/// Its token is the number of the run. `more` is further fields of the status.
fn counting_plugin(folder: &Path, more: &str) -> Value {
    let script = format!(r#"echo >>"$0"; printf '{{"status": {{"token": "%s"{more}}}}}' $(wc -l <"$0")"#);
    json!({"exec": {"command": "sh", "args": ["-c", script, folder.join("runs")], "interactiveMode": "Never"}})
}

#[tokio::test]
async fn requests_that_are_refused_together_share_one_new_run_of_the_plugin() {
    let folder = tempfile::tempdir().unwrap();
    let answer = |_: &str, token: &str| reply(if token == "1" { 401 } else { 200 }, token.into());
    let cluster = cluster(folder.path(), counting_plugin(folder.path(), ""), answer).await;
    assert_eq!(join_all((0..8).map(|_| get(&cluster))).await, vec![Ok(json!("2")); 8]);
}

#[tokio::test]
async fn new_credentials_that_are_refused_too_end_the_request() {
    let folder = tempfile::tempdir().unwrap();
    let answer = |_: &str, token: &str| reply(401, json!({"message": token}));
    let cluster = cluster(folder.path(), counting_plugin(folder.path(), ""), answer).await;
    assert_eq!(get(&cluster).await.unwrap_err().message, "2");
}

#[tokio::test]
async fn a_plugin_runs_again_when_its_token_expires_but_not_for_one_that_came_expired() {
    let echo = |_: &str, token: &str| reply(200, token.into());
    let until = |time: jiff::Timestamp| format!(r#", "expirationTimestamp": "{time}""#);
    let (one, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let soon = jiff::Timestamp::now() + Duration::from_secs(3);
    let expiring = cluster(one.path(), counting_plugin(one.path(), &until(soon)), echo).await;
    let expired = cluster(other.path(), counting_plugin(other.path(), &until(jiff::Timestamp::UNIX_EPOCH)), echo).await;
    assert_eq!((get(&expiring).await, get(&expired).await), (Ok(json!("1")), Ok(json!("1"))));
    let came_in_time = jiff::Timestamp::now() < soon;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert!(get(&expiring).await == Ok(json!("2")) || !came_in_time);
    assert_eq!(get(&expired).await, Ok(json!("1")));
}

#[tokio::test]
async fn a_token_file_is_read_again_after_a_refusal() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("token");
    std::fs::write(&file, "old\n").unwrap();
    let answer = |_: &str, token: &str| reply(if token == "new" { 200 } else { 401 }, json!({}));
    let cluster = cluster(folder.path(), json!({"tokenFile": "token"}), answer).await;
    assert!(get(&cluster).await.unwrap_err().is(401));
    std::fs::write(&file, "new\n").unwrap();
    assert_eq!(get(&cluster).await, Ok(json!({})));
}

#[tokio::test]
async fn a_list_and_a_watch_wait_for_as_long_as_the_server_asks() {
    let (folder, times) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let seen = times.clone();
    let answer = move |_: &str, _: &str| {
        let mut seen = seen.lock().unwrap();
        seen.push(Instant::now());
        match seen.len() {
            1 | 3 => Response::builder().status(429).header("retry-after", "1").body(String::new()).unwrap(),
            2 => reply(200, json!({"metadata": {"resourceVersion": "1"}, "items": []})),
            4 => reply(200, json!({"type": "ERROR", "object": {"code": 429, "details": {"retryAfterSeconds": 1}}})),
            _ => reply(403, json!({})),
        }
    };
    let cluster = cluster(folder.path(), json!({}), answer).await;
    assert!(cluster.follow(&inventory::resource(), &Selector::default(), Projection::Full, &mut drop).await.is(403));
    let times = times.lock().unwrap();
    assert_eq!(times.len(), 5);
    assert!([0, 2, 3].iter().all(|at| times[at + 1] - times[*at] >= Duration::from_secs(1)), "{times:?}");
}
