//! Fills a snapshot with what a judgement asks for, until the judgement has a result.

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::secrets;
use crate::api::{ApiError, ApiResult, Projection, Selector};
use crate::cluster::Cluster;
use crate::diagnostic::{Failure, abridge};
use crate::inventory::StoredInventory;
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Json};
use crate::snapshot::{Access, Asking, Get, List, NotAsked, Observed, Query, Snapshot};

/// From this many objects of one kind in one namespace, a list is cheaper than a request for each.
const WORTH_A_LIST: usize = 4;
/// A list that needs a dead conversion webhook can hang, and the run may be what repairs that webhook.
const CONVERSION_PATIENCE: Duration = Duration::from_secs(10);

/// Judgements that share an observer are futures on one task, so a `RefCell` that is not held across an await will do.
pub struct Observer {
    pub cluster: Cluster,
    pub(super) snapshot: RefCell<Snapshot>,
    /// So that a query is sent once, however many judgements wait for it.
    sent: RefCell<HashMap<Query, Rc<OnceCell<()>>>>,
}

/// A judgement on the cluster as it is now.
pub async fn afresh<T>(cluster: &Cluster, stored: &Arc<StoredInventory>, judge: impl Fn(&Snapshot) -> Asking<T>) -> T {
    Observer::new(cluster, stored.clone()).resolve(judge).await
}

impl Observer {
    pub fn new(cluster: &Cluster, stored: Arc<StoredInventory>) -> Self {
        let mut snapshot = Snapshot::new(cluster.apis(), cluster.version(), &cluster.endpoint().namespace, stored);
        snapshot.full_version = cluster.full_version();
        Self { cluster: cluster.clone(), snapshot: RefCell::new(snapshot), sent: RefCell::default() }
    }

    pub fn snapshot(&self) -> Ref<'_, Snapshot> {
        self.snapshot.borrow()
    }

    pub async fn resolve<T>(&self, judge: impl Fn(&Snapshot) -> Asking<T>) -> T {
        loop {
            let judged = judge(&self.snapshot());
            match judged {
                Ok(result) => return result,
                Err(NotAsked(queries)) => self.answer(queries).await,
            }
        }
    }

    pub async fn answer(&self, queries: Vec<Query>) {
        let (mut unseen, mut others) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for query in queries {
            match query {
                Query::Get(get) if self.snapshot().seen(&get.id).is_none() => {
                    unseen.entry((get.resource.clone(), get.id.namespace.clone())).or_default().push(get);
                }
                other => others.push(other),
            }
        }
        let groups = unseen.into_iter().map(|((resource, namespace), gets)| self.get_all(resource, namespace, gets));
        tokio::join!(join_all(groups), join_all(others.into_iter().map(|query| self.send_once(query))));
    }

    /// Reads objects of one kind in one namespace. A list of metadata spares the request for each that is absent.
    async fn get_all(&self, resource: Resource, namespace: String, mut gets: Vec<Get>) {
        if gets.len() >= WORTH_A_LIST
            && let Ok(listed) = self.cluster.list(&resource, &Selector::within(&namespace), Projection::Metadata).await
        {
            let by_name = HashMap::<_, _>::from_iter(listed.iter().map(|live| (live["metadata"]["name"].text(), live)));
            let is_answered =
                |get: &mut Get| get.projection == Projection::Metadata || !by_name.contains_key(&*get.id.name);
            for get in gets.extract_if(.., is_answered) {
                let found = by_name.get(&*get.id.name).map(|live| Arc::new(Value::clone(live)));
                self.snapshot.borrow_mut().record_get(get, Observed::of(Ok(found)));
            }
        }
        join_all(gets.into_iter().map(|get| self.send_once(Query::Get(get)))).await;
    }

    async fn send_once(&self, query: Query) {
        // A dry run is one object's alone, and its body need not be kept.
        if matches!(query, Query::DryRun(..)) {
            return self.send(query).await;
        }
        let sent = self.sent.borrow_mut().entry(query.clone()).or_default().clone();
        sent.get_or_init(|| self.send(query)).await;
    }

    async fn send(&self, query: Query) {
        let cluster = &self.cluster;
        cluster.events().trace(format!("needs to know: {query}"));
        match query {
            Query::Get(get) => {
                let found = cluster.get(&get.resource, &get.id.namespace, &get.id.name, get.projection).await;
                secrets::declare_values(&self.snapshot(), &get.resource, found.iter().flatten(), cluster.events());
                self.snapshot.borrow_mut().record_get(get, Observed::of(found).map(Arc::new));
            }
            Query::List(list) => {
                let listed = self.list(&list).await;
                secrets::declare_values(&self.snapshot(), &list.resource, listed.iter().flatten(), cluster.events());
                self.snapshot.borrow_mut().record_list(list, listed);
            }
            Query::DryRun(name, write) => {
                let result = cluster.dry_run(&write).await.map(|written| written.object);
                self.snapshot.borrow_mut().record_dry_run(name, result);
            }
            Query::Access(access) => {
                let Access { verb, group, plural, namespace, name } = &access;
                let result = cluster.may(verb, group, plural, namespace, name).await;
                self.snapshot.borrow_mut().record_access(access, result);
            }
            Query::Inventory(set_id) => {
                let found = Observed::of(self.inventory_of(&set_id).await);
                self.snapshot.borrow_mut().record_inventory(set_id, found);
            }
        }
    }

    async fn list(&self, List { resource, selector, projection }: &List) -> ApiResult<Vec<Value>> {
        let kind = Id::new(&resource.api.group, &resource.api.kind, "", "");
        // The slowest list goes first.
        let cluster = if kind.is_crd() { self.cluster.with_priority(1) } else { self.cluster.clone() };
        let listed = cluster.list(resource, selector, *projection);
        if kind.is_custom() && *projection == Projection::Full && selector.labels.is_empty() {
            let in_time = tokio::time::timeout(CONVERSION_PATIENCE, listed).await;
            return in_time.unwrap_or_else(|_| Err(ApiError::other("no answer")));
        }
        listed.await
    }

    async fn inventory_of(&self, set_id: &str) -> ApiResult<Option<StoredInventory>> {
        let own_namespace = self.snapshot().stored.location.namespace.clone();
        let Some(location) = self.cluster.find_inventory(set_id, &own_namespace).await? else { return Ok(None) };
        let cause = |failure: Failure| ApiError::other(abridge(failure.findings.iter().map(|one| &one.message), 1));
        self.cluster.read_inventory(&location).await.map(Some).map_err(cause)
    }
}
