//! A revision as the input of an ordinary plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::api::Projection;
use crate::diagnostic::{Check, Failure, Finding, Place, Result, abridge};
use crate::inventory::{Entry, Inventory, Rendering, Revision, StoredInventory};
use crate::loss;
use crate::manifest::crd::Crd;
use crate::manifest::hook::ReleaseAction;
use crate::manifest::{Gvk, Id, Json, Object, Objects, hook, service};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::desired;
use crate::stack::{Bundle, Novelty, Rendered, Settings, Stack};

/// The revision with this number; or else the last good one before the present one. A rollback that did not succeed
/// is taken up again.
pub fn target(stored: &StoredInventory, number: Option<u32>) -> Result<&Revision> {
    let (inventory, name) = (&stored.inventory, &stored.location.name);
    let Some((present, earlier)) = inventory.revisions.split_last() else {
        let finding = Finding::error(format!("the stack {name} has no revision on record"));
        return Err(finding.hint("an older lockstep installed it; its next install records the first").failed());
    };
    let known = abridge(inventory.revisions.iter().map(|revision| revision.number), 20);
    match number {
        Some(number) => inventory.revision(number).ok_or_else(|| {
            Finding::error(format!("the stack {name} has no revision {number}"))
                .hint(format!("its revisions are: {known}"))
                .bad_input()
        }),
        None if present.rollback_to.is_some() && !present.is_good() => Ok(present),
        None => earlier.iter().rfind(|revision| revision.is_good()).ok_or_else(|| {
            Finding::error(format!("the stack {name} has no good revision before the present one, {}", present.number))
                .hint(format!("`lockstep history --name {name}` lists them; to go to one that failed, give its number"))
                .failed()
        }),
    }
}

/// With `only`, the other bundles are there by name alone, and stay as they are.
pub fn restore(snapshot: &Snapshot, revision: &Revision, only: &[String]) -> Asking<Result<Rendered>> {
    let (inventory, number) = (&snapshot.stored.inventory, revision.number);
    let recorded =
        BTreeMap::from_iter(revision.bundles.iter().filter_map(|(name, one)| Some((name, one.rendering.as_ref()?))));
    if let Some(name) = only.iter().find(|name| !recorded.contains_key(name)) {
        let hint = format!("it has: {}. To remove a bundle, use `uninstall --only`", abridge(recorded.keys(), 40));
        return Ok(Err(Finding::error(format!("revision {number} has no bundle named `{name}`"))
            .hint(hint)
            .bad_input()));
    }
    let chosen = recorded.into_iter().filter(|(name, _)| only.is_empty() || only.contains(name));
    let open = |(name, reference): (&String, _)| {
        let cause = match snapshot.rendering_at(reference)? {
            Observed::Present(Rendering { objects, hooks, bundle: Some(bundle), .. }) => {
                let novelty =
                    if inventory.renderings.get(name) == Some(reference) { Novelty::Stored } else { Novelty::New };
                let objects = objects.into_iter().chain(hooks).map(|object| with_generated_keys(snapshot, object));
                return Ok(Ok((Bundle { novelty, ..bundle }, snapshot::all(objects)?)));
            }
            Observed::Present(_) => "it is damaged".into(),
            Observed::Absent => "it has been deleted".into(),
            Observed::Unknown(error) => error.message,
        };
        let secrets = abridge(reference.ids(&snapshot.stored.location), 3);
        let finding = Finding::error(format!(
            "revision {number} cannot be read: the rendering of {name} is in {secrets}, and {cause}"
        ));
        let hint = match snapshot.rendering_at(reference)?.error().is_some_and(|error| error.is(403)) {
            true => "nothing was changed; ask for `get` on the Secrets there",
            false => "nothing was changed; choose another revision, or install from the files",
        };
        Ok(Err(finding.hint(hint).failed()))
    };
    Ok(Failure::collect(snapshot::all(chosen.map(open))?).map(|mut bundles| {
        drop_moved(&mut bundles, inventory);
        let stays = |name: &&String| !only.is_empty() || revision.bundles.contains_key(*name);
        let is_restored = |name: &String| bundles.iter().any(|(bundle, _)| bundle.name == *name);
        let others =
            Vec::from_iter(inventory.bundle_names().into_iter().filter(stays).filter(|name| !is_restored(name)));
        bundles.extend(others.into_iter().map(|name| {
            let version = inventory.bundles.get(name).and_then(|record| record.version.clone());
            (Bundle { name: name.clone(), version, is_omitted: true, ..Bundle::default() }, Vec::new())
        }));
        let name = Some(snapshot.stored.location.name.clone());
        let settings =
            Settings { name, allow: revision.allow.clone(), rollback_to: Some(number), ..Settings::default() };
        Rendered { settings, bundles, findings: Vec::new() }
    }))
}

/// A run with `--only` may leave an object in the renderings of two bundles, of which the inventory knows the right one.
fn drop_moved(bundles: &mut [(Bundle, Vec<Object>)], inventory: &Inventory) {
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (bundle, objects) in bundles.iter() {
        objects
            .iter()
            .filter(|one| !hook::is_hook(one))
            .for_each(|one| holders.entry(&one.id).or_default().push((&bundle.name, one)));
    }
    holders.retain(|_, all| all.iter().any(|(_, one)| !one.same_content(all[0].1)));
    let right = |(id, all): (&Id, Vec<(&String, &Object)>)| {
        let recorded =
            all.iter().find(|(name, _)| inventory.objects.get(id).is_some_and(|entry| entry.bundle == **name));
        (id.clone(), recorded.unwrap_or(&all[0]).0.clone())
    };
    let right = BTreeMap::from_iter(holders.into_iter().map(right));
    for (bundle, objects) in bundles {
        objects.retain(|object| right.get(&object.id).is_none_or(|name| *name == bundle.name));
    }
}

/// For an install that is to roll back if it fails.
pub fn demand_way_back(snapshot: &Snapshot) -> Asking<Result<()>> {
    let Some(good) = snapshot.stored.inventory.last_good() else { return Ok(Ok(())) };
    Ok(restore(snapshot, good, &[])?.map(drop).map_err(|mut failure| {
        let hint = "nothing was changed; to go on with no way back, leave out --rollback-on-failure";
        failure.findings.iter_mut().for_each(|finding| finding.hint = Some(hint.into()));
        failure
    }))
}

/// A Secret keeps the passwords that have been generated since, of which there is no other copy. One that the user
/// had chosen comes back.
fn with_generated_keys(snapshot: &Snapshot, mut object: Object) -> Asking<Object> {
    let entry =
        snapshot.stored.inventory.objects.get(&object.id).filter(|entry| entry.generated && object.id.is_secret());
    let Some(entry) = entry else { return Ok(object) };
    let Observed::Present(live) = snapshot.object(&object.id, "", Projection::Full)? else { return Ok(object) };
    let known = [desired::generated_keys(&object), object.chosen_keys.clone()].concat();
    for key in entry.generated_keys.iter().filter(|key| !known.contains(key) && live["data"][*key].is_string()) {
        object.edit(|value| {
            value.remove_at(&format!("/stringData/{key}"));
            value.set(&["data", key], live["data"][key].clone());
        });
        object.generated.push(format!("/data/{key}"));
    }
    Ok(object)
}

/// Moves to `omitted` what a rollback leaves as it is: whatever an omitted bundle holds, and the CRDs, claims and
/// volumes that have changed since. An older schema would erase stored fields, and a claim cannot shrink.
pub(super) fn spare(mut stack: Stack, snapshot: &Snapshot) -> Asking<Stack> {
    let inventory = &snapshot.stored.inventory;
    stack = with_lasting_hooks(stack, inventory);
    let mut omitted = held_by_omitted(&stack, inventory);
    let has_changed = |object: &&Object| {
        let is_other = |entry: &Entry| entry.hash != Some(desired::hash(object));
        loss::is_data(&object.id)
            && !object.id.is_namespace()
            && !omitted.contains_key(&object.id)
            && inventory.objects.get(&object.id).is_some_and(is_other)
    };
    let look = |object: &Object| Ok((object.clone(), snapshot.object(&object.id, "", Projection::Full)?));
    let mut changed = snapshot::all(stack.objects.iter().map(|(_, object)| object).filter(has_changed).map(look))?;
    changed.retain(|(_, found)| !matches!(found, Observed::Absent));
    for (object, found) in &changed {
        if let (true, Observed::Present(live)) = (object.id.is_crd(), found) {
            stack.findings.extend(misfit(snapshot, object, live)?);
        }
    }
    for is_crd in [true, false] {
        let names = Vec::from_iter(
            changed.iter().map(|(object, _)| &object.id).filter(|id| id.is_crd() == is_crd).map(|id| &id.name),
        );
        let (what, why) = if is_crd {
            ("CRDs", "so that no stored field is lost")
        } else {
            ("claims and volumes", "since they hold data")
        };
        let message = format!("these {what} stay as they are, {why}: {}", abridge(&names, 5));
        let hint = "to change them too, install from the files";
        stack.findings.extend((!names.is_empty()).then(|| Finding::warning(Check::NotRolledBack, message).hint(hint)));
    }
    omitted.extend(changed.into_iter().map(|(object, _)| (object.id.clone(), object)));
    let objects =
        std::mem::take(&mut stack.objects).into_vec().into_iter().filter(|object| !omitted.contains_key(&object.id));
    stack.objects = Objects::new(objects.collect());
    stack.omitted = omitted.into_values().collect();
    Ok(stack)
}

/// A hook that runs nothing and stays, such as a ConfigMap, is configuration too. One that is only for an install comes
/// back only with its bundle.
fn with_lasting_hooks(mut stack: Stack, inventory: &Inventory) -> Stack {
    let mut seen = BTreeSet::from_iter(stack.objects.iter().map(|(_, object)| object.id.clone()));
    let is_lasting = |object: &mut Object| {
        let action = match inventory.bundles.contains_key(&stack.bundles[object.bundle].name) {
            true => inventory.objects.contains_key(&object.id).then_some(ReleaseAction::Upgrade),
            false => Some(ReleaseAction::Install),
        };
        !hook::is_task(object)
            && !hook::is_deleted_after(object, true)
            && action.is_some_and(|action| hook::is_applied_by(object, action))
            && seen.insert(object.id.clone())
    };
    let lasting = Vec::from_iter(stack.idle_hooks.extract_if(.., is_lasting));
    if !lasting.is_empty() {
        stack.objects = Objects::new([std::mem::take(&mut stack.objects).into_vec(), lasting].concat());
    }
    stack
}

/// By name alone.
fn held_by_omitted(stack: &Stack, inventory: &Inventory) -> BTreeMap<Id, Object> {
    let named = |(id, entry): (&Id, &Entry)| {
        let mut holders = Vec::from_iter(
            [&entry.bundle].into_iter().chain(&entry.copies).filter_map(|name| stack.bundle_named(name)),
        );
        holders.iter().find(|holder| stack.bundles[**holder].is_omitted)?;
        let api = Gvk { group: id.group.clone(), version: "v1".into(), kind: id.kind.clone() };
        let value = json!({"apiVersion": api.api_version(), "kind": id.kind, "metadata": {"name": id.name}});
        let mut object = Object::new(value, Place::file("the inventory")).ok()?;
        (object.id, object.bundle) = (id.clone(), holders.remove(0));
        object.copies_in = holders;
        Some((id.clone(), object))
    };
    inventory.objects.iter().filter_map(named).collect()
}

/// Why the operator of the `old` CRD could not work with the live one.
fn misfit(snapshot: &Snapshot, old: &Object, live: &serde_json::Value) -> Asking<Option<Finding>> {
    let (before, now) = (Crd(old.value()), Crd(live));
    let storage = now.storage().map_or("", |version| version["name"].text());
    let converts = service::called_by_value(&old.id, live)
        .iter()
        .any(|port| snapshot.stored.inventory.objects.contains_key(&port.service));
    let cause = if !before.served().any(|version| now.served().any(|served| served == version)) {
        "serves none of the versions that it served then".into()
    } else if before.position(storage).is_none() && converts {
        let objects = snapshot.list(&now.resource(storage), Default::default(), Projection::Metadata)?;
        if objects.is_ok_and(<[_]>::is_empty) {
            return Ok(None);
        }
        format!("stores its objects as {storage}, which the conversion webhook of that revision does not know")
    } else {
        return Ok(None);
    };
    let hint = "choose a later revision, or leave this bundle out with --only; to go on all the same, pass --allow not-rolled-back";
    Ok(Some(
        Finding::blocked(Check::NotRolledBack, format!("the CRD {} {cause}", old.id.name)).about(&old.id).hint(hint),
    ))
}
