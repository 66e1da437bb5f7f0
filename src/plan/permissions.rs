//! Every verb that the run needs and the user lacks, as one list.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::Plan;
use super::removal::Removals;
use super::step::Action;
use super::survey::Found;
use crate::cluster::{Cluster, lease};
use crate::diagnostic::Finding;
use crate::inventory::{self, InventoryRef};
use crate::manifest::apis::{Apis, Resource};
use crate::manifest::{Id, hook};

/// For each resource in each namespace: each verb, with the names that it is needed for.
#[derive(Default)]
pub struct Needs(BTreeMap<(String, String, String), BTreeMap<&'static str, BTreeSet<String>>>);

impl Needs {
    fn add(&mut self, resource: &Resource, namespace: &str, name: &str, verbs: &[&'static str]) {
        let needed = self.0.entry((namespace.into(), resource.api.group.clone(), resource.plural.clone())).or_default();
        verbs.iter().for_each(|verb| needed.entry(verb).or_default().extend([name.into()]));
    }

    pub fn to_remove(home: &InventoryRef, removals: &Removals) -> Self {
        let mut needs = Self::default();
        needs.add(&inventory::resource(), &home.namespace, &home.object_name(), &["get", "create", "update"]);
        needs.add(&lease::resource(), &home.namespace, &home.object_name(), &["get", "create", "update", "delete"]);
        for (held, _) in removals.batches().into_iter().flatten() {
            needs.add(&held.resource, &held.id.namespace, &held.id.name, &["get", "delete"]);
        }
        needs
    }

    /// Lists and watches are not among them: without those, lockstep reads objects one by one.
    pub fn to_install(plan: &Plan, apis: &Apis) -> Self {
        let mut needs: Self = Self::to_remove(&plan.stored.location, &plan.removals);
        for ((_, object), step) in plan.stack.objects.iter().zip(&plan.steps) {
            let Some(resource) = plan.stack.objects.resource_of(object).or_else(|| apis.find(&object.api()).cloned())
            else {
                continue;
            };
            let is_cleaned_up: bool = hook::is_deleted_after(object, true) || hook::is_deleted_after(object, false);
            let verbs: &[&str] = match step.action {
                Action::Create if !is_cleaned_up => &["get", "create", "patch"],
                Action::Create | Action::Replace => &["get", "create", "patch", "delete"],
                _ if step.writes() => &["get", "patch"],
                _ if matches!(step.found, Found::Unknown(_)) => &["get"],
                _ => continue,
            };
            needs.add(&resource, &object.id.namespace, &object.id.name, verbs);
        }
        for Id { namespace, name, group, kind } in
            plan.patches.iter().filter(|step| step.action.is_change()).map(|step| &step.id)
        {
            if let Some(resource) = apis.preferred(&crate::manifest::GroupKind::new(group, kind)) {
                needs.add(resource, namespace, name, &["get", "patch"]);
            }
        }
        needs
    }

    /// A question that gets no answer proves nothing, and counts as allowed.
    pub async fn check(&self, cluster: &Cluster, blocks: bool) -> Option<Finding> {
        let may = async |verb: &str, (namespace, group, plural): &(String, String, String), name: &str| {
            cluster.may(verb, group, plural, namespace, name).await.unwrap_or(true)
        };
        let lacks = async |verb: &'static str, place: &(String, String, String), names: &BTreeSet<String>| {
            let mut allowed: bool = may(verb, place, "").await;
            // A role may grant the verb for certain names only.
            for name in names.iter().filter(|_| !allowed).collect::<Vec<&String>>() {
                allowed = may(verb, place, name).await;
                if !allowed {
                    break;
                }
            }
            (!allowed).then_some(verb)
        };
        let lines = self.0.iter().map(async |(place, verbs)| {
            let missing: Vec<&str> = join_all(verbs.iter().map(|(verb, names)| lacks(verb, place, names)))
                .await
                .into_iter()
                .flatten()
                .collect();
            let (namespace, group, plural): &(String, String, String) = place;
            let resource: String = if group.is_empty() { plural.clone() } else { format!("{plural}.{group}") };
            let scope: String = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
            (!missing.is_empty()).then(|| format!("{} {resource}{scope}", missing.join(", ")))
        });
        let notes: Vec<String> = join_all(lines).await.into_iter().flatten().collect();
        let finding: Finding = match blocks {
            true => Finding::blocked("permissions", "these credentials lack permissions that the run needs"),
            false => Finding::warning("permissions", "these credentials lack permissions that `install` would need"),
        };
        (!notes.is_empty()).then(|| Finding { notes, ..finding }.hint("ask for them, or use other credentials"))
    }
}

/// One question spares an administrator all the others.
pub async fn is_administrator(cluster: &Cluster) -> bool {
    cluster.may("*", "*", "*", "", "").await.unwrap_or(false)
}
