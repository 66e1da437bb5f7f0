//! The Lease that keeps two runs of one stack apart.
//!
//! It counts as expired once it has been *seen* unchanged for its duration, so no two clocks need to agree.

use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::Cluster;
use super::request::Request;
use crate::api::{ApiError, ApiResult, Write};
use crate::event::Events;
use crate::inventory::{self, InventoryRef};
use crate::loss::Propagation;
use crate::manifest::{Id, Json};

const DURATION: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(3);
/// How long after a renewal writes may start. The rest of the duration is for those in flight.
const WRITE_WINDOW: Duration = Duration::from_secs(11);
const POLL: Duration = Duration::from_millis(500);

pub struct Lease {
    cluster: Cluster,
    id: Id,
    holder: String,
    /// The Lease as last seen or written, and since when it has been so.
    last: Option<(Value, Instant)>,
}

impl Lease {
    pub fn new(cluster: &Cluster, location: &InventoryRef) -> Self {
        let id = Id::new("coordination.k8s.io", "Lease", &location.namespace, &location.object_name());
        let user: String = std::env::var("USER").unwrap_or_else(|_| "someone".into());
        let host = host_name();
        // Two containers can share a host name and a process id.
        let started = jiff::Timestamp::now();
        let holder = format!("{user}@{host}, process {}, started {started:.6}", std::process::id());
        Self { cluster: cluster.clone(), id, holder, last: None }
    }

    /// Outside the limit on requests, where a renewal could queue behind slow writes.
    async fn call(&self, request: &Request) -> ApiResult<Value> {
        let mut tries: u32 = 0;
        loop {
            self.cluster.transport.recover().await;
            let sent = tokio::time::timeout(WRITE_WINDOW, self.cluster.transport.once(request)).await;
            match sent.unwrap_or_else(|_| Err(ApiError::lost("no answer"))) {
                Err(error) if error.is_transient() && !error.is_webhook_down() && tries < 20 => {
                    sleep(error.pause(Duration::from_millis(150))).await
                }
                outcome => return outcome?.parse(),
            }
            tries += 1;
        }
    }

    async fn look(&mut self) -> ApiResult<()> {
        match self
            .call(&Request::to(Method::GET, &inventory::lease_resource(), &self.id.namespace, &self.id.name))
            .await
        {
            Ok(lease) if self.last.as_ref().is_some_and(|(last, _)| *last == lease) => {}
            Ok(lease) => self.last = Some((lease, Instant::now())),
            Err(error) if error.is(404) => self.last = None,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn seen_holder(&self) -> &str {
        self.last.as_ref().map_or("", |(lease, _)| lease["spec"]["holderIdentity"].text())
    }

    fn is_free(&self) -> bool {
        self.last.as_ref().is_none_or(|(lease, since)| {
            let duration = lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
            self.seen_holder().is_empty() || self.seen_holder() == self.holder || since.elapsed() >= duration
        })
    }

    /// Waits until no other run holds it, and writes nothing. True if it had to wait.
    pub async fn wait_until_free(&mut self, events: &Events) -> ApiResult<bool> {
        let mut waiting = None;
        loop {
            self.look().await?;
            if self.is_free() {
                return Ok(waiting.is_some());
            }
            waiting.get_or_insert_with(|| {
                events.wait(format!("Waiting for {}, which is held by {}", self.id, self.seen_holder()))
            });
            sleep(POLL).await;
        }
    }

    /// Call [`Lease::wait_until_free`] first. True if another run came between.
    pub async fn acquire(&mut self, events: &Events) -> ApiResult<bool> {
        let mut waited = false;
        loop {
            match self.write().await {
                Err(error) if error.is(409) || (error.is(404) && self.last.is_some()) => {
                    waited |= self.wait_until_free(events).await?;
                }
                outcome => return outcome.map(|()| waited),
            }
        }
    }

    async fn write(&mut self) -> ApiResult<()> {
        let since = Instant::now();
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"namespace": self.id.namespace, "name": self.id.name},
            "spec": {
                "holderIdentity": self.holder,
                "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": format!("{:.6}", jiff::Timestamp::now()),
            },
        });
        if let Some((last, _)) = &self.last {
            lease["metadata"] = last["metadata"].clone();
        }
        let write = if self.last.is_some() { Write::update } else { Write::create };
        self.last = Some((self.call(&Request::write(&write(&inventory::lease_resource(), &lease))).await?, since));
        self.cluster.transport.allow_writes(since, WRITE_WINDOW);
        Ok(())
    }

    /// Renews it for as long as it can. Writes pause while a renewal is overdue. Ends only when the Lease is lost,
    /// and says to whom.
    pub async fn keep(&mut self) -> String {
        let mut pause = RENEWAL;
        loop {
            sleep(pause).await;
            let outcome = self.write().await;
            pause = if outcome.is_ok() { RENEWAL } else { POLL };
            // The conflict may be with a renewal of ours whose answer was lost.
            if outcome.is_err_and(|error| error.is(409) || error.is(404))
                && self.look().await.is_ok()
                && self.seen_holder() != self.holder
            {
                self.cluster.transport.allow_writes(Instant::now(), Duration::ZERO);
                return if self.last.is_none() {
                    "it was deleted".into()
                } else {
                    format!("it is now held by {}", self.seen_holder())
                };
            }
        }
    }

    /// A Lease that cannot be deleted expires, so a failure here is none.
    pub async fn release(&mut self) {
        for _ in 0..2 {
            let Some((lease, _)) = self.last.as_ref().filter(|_| self.seen_holder() == self.holder) else { break };
            let preconditions = json!({"resourceVersion": lease["metadata"]["resourceVersion"]});
            match self
                .call(&Request::delete(&inventory::lease_resource(), &self.id, preconditions, Propagation::Background))
                .await
            {
                Err(error) if error.is(409) && self.look().await.is_ok() => {}
                _ => break,
            }
        }
        self.last = None;
    }
}

fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").ok().or_else(|| std::env::var("HOSTNAME").ok());
    name.map_or_else(|| "an unnamed host".into(), |name| name.trim().into())
}
