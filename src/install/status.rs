//! Health and drift of an installed stack, from its inventory alone.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde::Serialize;
use serde_json::Value;

use super::{diagnose, olm};
use crate::api::Projection;
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::inventory::{Entry, InventoryRef, PatchRecord, State};
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Json};
use crate::plan::survey::{self, Found, Wanted};
use crate::plan::{Start, patches, step};
use crate::readiness::trouble::Health;
use crate::readiness::{self, Awaits, Verdict};
use crate::redact::Redactor;
use crate::ssa::{IgnoredFields, drift, fields};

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
    /// How it differs from what was installed.
    pub drift: Vec<String>,
}

impl Report {
    pub fn is_well(&self) -> bool {
        self.health <= Condition::Kept && self.drift.is_empty()
    }
}

pub async fn status(
    cluster: &Cluster,
    home: &InventoryRef,
    only: &[String],
    is_rehearsal: bool,
) -> Result<Vec<Report>> {
    let Start { stored, mut survey, findings, .. } = Start::read(cluster, home).await?;
    if !stored.exists() {
        return Err(findings.into_iter().next().map_or(not_installed(cluster, home).await, |finding| {
            Finding { severity: crate::diagnostic::Severity::Error, ..finding }.failed()
        }));
    }
    let is_chosen = |bundle: &String| only.is_empty() || only.contains(bundle);
    if let Some(name) = only.iter().find(|name| !stored.inventory.objects.values().any(|entry| entry.bundle == **name))
    {
        return Err(Finding::error(format!("the stack {} has no bundle named `{name}` installed", home.name))
            .hint("leave out --only to see its bundles")
            .bad_input());
    }
    let entries = stored.inventory.objects.iter().filter(|(_, entry)| is_chosen(&entry.bundle));
    let wanted = entries.clone().map(|(id, entry)| Wanted {
        projection: survey::projection_of(id, entry.ready.as_ref()),
        ..Wanted::any_version(id)
    });
    survey.complete(cluster, wanted.collect()).await;
    let objects = entries.map(async |(id, entry)| {
        let (health, reason): (Condition, Option<String>) =
            health(cluster, id, entry, survey.get(id), is_rehearsal).await;
        Report {
            id: id.clone(),
            bundle: entry.bundle.clone(),
            health,
            reason,
            drift: drifts(home, id, entry, survey.get(id), &survey.autoscaled),
        }
    });
    let patched = stored
        .inventory
        .patches
        .iter()
        .filter(|record| is_chosen(&record.bundle))
        .map(|record| patch_report(cluster, record));
    let (objects, patched): (Vec<Report>, Vec<Report>) = tokio::join!(join_all(objects), join_all(patched));
    let redactor = Redactor::new(survey.secrets());
    let redact = |report: Report| Report { reason: report.reason.map(|reason| redactor.text(&reason)), ..report };
    Ok(objects.into_iter().chain(patched).map(redact).collect())
}

async fn not_installed(cluster: &Cluster, home: &InventoryRef) -> Failure {
    let others: Vec<InventoryRef> = cluster.inventories_in(&home.namespace).await.unwrap_or_default();
    let hint: String = if others.is_empty() {
        "check --context and --state-namespace".into()
    } else {
        format!("installed here: {}", abridge(others.iter().map(|other| &other.name), 10))
    };
    Failure::new(
        Exit::OutOfDate,
        vec![Finding::error(format!("no stack named {} is installed in {}", home.name, cluster.endpoint())).hint(hint)],
    )
}

/// A hook that was left running. It may delete itself, and no run makes it again.
fn is_unawaited_hook(id: &Id, entry: &Entry) -> bool {
    (id.is_job() || id.is("", "Pod"))
        && entry.state == State::Applied
        && entry.fields.is_empty()
        && !entry.hash.is_empty()
}

/// What has happened to an object since it was installed.
pub fn drifts(home: &InventoryRef, id: &Id, entry: &Entry, found: &Found, autoscaled: &BTreeSet<Id>) -> Vec<String> {
    match found {
        _ if entry.state == State::Kept || (entry.state == State::Finished && entry.fields.is_empty()) => Vec::new(),
        Found::Unknown(_) => Vec::new(),
        Found::Absent if entry.state == State::Finished || is_unawaited_hook(id, entry) => Vec::new(),
        _ if entry.hash.is_empty() => vec!["the last install did not finish with it".into()],
        Found::Absent => vec!["it was deleted".into()],
        Found::Present(live) if step::is_terminating(live) => {
            (entry.state != State::Finished).then(|| "it is being deleted".into()).into_iter().collect()
        }
        Found::Present(live) if live["metadata"]["uid"] != entry.uid => {
            vec![format!("it was deleted and made again; now it is {}", crate::plan::ownership::made_by(live))]
        }
        Found::Present(live) => {
            let exceptions = IgnoredFields::new(id, &entry.ignore, autoscaled);
            drift::find(id, entry, live, &drift::manager(home, entry.shared), &exceptions)
                .iter()
                .map(ToString::to_string)
                .collect()
        }
    }
}

async fn health(
    cluster: &Cluster,
    id: &Id,
    entry: &Entry,
    found: &Found,
    is_rehearsal: bool,
) -> (Condition, Option<String>) {
    let live: &Value = match found {
        _ if entry.state == State::Kept => return (Condition::Kept, None),
        _ if entry.state == State::Finished => return (Condition::Ready, None),
        Found::Absent if is_unawaited_hook(id, entry) => return (Condition::Applied, None),
        Found::Absent => return (Condition::Missing, None),
        Found::Unknown(error) => return (Condition::Unknown, Some(error.message.clone())),
        Found::Present(live) => live,
    };
    let verdict: Verdict = match readiness::awaits(id, entry.ready.as_ref()) {
        Awaits::Unknown if id.is_job() || id.is("", "Pod") => match readiness::judge(id, live, None) {
            Verdict::Waiting(_) => return (Condition::Applied, None),
            ended => ended,
        },
        Awaits::Unknown => return (Condition::Applied, None),
        Awaits::Operator if is_rehearsal => return (Condition::Applied, None),
        _ if id.is_crd() => crd_verdict(cluster, id).await,
        _ if id.is("operators.coreos.com", "Subscription") && entry.ready.is_none() => {
            olm::judge(cluster, id, live).await.unwrap_or_else(|error| Verdict::Waiting(error.message))
        }
        _ => readiness::judge(id, live, entry.ready.as_ref()),
    };
    let (Verdict::Waiting(reason) | Verdict::Failed(reason)) = verdict else { return (Condition::Ready, None) };
    if Pod::of_value(id, live).is_some() {
        let examination: diagnose::Examination = diagnose::examine(cluster, id, live).await;
        if let Health::Troubled(trouble) = &examination.health {
            return (Condition::NotReady, Some(format!("{reason}; {}", examination.headline(trouble))));
        }
    }
    (Condition::NotReady, Some(reason))
}

/// A CRD that discovery lists is established, which saves reading it.
async fn crd_verdict(cluster: &Cluster, id: &Id) -> Verdict {
    let apis = cluster.apis();
    let (plural, group): (&str, &str) = id.name.split_once('.').unwrap_or_default();
    match apis.preferred(&id.group_kind()) {
        Some(crds) if !apis.all().any(|resource| resource.plural == plural && resource.api.group == group) => {
            readiness::judge(
                id,
                &cluster.get(crds, "", &id.name, Projection::Status).await.ok().flatten().unwrap_or_default(),
                None,
            )
        }
        _ => Verdict::Ready,
    }
}

async fn patch_report(cluster: &Cluster, record: &PatchRecord) -> Report {
    let id: &Id = &record.object;
    let found: Found = match cluster.apis().preferred(&id.group_kind()) {
        Some(resource) => Found::of(cluster.get(resource, &id.namespace, &id.name, Projection::Full).await),
        None => Found::Absent,
    };
    let (health, reason): (Condition, Option<String>) = match &found {
        Found::Absent => (Condition::Missing, Some("the target of a live patch".into())),
        Found::Unknown(error) => (Condition::Unknown, Some(error.message.clone())),
        Found::Present(_) => (Condition::Applied, None),
    };
    Report {
        id: id.clone(),
        bundle: record.bundle.clone(),
        health,
        reason,
        drift: found.live().and_then(|live| undone(record, live)).into_iter().collect(),
    }
}

/// Says so if a live patch no longer holds. The patch of a Secret is not on record, so its field manager has to tell.
pub fn undone(record: &PatchRecord, live: &Value) -> Option<String> {
    let is_managed = || fields::entries(live).iter().any(|entry| entry["manager"].text() == patches::PATCH_MANAGER);
    let holds: bool =
        record.patch.as_ref().map_or_else(is_managed, |patch| patches::holds(&record.object, patch, live));
    let by: String =
        drift::last_writer(live, patches::PATCH_MANAGER).map_or_else(String::new, |writer| format!(" by {writer}"));
    (!holds).then(|| format!("its live patch was undone{by}"))
}
