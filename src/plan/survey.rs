//! Reads the live state of many objects in few requests: a list for each kind, of metadata where that is enough.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use crate::api::{ApiError, ApiResult, MANAGER, Projection, Selector};
use crate::cluster::Cluster;
use crate::inventory::StoredInventory;
use crate::manifest::apis::{Apis, Resource};
use crate::manifest::{Api, GroupKind, Id, Json, Objects};
use crate::ssa::fields::Field;
use crate::{readiness, redact};

/// From this many objects of one kind in one namespace, a list is cheaper than a request for each.
const WORTH_A_LIST: usize = 4;

#[derive(Clone)]
pub enum Found {
    Absent,
    /// In the projection that [`projection_of`] gives for its kind, or fuller.
    Present(Value),
    /// It could not be read, which does not make it absent.
    Unknown(ApiError),
}

impl Found {
    pub fn of(outcome: ApiResult<Option<Value>>) -> Self {
        outcome.map_or_else(Self::Unknown, |found| found.map_or(Self::Absent, Self::Present))
    }

    pub fn live(&self) -> Option<&Value> {
        if let Self::Present(live) = self { Some(live) } else { None }
    }
}

#[derive(Default)]
pub struct Survey {
    found: HashMap<Id, Found>,
    /// The labels of each Namespace. None if they may not be listed.
    pub namespaces: Option<BTreeMap<String, Value>>,
    /// The targets of the cluster's autoscalers.
    pub autoscaled: BTreeSet<Id>,
    /// The cluster's autoscalers, each with its target.
    autoscalers: Vec<(Id, Id)>,
    /// The namespaces whose autoscalers are known. None if all are.
    autoscalers_known_in: Option<BTreeSet<String>>,
    /// The kinds whose members have been listed, each with the projection that was read.
    listed: HashMap<GroupKind, Projection>,
}

/// Whole objects where readiness or a Secret's values must be judged. A CRD is too large, and discovery tells as much.
pub fn projection_of(id: &Id, rule: Option<&crate::stack::ReadyWhen>) -> Projection {
    if id.is_secret() || id.is_job() || id.is("", "Pod") || (readiness::awaits(id, rule).is_watched() && !id.is_crd()) {
        Projection::Full
    } else {
        Projection::Metadata
    }
}

/// An object to look for.
pub struct Wanted {
    pub id: Id,
    /// The version to read it in, if that is served.
    pub version: String,
    pub projection: Projection,
}

impl Wanted {
    pub fn any_version(id: &Id) -> Self {
        Self { id: id.clone(), version: String::new(), projection: projection_of(id, None) }
    }
}

impl Survey {
    /// Lists the members of the inventory. This needs no manifest, so it can run while they are being read.
    pub async fn of_members(cluster: &Cluster, stored: &StoredInventory) -> Self {
        let apis: Arc<Apis> = cluster.apis();
        let mut kinds: BTreeMap<GroupKind, Projection> = BTreeMap::new();
        for (id, entry) in stored.inventory.objects.iter().filter(|(id, _)| !id.is_namespace()) {
            let projection: &mut Projection = kinds.entry(id.group_kind()).or_insert(Projection::Metadata);
            if projection_of(id, entry.ready.as_ref()) == Projection::Full {
                *projection = Projection::Full;
            }
        }
        let members: Selector = Selector::default().labelled(stored.location.selector());
        let list = async |kind: &GroupKind, query: &Selector, projection: Projection| {
            // The slowest list goes first.
            let priority: u64 = u64::from(kind.kind == "CustomResourceDefinition");
            cluster.with_priority(priority).list(apis.preferred(kind)?, query, projection).await.ok()
        };
        let (namespace, autoscaler) =
            (GroupKind::new("", "Namespace"), GroupKind::new("autoscaling", "HorizontalPodAutoscaler"));
        let everywhere = Selector::default();
        let (lists, namespaces, autoscalers) = tokio::join!(
            join_all(kinds.iter().map(|(kind, projection)| list(kind, &members, *projection))),
            list(&namespace, &everywhere, Projection::Metadata),
            list(&autoscaler, &everywhere, Projection::Full),
        );
        let mut survey = Self::default();
        let autoscalers: Vec<Value> = match autoscalers {
            Some(all) => all,
            None if apis.preferred(&autoscaler).is_none() && !apis.stale.contains(&autoscaler.group) => Vec::new(),
            None => {
                let scalable = stored.inventory.objects.keys().filter(|id| id.group == "apps");
                let homes: BTreeSet<&str> = scalable.map(|id| id.namespace.as_str()).collect();
                let queries: Vec<Selector> = homes.into_iter().map(Selector::within).collect();
                let lists = join_all(queries.iter().map(|query| list(&autoscaler, query, Projection::Full))).await;
                let known = queries.into_iter().zip(&lists).filter(|(_, list)| list.is_some());
                survey.autoscalers_known_in = Some(known.map(|(query, _)| query.namespace).collect());
                lists.into_iter().flatten().flatten().collect()
            }
        };
        let with_target =
            |one: &Value| (Id::of(&autoscaler, one), scale_target(one["metadata"]["namespace"].text(), one));
        survey.autoscalers = autoscalers.iter().map(with_target).collect();
        survey.autoscaled = survey.autoscalers.iter().map(|(_, target)| target.clone()).collect();
        let labels = |one: &Value| (one["metadata"]["name"].text().into(), one["metadata"]["labels"].clone());
        survey.namespaces = namespaces.as_ref().map(|all| all.iter().map(labels).collect());
        for ((kind, projection), objects) in
            kinds.into_iter().zip(lists).chain([((namespace, Projection::Metadata), namespaces)])
        {
            let Some(objects) = objects else { continue };
            survey.found.extend(objects.into_iter().map(|live| (Id::of(&kind, &live), Found::Present(live))));
            survey.listed.insert(kind, projection);
        }
        survey.autoscaled.extend(survey.perhaps_autoscaled());
        survey
    }

    /// Looks for each object that the lists did not bring, or not in the wanted projection.
    pub async fn complete(&mut self, cluster: &Cluster, wanted: Vec<Wanted>) {
        let apis: Arc<Apis> = cluster.apis();
        let mut groups: BTreeMap<(&Resource, String), Vec<Wanted>> = BTreeMap::new();
        for one in wanted {
            let kind: GroupKind = one.id.group_kind();
            let is_enough: bool =
                one.projection == Projection::Metadata || self.listed.get(&kind) == Some(&Projection::Full);
            if self.found.contains_key(&one.id) && is_enough {
                continue;
            }
            let home: &str = if one.id.is_namespace() { &one.id.name } else { &one.id.namespace };
            let is_homeless: bool =
                !home.is_empty() && self.namespaces.as_ref().is_some_and(|all| !all.contains_key(home));
            let api = Api { group: kind.group.clone(), version: one.version.clone(), kind: kind.kind.clone() };
            match apis.find(&api).or(apis.preferred(&kind)) {
                None if apis.stale.contains(&kind.group) => {
                    self.found.insert(one.id, Found::Unknown(ApiError::stale(&kind.group)));
                }
                Some(resource) if !is_homeless && resource.namespaced != one.id.namespace.is_empty() => {
                    groups.entry((resource, one.id.namespace.clone())).or_default().push(one);
                }
                _ => drop(self.found.insert(one.id, Found::Absent)),
            }
        }
        let looks =
            groups.into_iter().map(|((resource, namespace), group)| look_for(cluster, resource, namespace, group));
        self.found.extend(join_all(looks).await.into_iter().flatten());
    }

    pub fn count_as_absent(&mut self, id: &Id) {
        self.found.insert(id.clone(), Found::Absent);
    }

    pub fn get(&self, id: &Id) -> &Found {
        self.found.get(id).unwrap_or(&Found::Absent)
    }

    pub fn present(&self) -> impl Iterator<Item = (&Id, &Value)> {
        self.found.iter().filter_map(|(id, found)| Some((id, found.live()?)))
    }

    pub fn secrets(&self) -> Vec<String> {
        self.present().filter(|(id, _)| id.is_secret()).flat_map(|(_, live)| redact::secret_values(live)).collect()
    }

    /// What someone else has scaled, where the autoscalers cannot be listed.
    pub fn perhaps_autoscaled(&self) -> BTreeSet<Id> {
        let Some(known) = &self.autoscalers_known_in else { return BTreeSet::new() };
        let replicas = Field(vec!["f:spec".into(), "f:replicas".into()]);
        let is_scaled = |(id, live): &(&Id, &Value)| {
            let managers = replicas.managers(live);
            !known.contains(&id.namespace) && !managers.is_empty() && !managers.contains(&MANAGER)
        };
        self.present().filter(is_scaled).map(|(id, _)| id.clone()).collect()
    }

    /// Counts the autoscalers that there will be after the run: with the stack's own, and without those that leave.
    pub fn expect_autoscalers(&mut self, objects: &Objects, leaving: &[Id]) {
        let staying = self.autoscalers.iter().filter(|(autoscaler, _)| !leaving.contains(autoscaler));
        self.autoscaled = staying.map(|(_, target)| target.clone()).chain(self.perhaps_autoscaled()).collect();
        let autoscalers =
            objects.of_kind("autoscaling", "HorizontalPodAutoscaler").chain(objects.of_kind("keda.sh", "ScaledObject"));
        self.autoscaled.extend(autoscalers.map(|(_, one)| scale_target(&one.id.namespace, one.value())));
    }
}

fn scale_target(namespace: &str, autoscaler: &Value) -> Id {
    let target: &Value = &autoscaler["spec"]["scaleTargetRef"];
    let api = Api::new(target["apiVersion"].text_or("apps/v1"), target["kind"].text_or("Deployment"));
    Id::new(&api.group, &api.kind, namespace, target["name"].text())
}

async fn look_for(cluster: &Cluster, resource: &Resource, namespace: String, group: Vec<Wanted>) -> Vec<(Id, Found)> {
    let listed: Option<Vec<Value>> = if group.len() < WORTH_A_LIST {
        None
    } else {
        cluster.list(resource, &Selector::within(&namespace), Projection::Metadata).await.ok()
    };
    let by_name: Option<HashMap<&str, &Value>> =
        listed.as_ref().map(|all| all.iter().map(|live| (live["metadata"]["name"].text(), live)).collect());
    let one = async |wanted: Wanted| {
        let found: Found = match by_name.as_ref().map(|all| all.get(wanted.id.name.as_str())) {
            Some(None) => Found::Absent,
            Some(Some(live)) if wanted.projection == Projection::Metadata => Found::Present((*live).clone()),
            _ => Found::of(cluster.get(resource, &namespace, &wanted.id.name, wanted.projection).await),
        };
        (wanted.id, found)
    };
    join_all(group.into_iter().map(one)).await
}
