//! What a run records: the renderings that it stores, and its revision if it changes the stack.

use std::collections::BTreeMap;

use serde_json::json;

use super::options::Purpose;
use super::planned::{Plan, Recording};
use super::renderings;
use crate::api::Projection;
use crate::diagnostic::{Check, Waiver};
use crate::inventory::{Hash, Inventory, Rendering, RenderingRef, Revision, RevisionBundle, rendering};
use crate::manifest::{Object, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::desired;
use crate::stack::Bundle;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    /// The content is the same, but the rendering is gone, or its fingerprint is out of date.
    Refreshed,
    New,
}

impl Recording {
    pub fn plan(plan: &Plan, snapshot: &Snapshot, purpose: Purpose) -> Asking<Self> {
        let (inventory, bundles) = (&plan.stored.inventory, &plan.stack.bundles);
        let chosen = Vec::from_iter((0..bundles.len()).filter(|position| !bundles[*position].is_omitted));
        if let Some(target) = plan.stack.settings.rollback_to.and_then(|number| inventory.revision(number)) {
            let restored = chosen.iter().filter_map(|position| target.bundles.get_key_value(&bundles[*position].name));
            let revision = revision(plan, restored.map(|(name, entry)| (name.clone(), entry.clone())).collect());
            return Ok(Self { renderings: Vec::new(), revision });
        }
        let hashes = Vec::from_iter(chosen.iter().map(|position| hash(plan, *position)));
        let judge = |is_thorough: bool| -> Asking<_> {
            let change = |(position, hash): (&usize, _)| change(plan, *position, hash, is_thorough, snapshot);
            let changes = snapshot::all(chosen.iter().zip(&hashes).map(change))?;
            let entries = chosen.iter().zip(&hashes).zip(&changes).map(|((position, hash), change)| {
                let Bundle { name, version, .. } = &bundles[*position];
                let rendering = inventory.renderings.get(name).filter(|_| *change != Change::New).cloned();
                (name.clone(), RevisionBundle { version: version.clone(), hash: Some(hash.clone()), rendering })
            });
            Ok((revision(plan, entries.collect()), changes))
        };
        let (revision, changes) = match judge(false)? {
            // A preview stores nothing, so it need not fetch the stored renderings to see which of them could stay.
            (revision @ Some(_), _) if purpose == Purpose::Preview => return Ok(Self { revision, ..Self::default() }),
            (Some(_), _) => judge(true)?,
            idle => idle,
        };
        // A revision must not begin with a part missing.
        let to_store = |(position, change): (&usize, Change)| {
            let is_lost = match inventory.renderings.get(&bundles[*position].name) {
                Some(reference) if change == Change::None && revision.is_some() => is_gone(snapshot, reference)?,
                _ => false,
            };
            Ok((is_lost || change != Change::None).then_some((*position, change != Change::New)))
        };
        let renderings = snapshot::all(chosen.iter().zip(changes).map(to_store))?.into_iter().flatten().collect();
        Ok(Self { renderings, revision })
    }

    pub fn renderings<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (String, Rendering, bool)> {
        let build = |&(position, is_same): &(usize, bool)| {
            (plan.stack.bundles[position].name.clone(), renderings::of_bundle(plan, position), is_same)
        };
        self.renderings.iter().map(build)
    }
}

/// None if the stack stays as the present revision has it. A run after one that failed is another try at the same.
fn revision(plan: &Plan, chosen: BTreeMap<String, RevisionBundle>) -> Option<Revision> {
    let (inventory, settings) = (&plan.stored.inventory, &plan.stack.settings);
    let mut bundles = inventory.bundles_as_last_ready();
    bundles.retain(|name, _| !plan.prunes(name));
    bundles.extend(chosen.clone());
    if let Some(present) = inventory.revisions.last() {
        let is_applied = chosen.iter().all(|(name, entry)| entry.rendering.as_ref() == inventory.renderings.get(name));
        let is_same = present.bundles.keys().all(|name| bundles.contains_key(name))
            && chosen.iter().all(|(name, entry)| present.bundles.get(name) == Some(entry));
        if present.is_good() && is_same && is_applied {
            return None;
        } else if !present.is_good() && present.bundles == bundles {
            return Some(Revision { outcome: Default::default(), ..present.clone() });
        }
    }
    let is_lasting = |waiver: &&Waiver| waiver.check.parse().is_ok_and(|check: Check| !check.is_about_change());
    let mut allow =
        Vec::from_iter(settings.allow.iter().filter(is_lasting).map(|one| Waiver { place: None, ..one.clone() }));
    allow.sort_by(|one, other| (&one.check, &one.object).cmp(&(&other.check, &other.object)));
    allow.dedup();
    let command = if settings.rollback_to.is_some() { "rollback" } else { "install" }.into();
    let target = settings.rollback_to.and_then(|number| inventory.revision(number));
    Some(Revision {
        number: inventory.next_number(),
        origin: target.map(|target| target.origin.clone()).unwrap_or_default(),
        command,
        rollback_to: settings.rollback_to,
        bundles,
        allow,
        ..Revision::default()
    })
}

/// For a run that removes some of the bundles, and no others.
pub fn without(inventory: &Inventory, removed: &[String]) -> Option<Revision> {
    let (mut bundles, present) = (inventory.bundles_as_last_ready(), inventory.revisions.last()?);
    bundles.retain(|name, _| !removed.contains(name));
    let number = if present.bundles == bundles { present.number } else { inventory.next_number() };
    Some(Revision { number, command: "uninstall".into(), bundles, allow: present.allow.clone(), ..Revision::default() })
}

fn waiting_hooks(plan: &Plan, position: usize) -> impl Iterator<Item = &Object> {
    plan.stack.idle_hooks.iter().chain(&plan.stack.on_demand_hooks).filter(move |hook| hook.bundle == position)
}

fn hash(plan: &Plan, position: usize) -> Hash {
    let mut bundle = plan.stack.bundles[position].clone();
    bundle.live_patches.retain(|patch| patch.target.kind.as_deref() != Some("Secret"));
    let on_demand = waiting_hooks(plan, position).filter(|hook| hook::runs_only_on_demand(hook));
    let copies = plan.objects().filter(|(object, _)| object.copies_in.contains(&position));
    let mut others =
        Vec::from_iter(on_demand.map(desired::hash).chain(copies.map(|(_, step)| step.payload.hash.clone())));
    others.sort();
    Hash::of(json!([plan.bundles[position].hash, others, bundle]).to_string().as_bytes())
}

/// `is_thorough` is for a run that records a revision anyway.
fn change(plan: &Plan, position: usize, hash: &Hash, is_thorough: bool, snapshot: &Snapshot) -> Asking<Change> {
    let (inventory, bundle) = (&plan.stored.inventory, &plan.stack.bundles[position]);
    let fits = |entry: &RevisionBundle| {
        entry.hash.as_ref() == Some(hash) && entry.rendering.as_ref() == inventory.renderings.get(&bundle.name)
    };
    let Some(present) =
        inventory.revisions.last().filter(|present| present.bundles.get(&bundle.name).is_some_and(fits))
    else {
        return Ok(Change::New);
    };
    // No hash covers the values of a Secret. They are the stored ones if those were applied, and are still live,
    // unless someone has made the same change in the input and in the cluster.
    let mut members = plan.objects().filter(|(object, _)| object.bundles().any(|holder| holder == position));
    let is_doubtful = !present.is_good()
        || members
            .any(|(object, step)| object.id.is_secret() && (is_thorough || step.writes() || hook::is_hook(object)))
        || waiting_hooks(plan, position).any(|hook| hook.id.is_secret())
        || plan.patches.iter().any(|step| step.bundle == bundle.name && step.id.is_secret() && step.action.is_change());
    if !is_doubtful && !bundle.is_chart {
        return Ok(Change::None);
    }
    let old = match snapshot.rendering(&bundle.name)? {
        Observed::Present(old) => old,
        _ if is_doubtful => return Ok(Change::New),
        _ => return Ok(Change::Refreshed),
    };
    let inputs = |fingerprint: &Option<crate::stack::Fingerprint>| fingerprint.as_ref().map(|one| one.inputs.clone());
    Ok(if !old.has_same_content(&renderings::of_bundle(plan, position)) {
        Change::New
    } else if old.fingerprint == bundle.fingerprint {
        Change::None
    } else if inputs(&old.fingerprint) == inputs(&bundle.fingerprint) && !plan.changes_anything() {
        // That the cluster has changed around a chart, and to no effect, is not worth a write on an idle run.
        Change::None
    } else {
        Change::Refreshed
    })
}

fn is_gone(snapshot: &Snapshot, reference: &RenderingRef) -> Asking<bool> {
    let get = |id| Ok(matches!(snapshot.get(&rendering::resource(), &id, Projection::Metadata)?, Observed::Absent));
    Ok(snapshot::all(reference.ids(&snapshot.stored.location).map(get))?.contains(&true))
}
