//! The sandbox's own calls to its API server.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, TryStreamExt};
use http::{Method, Request, header};
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use super::authority::Authority;
use super::objects::{Meta, Watched};
use super::plane;

/// The pause before a refused call is made again, when nothing has changed in between.
pub const RETRY: Duration = Duration::from_millis(250);
const CALLS_AT_ONCE: usize = 16;
const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Api {
    client: Client,
    turns: Arc<Semaphore>,
}

pub enum Change<T> {
    Seen(T),
    /// Holds the uid.
    Gone(String),
}

#[derive(Deserialize)]
struct List<T> {
    metadata: Meta,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct WatchEvent<T> {
    r#type: String,
    object: T,
}

impl Api {
    pub fn new(server: SocketAddr, token: &str, authority: &Authority) -> io::Result<Self> {
        let mut config = Config::new(plane::url(server).parse().map_err(io::Error::other)?);
        config.root_cert = Some(vec![authority.der()]);
        config.auth_info.token = Some(token.to_owned().into());
        config.default_retry = false;
        config.disable_compression = true;
        let client = Client::try_from(config).map_err(io::Error::other)?;
        Ok(Self { client, turns: Arc::new(Semaphore::new(CALLS_AT_ONCE)) })
    }

    pub async fn get(&self, path: &str) -> kube::Result<String> {
        self.call(Method::GET, path, JSON, Vec::new()).await
    }

    /// An object that exists already counts as created.
    pub async fn create(&self, path: &str, object: &Value) -> kube::Result<()> {
        match self.write(Method::POST, path, JSON, object).await {
            Err(kube::Error::Api(status)) if status.reason == "AlreadyExists" => Ok(()),
            result => result,
        }
    }

    pub async fn merge(&self, path: &str, patch: &Value) -> kube::Result<()> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch).await
    }

    pub async fn json_patch(&self, path: &str, operations: &Value) -> kube::Result<()> {
        self.write(Method::PATCH, path, "application/json-patch+json", operations).await
    }

    pub async fn delete(&self, path: &str, options: &Value) -> kube::Result<()> {
        self.write(Method::DELETE, path, JSON, options).await
    }

    async fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> kube::Result<()> {
        self.call(method, path, media_type, body.to_string().into_bytes()).await.map(drop)
    }

    async fn call(&self, method: Method, path: &str, media_type: &str, body: Vec<u8>) -> kube::Result<String> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, media_type)
            // The server makes the field manager's name from this.
            .header(header::USER_AGENT, "sandbox")
            .body(body)
            .map_err(kube::Error::HttpError)?;
        let _turn = self.turns.acquire().await;
        self.client.request_text(request).await
    }

    /// Reports every object under `path` and each change to it, across restarts of the server. Never returns.
    pub async fn follow<T: Watched>(&self, path: &str, mut report: impl FnMut(Change<T>)) {
        let mut known = HashSet::new();
        loop {
            // However a watch ends, a new list is the cure.
            let _ = self.list_and_watch(path, &mut known, &mut report).await;
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn list_and_watch<T: Watched>(
        &self,
        path: &str,
        known: &mut HashSet<String>,
        report: &mut impl FnMut(Change<T>),
    ) -> io::Result<()> {
        let request = |uri: &str, form: &str| {
            let accept = if T::METADATA_ONLY { format!("{JSON};as={form};g=meta.k8s.io;v=v1") } else { JSON.into() };
            Request::get(uri).header(header::ACCEPT, accept).body(Vec::new()).map_err(io::Error::other)
        };
        let list: List<T> =
            self.client.request(request(path, "PartialObjectMetadataList")?).await.map_err(io::Error::other)?;
        let items = list.items.unwrap_or_default();
        let listed: HashSet<String> = items.iter().map(|item| item.meta().uid.clone()).collect();
        known.difference(&listed).for_each(|uid| report(Change::Gone(uid.clone())));
        *known = listed;
        items.into_iter().for_each(|item| report(Change::Seen(item)));

        let uri = format!("{path}?watch=true&resourceVersion={}", list.metadata.resource_version);
        let stream = self.client.request_stream(request(&uri, "PartialObjectMetadata")?).await;
        let mut lines = std::pin::pin!(stream.map_err(io::Error::other)?.lines());
        while let Some(line) = lines.try_next().await? {
            let event: WatchEvent<T> = serde_json::from_str(&line)?;
            let uid = event.object.meta().uid.clone();
            match event.r#type.as_str() {
                "ADDED" | "MODIFIED" => {
                    known.insert(uid);
                    report(Change::Seen(event.object));
                }
                "DELETED" => {
                    known.remove(&uid);
                    report(Change::Gone(uid));
                }
                _ => break,
            }
        }
        Ok(())
    }
}

/// One task for each object, which is told of the object's changes and ended with it.
pub struct Workers<T> {
    running: HashMap<String, Worker<T>>,
}

struct Worker<T> {
    latest: watch::Sender<T>,
    task: tokio::task::AbortHandle,
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<T: Watched> Workers<T> {
    pub fn new() -> Self {
        Self { running: HashMap::new() }
    }

    pub fn update<F>(&mut self, change: Change<T>, work: impl FnOnce(watch::Receiver<T>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        match change {
            Change::Gone(uid) => drop(self.running.remove(&uid)),
            Change::Seen(object) => match self.running.get(&object.meta().uid) {
                Some(worker) => drop(worker.latest.send_replace(object)),
                None => {
                    let uid = object.meta().uid.clone();
                    let (latest, receiver) = watch::channel(object);
                    self.running.insert(uid, Worker { latest, task: tokio::spawn(work(receiver)).abort_handle() });
                }
            },
        }
    }
}
