//! Health and drift of an installed stack, from its inventory alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::autoscaling::Autoscalers;
use super::{members, ownership, patches};
use crate::api::Projection;
use crate::diagnostic::{Finding, Result, Severity};
use crate::inventory::{Entry, Inventory, InventoryRef, PatchRecord, State, StoredInventory};
use crate::manifest::Id;
use crate::manifest::pod::Pod;
use crate::readiness::trouble::{Health, Trouble};
use crate::readiness::{self, Awaits, Basis, Expectation, Inference, Verdict, olm, rollout};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::{IgnoredFields, drift};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Ready,
    /// It is there, and nothing says when it is ready.
    Applied,
    Kept,
    NotReady,
    Missing,
    /// It could not be read.
    Unknown,
}

#[derive(Serialize)]
pub struct Report {
    pub id: Id,
    pub bundle: String,
    pub health: Condition,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Basis>,
    /// How it differs from what was installed.
    pub drift: Vec<String>,
}

impl Report {
    pub fn is_well(&self) -> bool {
        self.health <= Condition::Kept && self.drift.is_empty()
    }
}

/// A report for each object of the chosen bundles, and then for each of their live patches.
pub fn reports(snapshot: &Snapshot, only: &[String], is_rehearsal: bool) -> Asking<Result<Vec<Report>>> {
    let StoredInventory { inventory, location, .. } = &*snapshot.stored;
    if let Some(finding) = members::forbidden_inventory(snapshot) {
        return Ok(Err(Finding { severity: Severity::Error, ..finding }.failed()));
    }
    if let Some(name) = only.iter().find(|name| !inventory.objects.values().any(|entry| entry.bundle == **name)) {
        let finding = Finding::error(format!("the stack {} has no bundle named `{name}` installed", location.name));
        return Ok(Err(finding.hint("leave out --only to see its bundles").bad_input()));
    }
    members::list_members(snapshot)?;
    let is_chosen = |bundle: &String| only.is_empty() || only.contains(bundle);
    let entries = Vec::from_iter(inventory.objects.iter().filter(|(_, entry)| is_chosen(&entry.bundle)));
    let find = |(id, entry): &(&Id, &Entry)| {
        Ok(snapshot.object(id, "", members::projection_of(id, entry.ready.as_ref()))?.map(Arc::clone))
    };
    let found = snapshot::all(entries.iter().map(find))?;
    let autoscaled =
        Autoscalers::read(snapshot, std::iter::empty())?.scaled(entries.iter().map(|(id, _)| *id).zip(&found));
    let objects = entries.into_iter().zip(&found).map(|((id, entry), found)| {
        let (health, reason) = health(snapshot, id, entry, found, is_rehearsal)?;
        let drift = drifts(location, id, entry, found, &autoscaled);
        let is_judged = matches!(health, Condition::Ready | Condition::NotReady);
        let rule = readiness::basis(id, entry.ready.as_ref()).filter(|_| is_judged);
        Ok(Report { id: id.clone(), bundle: entry.bundle.clone(), health, reason, rule, drift })
    });
    let patched = inventory
        .patches
        .iter()
        .filter(|record| is_chosen(&record.bundle))
        .map(|record| patch_report(snapshot, record));
    snapshot::all(objects.chain(patched)).map(Ok)
}

/// A hook that was left running. It may delete itself, and no run makes it again.
fn is_unawaited_hook(id: &Id, entry: &Entry) -> bool {
    (id.is_job() || id.is("", "Pod")) && entry.state == State::Applied && entry.fields.is_none() && entry.hash.is_some()
}

/// What has happened to an object since it was installed.
pub fn drifts(
    location: &InventoryRef,
    id: &Id,
    entry: &Entry,
    found: &Observed<Arc<Value>>,
    autoscaled: &BTreeSet<Id>,
) -> Vec<String> {
    match found {
        _ if entry.state == State::Kept || (entry.state == State::Finished && entry.fields.is_none()) => Vec::new(),
        Observed::Unknown(_) => Vec::new(),
        Observed::Absent if entry.state == State::Finished || is_unawaited_hook(id, entry) => Vec::new(),
        _ if entry.hash.is_none() => vec!["the last install did not finish with it".into()],
        Observed::Absent => vec!["it was deleted".into()],
        Observed::Present(live) if snapshot::is_terminating(live) => {
            (entry.state != State::Finished).then(|| "it is being deleted".into()).into_iter().collect()
        }
        Observed::Present(live) if !entry.records(live) => {
            vec![format!("it was deleted and made again; now it is {}", ownership::made_by(live))]
        }
        Observed::Present(live) => {
            let ignored = IgnoredFields::new(id, &entry.ignore, autoscaled).beside(entry.own_items.clone());
            drift::find(id, entry, live, &drift::manager(location, entry.shared), &ignored)
                .iter()
                .map(ToString::to_string)
                .collect()
        }
    }
}

fn health(
    snapshot: &Snapshot,
    id: &Id,
    entry: &Entry,
    found: &Observed<Arc<Value>>,
    is_rehearsal: bool,
) -> Asking<(Condition, Option<String>)> {
    let live = match found {
        _ if entry.state == State::Kept => return Ok((Condition::Kept, None)),
        _ if entry.state == State::Finished => return Ok((Condition::Ready, None)),
        Observed::Absent if is_unawaited_hook(id, entry) => return Ok((Condition::Applied, None)),
        Observed::Absent => return Ok((Condition::Missing, None)),
        Observed::Unknown(error) if error.is(403) && entry.is_only_needed() => return Ok((Condition::Applied, None)),
        Observed::Unknown(error) => return Ok((Condition::Unknown, Some(error.message.clone()))),
        Observed::Present(live) => live,
    };
    let verdict = match readiness::awaits(id, entry.ready.as_ref()) {
        Awaits::Unknown if id.is_job() || id.is("", "Pod") => match readiness::judge(id, live, None) {
            Verdict::Waiting(_) => return Ok((Condition::Applied, None)),
            ended => ended,
        },
        Awaits::Unknown => return Ok((Condition::Applied, None)),
        Awaits::Inferred => return inferred(snapshot, id, live),
        Awaits::Operator if is_rehearsal => return Ok((Condition::Applied, None)),
        _ if id.is_crd() => crd_verdict(snapshot, id)?,
        _ if olm::is_subscription(id) && entry.ready.is_none() => {
            olm::verdict(snapshot, id, live)?.unwrap_or_else(|error| Verdict::Waiting(error.message))
        }
        _ => readiness::judge(id, live, entry.ready.as_ref()),
    };
    let (Verdict::Waiting(reason) | Verdict::Failing(reason) | Verdict::Failed(reason)) = verdict else {
        return Ok((Condition::Ready, None));
    };
    if let Some(excuse) = rollout::excused(snapshot, id, live)?.filter(|_| entry.ready.is_none()) {
        return Ok((Condition::Ready, Some(excuse)));
    }
    if Pod::of_value(id, live).is_some() {
        let examination = readiness::examine(snapshot, id, live)?;
        if let Health::Troubled(trouble) = &examination.health {
            // With no secret fields on record, and no input, a secret in the pod's own spec could not be told.
            let last_words = if entry.secret_fields.is_some() { trouble.last_words.clone() } else { String::new() };
            let headline = examination.headline(&Trouble { last_words, ..trouble.clone() });
            return Ok((Condition::NotReady, Some(format!("{reason}; {headline}"))));
        }
        if let Some(cause) = examination.cause_of_delay().filter(|_| entry.secret_fields.is_some()) {
            return Ok((Condition::NotReady, Some(format!("{reason}; {cause}"))));
        }
    }
    Ok((Condition::NotReady, Some(reason)))
}

fn inferred(snapshot: &Snapshot, id: &Id, live: &Value) -> Asking<(Condition, Option<String>)> {
    let expected = match snapshot.resource(id, "").filter(|_| !live["status"].is_null()) {
        Some(resource) => Expectation::read(snapshot, resource)?,
        None => Expectation::default(),
    };
    Ok(match readiness::infer(live, &expected) {
        Inference::Ready(evidence) => (Condition::Ready, Some(evidence)),
        Inference::Silent | Inference::Idle => (Condition::Applied, None),
        unready => (Condition::NotReady, Some(unready.reason())),
    })
}

/// A CRD that discovery lists is established, which saves reading it.
fn crd_verdict(snapshot: &Snapshot, id: &Id) -> Asking<Verdict> {
    let (plural, group) = id.name.split_once('.').unwrap_or_default();
    if snapshot.apis.all().any(|resource| resource.plural == plural && resource.api.group == group) {
        return Ok(Verdict::Ready);
    }
    let found = snapshot.object(id, "", Projection::Status)?.map(Arc::clone);
    Ok(readiness::judge(id, found.live().unwrap_or(&Value::Null), None))
}

fn patch_report(snapshot: &Snapshot, record: &PatchRecord) -> Asking<Report> {
    let (health, reason, drift) = match snapshot.object(&record.object, "", Projection::Full)? {
        Observed::Present(live) => (Condition::Applied, None, undone(&snapshot.stored.inventory, record, live)),
        Observed::Absent => (Condition::Missing, Some("the target of a live patch".into()), None),
        Observed::Unknown(error) => (Condition::Unknown, Some(error.message), None),
    };
    Ok(Report {
        id: record.object.clone(),
        bundle: record.bundle.clone(),
        health,
        reason,
        rule: None,
        drift: Vec::from_iter(drift),
    })
}

/// Says so if a live patch no longer holds. The patch of a Secret is not on record, so its field manager has to tell.
pub fn undone(inventory: &Inventory, record: &PatchRecord, live: &Value) -> Option<String> {
    let holds = |patch| patches::holds(inventory, &record.object, patch, live);
    let holds = record.patch.as_ref().map_or_else(|| patches::is_patched(live), holds);
    let by =
        drift::last_writer(live, patches::PATCH_MANAGER).map_or_else(String::new, |writer| format!(" by {writer}"));
    (!holds).then(|| format!("its live patch was undone{by}"))
}
