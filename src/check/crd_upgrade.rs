//! A changed CRD must be one that the server takes, and must not strand what live objects hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::crd_fields::{self, crd_losses, shortened};
use super::crd_risks::downgrade;
use super::crd_risks::{FieldChange, Risk, crd_risks};
use super::live::{Live, Question};
use super::schema::{Fault, Validator};
use super::verdict::is_waived;
use crate::diagnostic::{Check, Finding, abridge};
use crate::manifest::crd::Crd;
use crate::manifest::{Gvk, Id, Json, Migration, Object};
use crate::snapshot::{self, Asking, Observed};
use crate::stack::Stack;

/// The CRDs that the run writes and whose kind the cluster has, each as it is now and as it will be.
fn upgrades<'a>(stack: &'a Stack, live: &'a Live<'a>) -> impl Iterator<Item = (&'a Value, &'a Object)> {
    let is_upgrade = |crd: Crd<'_>| !live.snapshot.apis.versions(&crd.group_kind()).is_empty();
    let crds = stack.objects.crds().filter(move |(index, crd)| live.writes.contains(index) && is_upgrade(*crd));
    crds.filter_map(|(index, _)| match live.object(&stack.objects[index].id) {
        Observed::Present(old) => Some((old, &stack.objects[index])),
        Observed::Absent | Observed::Unknown(_) => None,
    })
}

/// It also brings the old CRDs, and reports those that cannot be read.
pub fn losses(stack: &Stack, live: &Live) -> Asking<Vec<Finding>> {
    let written = stack.objects.crds().filter(|(index, _)| live.writes.contains(index));
    Ok(snapshot::all(written.map(|(index, _)| crd_losses(live.snapshot, stack, index, &live.writes)))?.concat())
}

fn api_of(crd: &Object, version: &str) -> Gvk {
    Crd(crd.value()).resource(version).api
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    let mut questions = Vec::new();
    for (old, crd) in upgrades(stack, live) {
        for risk in crd_risks(old, &crd.full()) {
            if let Risk::Field { version, change: FieldChange::Tightened(_), .. } = risk {
                questions.push(Question::All(api_of(crd, &version)));
            }
        }
    }
    questions
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let Some(live) = live else { return Vec::new() };
    let unasked = |_| vec![Finding::blocked(Check::CrdFieldInUse, "the CRDs of the cluster have not been read")];
    let others = upgrades(stack, live).flat_map(|(old, crd)| findings(stack, live, old, crd));
    let all = others.chain(losses(stack, live).unwrap_or_else(unasked));
    // Whatever else an older CRD breaks has the same cause.
    let downgrades = downgrades(stack, live);
    let older = Vec::from_iter(downgrades.values().flatten().map(|crd| crd.id.to_string()));
    let own = all.filter(|finding| finding.object.as_ref().is_none_or(|id| !older.contains(id)));
    let downgrade = |((bundle, risk), crds): (&(usize, String), &Vec<&Object>)| {
        let names = abridge(crds.iter().map(|crd| &crd.id.name), 3);
        let message = format!(
            "{} {names} of bundle {}: {risk}",
            if crds.len() > 1 { "CRDs" } else { "CRD" },
            stack.bundles[*bundle].name
        );
        let hint = "leave the newer CRDs in place; to go back on purpose, pass --allow crd-downgrade";
        Finding::blocked(Check::CrdDowngrade, message).at(crds[0].place_of("/metadata")).about(&crds[0].id).hint(hint)
    };
    own.chain(downgrades.iter().map(downgrade)).collect()
}

/// The CRDs that go back, and are not waived, by their bundle and the releases.
fn downgrades<'a>(stack: &'a Stack, live: &'a Live<'a>) -> BTreeMap<(usize, String), Vec<&'a Object>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (old, crd) in upgrades(stack, live).filter(|(_, crd)| !is_waived(stack, Check::CrdDowngrade, &crd.id)) {
        if let Some(risk) = downgrade(old, crd.value()) {
            found.entry((crd.bundle, risk.to_string())).or_default().push(crd);
        }
    }
    found
}

fn findings(stack: &Stack, live: &Live, old: &Value, crd: &Object) -> Vec<Finding> {
    let (name, new) = (&crd.id.name, crd.full());
    let stranded = crd_fields::stranded(live.snapshot, old, &new, &crd_fields::written(stack, crd, &live.writes));
    let (mut findings, mut doubtful) = (Vec::new(), stranded.unwrap_or_default().in_status);
    let mut tightened = BTreeSet::new();
    let risks = crd_risks(old, &new);
    for risk in &risks {
        let blocked =
            |check: Check, at: &str| Finding::blocked(check, format!("CRD {name}: {risk}")).at(crd.place_of(at));
        match risk {
            Risk::ScopeChanged { .. } => findings.push(blocked(Check::CrdScope, "/spec/scope").hint(
                "a scope cannot change in place: save the objects, delete the CRD, install, and create them again",
            )),
            Risk::StoredVersionRemoved(version) if Migration::between(old, &new).is_none() => {
                let wanted = Crd(&new).storage().map_or("", |version| version["name"].text());
                let hint = format!(
                    "first install the release in between that serves both {version} and {wanted}; from the lock that is \
                     installed, `lockstep lock update` takes it"
                );
                let note = "no version is served by both the old CRD and the new, so its objects cannot be migrated";
                findings.push(blocked(Check::CrdStoredVersion, "/spec/versions").note(note).hint(hint));
            }
            Risk::VersionUnserved(_) => doubtful.push(risk.to_string()),
            Risk::Field { version, change: FieldChange::Tightened(_), .. } => {
                tightened.insert(version);
                doubtful.push(risk.to_string());
            }
            Risk::Field { .. } | Risk::Downgrade { .. } | Risk::StoredVersionRemoved(_) => {}
        }
    }
    if !doubtful.is_empty() {
        let finding = Finding::warning(Check::CrdTightened, format!("CRD {name} accepts less than before"));
        let mut notes = shortened(doubtful);
        notes.extend(tightened.into_iter().filter_map(|version| misfits(live, crd, version)));
        let hint = "stored objects stay, but a later write to one that does not fit may be refused";
        findings.push(Finding { notes, ..finding.at(crd.place.clone()).hint(hint) });
    }
    findings.into_iter().map(|finding| finding.about(&crd.id)).collect()
}

fn misfits(live: &Live, crd: &Object, version: &str) -> Option<String> {
    let schema = crd.schema(Crd(crd.value()).position(version)?)?;
    let definitions = Map::new();
    let mut validator = Validator::new(&definitions);
    let misfit = |object: &Value| {
        let problems = validator.custom(Some(&schema), &Value::Null, object);
        let problem = problems.iter().find(|problem| matches!(problem.fault, Fault::Missing | Fault::Invalid))?;
        Some(format!("{} ({})", Id::of(&Crd(crd.value()).group_kind(), object), problem.message))
    };
    let misfits: Vec<String> = live.all(&api_of(crd, version))?.iter().map(Arc::as_ref).filter_map(misfit).collect();
    (!misfits.is_empty()).then(|| format!("live objects that no longer fit: {}", abridge(misfits, 3)))
}
