//! Every verb that the run needs and the user lacks, as one list.

use std::collections::{BTreeMap, BTreeSet};

use super::action::Action;
use super::planned::Plan;
use super::removal::Removals;
use crate::diagnostic::{Check, Finding};
use crate::inventory::{self, InventoryRef};
use crate::manifest::discovery::{Discovery, Resource};
use crate::manifest::{GroupKind, Id, hook};
use crate::snapshot::{self, Access, Asking, Snapshot};

/// For each resource in each namespace: each verb, with the names that it is needed for.
#[derive(Default)]
pub struct Needs(BTreeMap<(String, String, String), BTreeMap<&'static str, BTreeSet<String>>>);

impl Needs {
    fn add(&mut self, resource: &Resource, namespace: &str, name: &str, verbs: &[&'static str]) {
        let needed = self.0.entry((namespace.into(), resource.api.group.clone(), resource.plural.clone())).or_default();
        verbs.iter().for_each(|verb| needed.entry(verb).or_default().extend([name.into()]));
    }

    pub fn to_remove(location: &InventoryRef, removals: &Removals) -> Self {
        let mut needs = Self::default();
        needs.add(&inventory::resource(), &location.namespace, &location.object_name(), &["get", "create", "update"]);
        needs.add(
            &inventory::lease_resource(),
            &location.namespace,
            &location.object_name(),
            &["get", "create", "update", "delete"],
        );
        for object in removals.batches().into_iter().flatten().map(|(permit, _)| permit.object()) {
            needs.add(&object.resource, &object.id.namespace, &object.id.name, &["get", "delete"]);
        }
        needs
    }

    /// Lists and watches are not among them: without those, lockstep reads objects one by one.
    pub fn to_install(plan: &Plan, apis: &Discovery) -> Self {
        let mut needs = Self::to_remove(&plan.stored.location, &plan.removals);
        for (object, step) in plan.objects() {
            let Some(resource) = plan.stack.objects.resource_of(object).or_else(|| apis.find(&object.api()).cloned())
            else {
                continue;
            };
            let is_cleaned_up = hook::is_deleted_after(object, true) || hook::is_deleted_after(object, false);
            let verbs: &[&str] = match step.action() {
                Action::Create if !is_cleaned_up => &["get", "create", "patch"],
                Action::Create | Action::Replace => &["get", "create", "patch", "delete"],
                _ if step.writes() => &["get", "patch"],
                _ if step.found.error().is_some() => &["get"],
                _ => continue,
            };
            needs.add(&resource, &object.id.namespace, &object.id.name, verbs);
        }
        for Id { namespace, name, group, kind } in
            plan.patches.iter().filter(|step| step.action.is_change()).map(|step| &step.id)
        {
            if let Some(resource) = apis.preferred(&GroupKind::new(group, kind)) {
                needs.add(resource, namespace, name, &["get", "patch"]);
            }
        }
        needs
    }
}

/// One finding with all that is missing. A question that gets no answer proves nothing, and counts as allowed.
pub fn missing(snapshot: &Snapshot, needs: impl FnOnce() -> Needs, blocks: bool) -> Asking<Option<Finding>> {
    if snapshot.is_administrator()? {
        return Ok(None);
    }
    let line = |((namespace, group, plural), verbs): (
        &(String, String, String),
        &BTreeMap<&'static str, BTreeSet<String>>,
    )| {
        let lacks = |(verb, names): (&&'static str, &BTreeSet<String>)| {
            let may = |name: &str| {
                let access = Access {
                    verb,
                    group: group.clone(),
                    plural: plural.clone(),
                    namespace: namespace.clone(),
                    name: name.into(),
                };
                Ok(snapshot.may(access)?.unwrap_or(true))
            };
            // A role may grant the verb for certain names only. The first name shows whether the rest are worth asking.
            let by_name = || {
                Ok(may(names.first().map_or("", String::as_str))?
                    && !snapshot::all(names.iter().map(|name| may(name)))?.contains(&false))
            };
            Ok((!may("")? && !by_name()?).then_some(*verb))
        };
        let verbs = Vec::from_iter(snapshot::all(verbs.iter().map(lacks))?.into_iter().flatten());
        let resource = if group.is_empty() { plural.clone() } else { format!("{plural}.{group}") };
        let scope = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
        Ok((!verbs.is_empty()).then(|| format!("{} {resource}{scope}", verbs.join(", "))))
    };
    let notes = Vec::from_iter(snapshot::all(needs().0.iter().map(line))?.into_iter().flatten());
    let finding = match blocks {
        true => Finding::blocked(Check::Permissions, "these credentials lack permissions that the run needs"),
        false => Finding::warning(Check::Permissions, "these credentials lack permissions that `install` would need"),
    };
    Ok((!notes.is_empty()).then(|| Finding { notes, ..finding }.hint("ask for them, or use other credentials")))
}
