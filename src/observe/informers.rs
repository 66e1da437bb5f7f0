//! One watch for each kind, shared by all the objects that wait. Past a fixed number of watches, or without the
//! permission, objects are polled instead.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::api::{ApiResult, Projection, Selector};
use crate::cluster::{Cluster, Seen};
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Json};

/// Each takes a connection.
const MOST_WATCHES: usize = 24;
const POLL: Duration = Duration::from_millis(500);
/// A watch that starts again cannot report what was deleted meanwhile, so even a watched object is read now and then.
const RECHECK: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct ObjectState {
    pub live: Arc<Value>,
    pub is_deleted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Opening,
    Open,
    Broken,
}

#[derive(Clone)]
struct Informer {
    objects: Arc<Mutex<HashMap<Id, watch::Sender<Option<ObjectState>>>>>,
    condition: watch::Receiver<Condition>,
}

impl Informer {
    fn objects(&self) -> MutexGuard<'_, HashMap<Id, watch::Sender<Option<ObjectState>>>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Informers {
    cluster: Cluster,
    selector: String,
    open: RefCell<HashMap<(Resource, String), Informer>>,
    tasks: RefCell<JoinSet<()>>,
}

fn projection_of(resource: &Resource) -> Projection {
    if resource.api.kind == "CustomResourceDefinition" { Projection::Status } else { Projection::Full }
}

impl Informers {
    pub fn new(cluster: &Cluster, selector: String) -> Self {
        Self { cluster: cluster.with_priority(u64::MAX), selector, open: RefCell::default(), tasks: RefCell::default() }
    }

    /// Starts the watch of a kind in a namespace, or with "" in all.
    fn informer(&self, resource: &Resource, namespace: &str) -> Option<Informer> {
        let mut open = self.open.borrow_mut();
        let key: (Resource, String) = (resource.clone(), namespace.into());
        // A Job that deletes itself leaves nothing to poll, so built-in kinds always have room.
        let room = if crate::manifest::builtin::find(&resource.api.group, &resource.api.kind).is_some() {
            MOST_WATCHES
        } else {
            MOST_WATCHES / 2
        };
        if open.contains_key(&key)
            || open.values().filter(|informer| *informer.condition.borrow() != Condition::Broken).count() >= room
        {
            return open.get(&key).cloned();
        }
        let (report, condition) = watch::channel(Condition::Opening);
        let informer = Informer { objects: Arc::default(), condition };
        let (cluster, resource, filled) = (self.cluster.clone(), resource.clone(), informer.clone());
        let query = Selector::within(namespace).labelled(&self.selector);
        self.tasks.borrow_mut().spawn(async move {
            let show = |mut live: Value, is_deleted: bool| {
                live.remove_at("/metadata/managedFields");
                let id = Id::of(&resource.api.group_kind(), &live);
                filled
                    .objects()
                    .entry(id)
                    .or_default()
                    .send_replace(Some(ObjectState { live: Arc::new(live), is_deleted }));
            };
            let mut seen = |seen: Seen| match seen {
                Seen::Listed(all) => {
                    all.into_iter().for_each(|live| show(live, false));
                    report.send_replace(Condition::Open);
                }
                Seen::Changed(live) => show(live, false),
                Seen::Deleted(live) => show(live, true),
            };
            cluster.follow(&resource, &query, projection_of(&resource), &mut seen).await;
            report.send_replace(Condition::Broken);
        });
        open.insert(key, informer.clone());
        Some(informer)
    }

    /// Starts to watch a kind early, while there is little to list.
    pub fn prepare(&self, resource: &Resource) {
        self.informer(resource, "");
    }

    /// Once this returns, no change to the object is missed.
    pub async fn track(&self, resource: &Resource, id: &Id) -> Tracker {
        let mut informer = None;
        for namespace in ["", &id.namespace] {
            let Some(mut candidate) = self.informer(resource, namespace) else { break };
            // A kind whose conversion webhook is down cannot be listed for now.
            let opened = tokio::time::timeout(
                RECHECK,
                candidate.condition.wait_for(|condition| *condition != Condition::Opening),
            )
            .await
            .is_ok();
            if !opened || *candidate.condition.borrow() == Condition::Open {
                informer = Some(candidate);
                break;
            }
        }
        let states = informer.as_ref().map(|informer| {
            let mut states = informer.objects().entry(id.clone()).or_default().subscribe();
            states.mark_changed();
            states
        });
        Tracker {
            cluster: self.cluster.with_priority(0),
            resource: resource.clone(),
            id: id.clone(),
            informer,
            states,
            read_at: tokio::time::Instant::now(),
        }
    }
}

pub struct Tracker {
    cluster: Cluster,
    resource: Resource,
    id: Id,
    informer: Option<Informer>,
    states: Option<watch::Receiver<Option<ObjectState>>>,
    read_at: tokio::time::Instant,
}

pub enum Update {
    Seen(ObjectState),
    /// It was read, and is not there.
    Missing,
    None,
}

impl Tracker {
    /// The next state of the object, or nothing after `patience`.
    pub async fn next(&mut self, patience: Duration) -> ApiResult<Update> {
        let is_watched = self.informer.as_ref().is_some_and(|informer| *informer.condition.borrow() == Condition::Open);
        let due = self.read_at + if is_watched { RECHECK } else { POLL };
        if let Some(state) = self.state_before(due.min(tokio::time::Instant::now() + patience)).await {
            return Ok(Update::Seen(state));
        }
        if tokio::time::Instant::now() < due {
            return Ok(Update::None);
        }
        let read =
            self.cluster.get(&self.resource, &self.id.namespace, &self.id.name, projection_of(&self.resource)).await;
        self.read_at = tokio::time::Instant::now();
        Ok(match read? {
            Some(live) => Update::Seen(ObjectState { live: Arc::new(live), is_deleted: false }),
            // The watch may be about to bring its last state.
            None => {
                self.state_before(self.read_at + Duration::from_secs(2)).await.map_or(Update::Missing, Update::Seen)
            }
        })
    }

    async fn state_before(&mut self, deadline: tokio::time::Instant) -> Option<ObjectState> {
        while let Some(states) = &mut self.states {
            let Ok(Ok(())) = tokio::time::timeout_at(deadline, states.changed()).await else { break };
            if let Some(state) = states.borrow_and_update().clone() {
                return Some(state);
            }
        }
        tokio::time::sleep_until(deadline).await;
        None
    }
}
