//! Every verb that the run needs and the user lacks, as one list.

use std::collections::{BTreeMap, BTreeSet};

use super::action::Action;
use super::patches::PatchStep;
use super::planned::Plan;
use super::reason::Reason;
use super::removal::Removals;
use super::step::Operation;
use super::{backup, ledger};
use crate::api::{Verb, Write};
use crate::diagnostic::{Check, Finding};
use crate::inventory::{self, StoredInventory};
use crate::manifest::crd::Crd;
use crate::manifest::discovery::{Discovery, Resource};
use crate::manifest::{GroupKind, Id, hook};
use crate::snapshot::{self, Access, Asking, LiveObject, Snapshot};

/// For each resource in each namespace: each verb, with the names that it is needed for.
#[derive(Default)]
pub struct Needs(BTreeMap<(String, String, String), BTreeMap<&'static str, BTreeSet<String>>>);

impl Needs {
    fn add(&mut self, resource: &Resource, namespace: &str, name: &str, verbs: &[&'static str]) {
        let needed = self.0.entry((namespace.into(), resource.api.group.clone(), resource.plural.clone())).or_default();
        verbs.iter().for_each(|verb| needed.entry(verb).or_default().extend([name.into()]));
    }

    fn delete(&mut self, resource: &Resource, id: &Id) {
        self.add(resource, &id.namespace, &id.name, &["get", "delete"]);
    }

    fn write(&mut self, write: &Write) {
        let verbs: &[&str] = if write.verb == Verb::Apply { &["create", "patch"] } else { &["patch"] };
        self.add(&write.resource, &write.id.namespace, &write.id.name, verbs);
    }

    pub fn to_remove(stored: &StoredInventory, removals: &Removals, patches: &[PatchStep], apis: &Discovery) -> Self {
        let (mut needs, maps) = (Self::default(), inventory::resource());
        let (namespace, name) = (&stored.location.namespace, &stored.location.object_name());
        needs.add(&maps, namespace, name, &["get", "create", "update"]);
        needs.add(&inventory::lease_resource(), namespace, name, &["get", "create", "update", "delete"]);
        if stored.exists() && removals.scope.staying.is_empty() && removals.scope.kept.is_empty() {
            needs.add(&maps, namespace, name, &["delete"]);
        }
        if !stored.inventory.rendering_refs().is_empty() && removals.scope.staying.is_empty() {
            needs.add(&inventory::rendering::resource(), namespace, "", &["get", "delete"]);
        }
        if stored.has_parts {
            needs.add(&maps, namespace, "", &["create", "list", "delete"]);
        }
        removals
            .batches()
            .iter()
            .flatten()
            .for_each(|removal| needs.delete(&removal.object.resource, &removal.object.id));
        for LiveObject { resource, id, .. } in removals.disowned.iter().map(|one| &one.object) {
            needs.add(resource, &id.namespace, &id.name, &["get", "patch"]);
        }
        removals.stranded.iter().for_each(|webhook| needs.delete(&webhook.resource, &webhook.id));
        for Id { namespace, name, group, kind } in
            patches.iter().filter(|step| step.action.is_change()).map(|step| &step.id)
        {
            if let Some(resource) = apis.preferred(&GroupKind::new(group, kind)) {
                needs.add(resource, namespace, name, &["get", "patch"]);
            }
        }
        needs
    }

    /// Every request that changes something, clean-up included, with the reads that come just before. The lists that
    /// the gate needs have been made for the plan already. Without any other, lockstep reads objects one by one.
    pub fn to_install(plan: &Plan, apis: &Discovery) -> Self {
        let (mut needs, location) =
            (Self::to_remove(&plan.stored, &plan.removals, &plan.patches, apis), &plan.stored.location);
        if !plan.stored.has_parts && !inventory::encode(location, &ledger::widened(plan)).1.is_empty() {
            needs.add(&inventory::resource(), &location.namespace, "", &["create", "list", "delete"]);
        }
        if !plan.recording.renderings.is_empty() || plan.recording.revision.is_some() {
            needs.add(&inventory::rendering::resource(), &location.namespace, "", &["get", "create", "delete"]);
        }
        for (object, step) in plan.objects().filter(|(_, step)| step.writes()) {
            let Some(resource) = plan.stack.objects.resource_of(object).or_else(|| apis.find(&object.api()).cloned())
            else {
                continue;
            };
            let is_made = matches!(step.operation, Operation::Create | Operation::Replace(_));
            let is_replaced = step.action() == Action::Replace;
            needs.add(
                &resource,
                &object.id.namespace,
                &object.id.name,
                if is_made { &["get", "create", "patch"] } else { &["get", "patch"] },
            );
            let is_cleaned_up = hook::is_deleted_after(object, true) || hook::is_deleted_after(object, false);
            let may_be_withdrawn = is_made && (object.id.is_webhook_configuration() || object.id.is_api_service());
            if is_replaced || is_cleaned_up || may_be_withdrawn {
                needs.delete(&resource, &object.id);
            }
            if backup::is_needed(object) && is_replaced {
                needs.write(&backup::write(object, step, location));
                needs.delete(&backup::resource(), &backup::id(&object.id, location));
            }
            if let Some(migration) = step.migration() {
                needs.add(&Crd(object.value()).resource(&migration.served), "", "", &["list", "patch"]);
                let status = Resource { plural: format!("{}/status", resource.plural), ..resource.clone() };
                needs.add(&status, "", &object.id.name, if migration.stored.is_empty() { &[] } else { &["patch"] });
            }
            for reason in &step.reasons {
                let Reason::GrowsClaims(claims) = reason else { continue };
                let resource = apis.preferred(&GroupKind::new("", "PersistentVolumeClaim"));
                resource.into_iter().for_each(|resource| {
                    claims.iter().for_each(|id| needs.add(resource, &id.namespace, &id.name, &["patch"]))
                });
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
    let state = format!(" in {}", snapshot.stored.location.namespace);
    let hint = match !snapshot.stored.exists()
        && notes.iter().any(|note| note.ends_with(&state) && note.contains(" leases."))
    {
        true => {
            "ask for them, or use other credentials; `stateNamespace` or --state-namespace puts the state elsewhere"
        }
        false => "ask for them, or use other credentials",
    };
    Ok((!notes.is_empty()).then(|| Finding { notes, ..finding }.hint(hint)))
}
