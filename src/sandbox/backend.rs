//! The far end of every connection that the API server opens: a Service's pods, or the kubelet.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;

use super::api::{Api, RETRY};
use super::authority::Authority;
use super::objects::Pod;
use super::view::{Backend, ClusterView};
use super::{answer, controls, node};

type Reply = Response<Full<Bytes>>;

pub async fn serve(listener: UnixListener, api: Api, view: Arc<ClusterView>, authority: Arc<Authority>) {
    let mut tunnels = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tunnels.spawn(tunnel(stream, api.clone(), view.clone(), authority.clone()))),
            Err(_) => tokio::time::sleep(RETRY).await,
        }
        while tunnels.try_join_next().is_some() {}
    }
}

async fn tunnel(stream: UnixStream, api: Api, view: Arc<ClusterView>, authority: Arc<Authority>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let (address, port) = read_connect(&mut stream).await?;
    let is_kubelet = address == node::ADDRESS && port == node::KUBELET_PORT;
    let answering = || view.backend_at(&address, port).filter(|backend| backend.answers_at <= Instant::now());
    let Some(host) = (if is_kubelet { Some(address.clone()) } else { answering().map(|backend| backend.host) }) else {
        // The API server quotes this phrase, so its error reads like the one from a real cluster.
        return stream.write_all(b"HTTP/1.1 502 connect: connection refused\r\nContent-Length: 0\r\n\r\n").await;
    };
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let secured = TlsAcceptor::from(authority.tls_for(&host)?).accept(stream).await?;
    let service = service_fn(|request: Request<Incoming>| async {
        if is_kubelet {
            return Ok(as_kubelet(request, &api).await);
        }
        // The API server keeps connections open for longer than the pod may last.
        as_pod(request, answering().ok_or(io::ErrorKind::ConnectionReset)?).await
    });
    hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(secured), service)
        .await
        .map_err(io::Error::other)
}

/// Reads `CONNECT ADDRESS:PORT HTTP/1.1` and its headers.
async fn read_connect(stream: &mut BufReader<UnixStream>) -> io::Result<(String, u16)> {
    let mut head = String::new();
    while stream.read_line(&mut head).await? > "\r\n".len() {}
    let target = || {
        let (address, port) = head.split_whitespace().nth(1)?.rsplit_once(':')?;
        Some((address.to_owned(), port.parse().ok()?))
    };
    target().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

async fn as_pod(request: Request<Incoming>, backend: Backend) -> io::Result<Reply> {
    let document: Option<Value> = if request.method() == Method::POST {
        let body = request.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
        serde_json::from_slice(&body).ok().and_then(|review| answer::review(&review, backend.denial.as_deref()))
    } else {
        answer::discovery(request.uri().path())
    };
    Ok(reply("application/json", document.map(|document| document.to_string())))
}

/// Serves `/containerLogs/NAMESPACE/POD/CONTAINER`, and nothing else.
async fn as_kubelet(request: Request<Incoming>, api: &Api) -> Reply {
    let log = async {
        let mut parts = request.uri().path().strip_prefix("/containerLogs/")?.split('/');
        let path = format!("/api/v1/namespaces/{}/pods/{}", parts.next()?, parts.next()?);
        let pod: Pod = serde_json::from_str(&api.get(&path).await.ok()?).ok()?;
        let tail: Option<usize> = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
            .find(|(name, _)| name == "tailLines")
            .and_then(|(_, value)| value.parse().ok());
        Some(answer::log(pod.metadata.annotations.get(controls::LOG).map_or("", String::as_str), tail))
    };
    reply("text/plain", log.await)
}

fn reply(media_type: &'static str, body: Option<String>) -> Reply {
    let (status, media_type, body) = match body {
        Some(body) => (StatusCode::OK, media_type, body),
        None => (StatusCode::NOT_FOUND, "text/plain", "no container runs in a sandbox".into()),
    };
    let mut reply = Response::new(Full::from(body));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(media_type));
    reply
}
