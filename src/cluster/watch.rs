//! Follows the objects of a kind: a list, then a watch that resumes, then a new list if the server has forgotten.

use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::read::shaped;
use super::request::Request;
use super::{Cluster, Error, Outcome, Query, Shape};
use crate::manifest::Json;
use crate::manifest::apis::Resource;

/// The server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 60;

pub enum Seen {
    /// Everything that exists now. What is not here is gone.
    Listed(Vec<Value>),
    Changed(Value),
    /// With its last state.
    Deleted(Value),
}

impl Cluster {
    /// Runs until it meets a fault that will not pass, such as a missing permission.
    pub async fn follow(
        &self,
        resource: &Resource,
        query: &Query,
        shape: Shape,
        seen: &mut (impl FnMut(Seen) + Send),
    ) -> Error {
        // Empty until there is a list to continue from.
        let mut version = String::new();
        loop {
            let outcome: Outcome<()> = if version.is_empty() {
                self.list_at(resource, query, shape).await.and_then(|(objects, at)| {
                    version = at;
                    seen(Seen::Listed(objects));
                    if version.is_empty() { Err(Error::other("this API cannot be watched")) } else { Ok(()) }
                })
            } else {
                let ended: Outcome<()> =
                    self.transport.note(self.watch(resource, query, shape, &mut version, seen).await);
                tokio::time::sleep(Duration::from_millis(50)).await;
                ended
            };
            match outcome {
                Ok(()) => {}
                Err(error) if error.is(410) => version.clear(),
                Err(error) if error.passes() => tokio::time::sleep(Duration::from_millis(100)).await,
                Err(error) => return error,
            }
        }
    }

    async fn watch(
        &self,
        resource: &Resource,
        query: &Query,
        shape: Shape,
        version: &mut String,
        seen: &mut impl FnMut(Seen),
    ) -> Outcome<()> {
        let request: Request = (query.request(resource).shaped(shape))
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("resourceVersion", version)
            .with("timeoutSeconds", &WATCH_SECONDS.to_string());
        self.transport.recover().await;
        let mut body: kube::client::Body = self.transport.open(&request).await?.into_body();
        let mut line: Vec<u8> = Vec::new();
        loop {
            let frame = match tokio::time::timeout(Duration::from_secs(WATCH_SECONDS + 15), body.frame()).await {
                Ok(Some(Ok(frame))) => frame,
                Ok(None) => return Ok(()),
                Ok(Some(Err(_))) | Err(_) => return Err(Error::lost("the watch broke off")),
            };
            for piece in frame.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    event(&line, resource, shape, version)?.into_iter().for_each(&mut *seen);
                    line.clear();
                }
            }
        }
    }
}

fn event(line: &[u8], resource: &Resource, shape: Shape, version: &mut String) -> Outcome<Option<Seen>> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let event: Event<'_> =
        serde_json::from_slice(line).map_err(|_| Error::other("the watch sent something that is no event"))?;
    let text: &[u8] = event.object.get().as_bytes();
    if event.r#type == "ERROR" {
        let code: Option<u64> = serde_json::from_slice::<Value>(text).unwrap_or_default()["code"].as_u64();
        return Err(Error::from_reply(code.and_then(|code| code.try_into().ok()).unwrap_or(500), text));
    }
    let object: Value = shaped(text, resource, shape)?;
    *version = object["metadata"]["resourceVersion"].text().into();
    Ok(match event.r#type {
        "BOOKMARK" => None,
        "DELETED" => Some(Seen::Deleted(object)),
        _ => Some(Seen::Changed(object)),
    })
}
