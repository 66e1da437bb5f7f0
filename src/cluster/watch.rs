//! Follows the objects of a kind: a list, then a watch that resumes, then a new list if the server has forgotten.

use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::Cluster;
use super::reply::projected;
use super::request::Request;
use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::manifest::Json;
use crate::manifest::discovery::Resource;

/// The server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 60;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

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
        selector: &Selector,
        projection: Projection,
        seen: &mut (impl FnMut(Seen) + Send),
    ) -> ApiError {
        // Empty until there is a list to continue from.
        let mut version = String::new();
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let outcome = if version.is_empty() {
                self.list_at(resource, selector, projection).await.and_then(|(objects, at)| {
                    version = at;
                    seen(Seen::Listed(objects));
                    if version.is_empty() { Err(ApiError::other("this API cannot be watched")) } else { Ok(()) }
                })
            } else {
                let ended = self.transport.note(self.watch(resource, selector, projection, &mut version, seen).await);
                tokio::time::sleep(Duration::from_millis(50)).await;
                ended
            };
            if outcome.is_ok() || began.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            match outcome {
                Ok(()) => {}
                Err(error) if error.is(410) => version.clear(),
                Err(error) if error.is_transient() => {
                    tokio::time::sleep(error.pause(pause)).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Err(error) => return error,
            }
        }
    }

    async fn watch(
        &self,
        resource: &Resource,
        selector: &Selector,
        projection: Projection,
        version: &mut String,
        seen: &mut impl FnMut(Seen),
    ) -> ApiResult<()> {
        let request = (Request::list(resource, selector).projected(projection))
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("resourceVersion", version)
            .with("timeoutSeconds", &WATCH_SECONDS.to_string());
        self.transport.recover().await;
        let mut body = self.transport.open(&request).await?.into_body();
        let mut line = Vec::new();
        loop {
            let frame = match tokio::time::timeout(Duration::from_secs(WATCH_SECONDS + 15), body.frame()).await {
                Ok(Some(Ok(frame))) => frame,
                Ok(None) => return Ok(()),
                Ok(Some(Err(_))) | Err(_) => return Err(ApiError::lost("the watch broke off")),
            };
            for piece in frame.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    event(&line, resource, projection, version)?.into_iter().for_each(&mut *seen);
                    line.clear();
                }
            }
        }
    }
}

fn event(line: &[u8], resource: &Resource, projection: Projection, version: &mut String) -> ApiResult<Option<Seen>> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let event: Event<'_> =
        serde_json::from_slice(line).map_err(|_| ApiError::other("the watch sent something that is no event"))?;
    let text = event.object.get().as_bytes();
    if event.r#type == "ERROR" {
        let code = serde_json::from_slice::<Value>(text).unwrap_or_default()["code"].as_u64();
        return Err(ApiError::from_reply(code.and_then(|code| code.try_into().ok()).unwrap_or(500), text));
    }
    let object = projected(text, resource, projection)?;
    *version = object["metadata"]["resourceVersion"].text().into();
    Ok(match event.r#type {
        "BOOKMARK" => None,
        "DELETED" => Some(Seen::Deleted(object)),
        _ => Some(Seen::Changed(object)),
    })
}
