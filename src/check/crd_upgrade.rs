//! A changed CRD must be one that the server takes, and must not strand what live objects hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::crd_risks::{FieldChange, Path, Risk, crd_risks};
use super::live::{Live, Question};
use super::schema::{Fault, Validator};
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::manifest::crd::Crd;
use crate::manifest::{Gvk, Id, Json, Object};
use crate::snapshot::Observed;
use crate::stack::Stack;

const MOST_RISKS_SHOWN: usize = 8;

/// The CRDs that the run writes and whose kind the cluster has.
fn upgrades<'a>(stack: &'a Stack, live: &'a Live<'a>) -> impl Iterator<Item = &'a Object> {
    let is_upgrade = |crd: Crd<'_>| !live.snapshot.apis.versions(&crd.group_kind()).is_empty();
    let crds = stack.objects.crds().filter(move |(index, crd)| live.writes.contains(index) && is_upgrade(*crd));
    crds.map(|(index, _)| &stack.objects[index])
}

fn risks(live: &Live, crd: &Object) -> Vec<Risk> {
    let Observed::Present(old) = live.object(&crd.id) else { return Vec::new() };
    crd_risks(old, &crd.full())
}

fn api_of(crd: &Object, version: &str) -> Gvk {
    Crd(crd.value()).resource(version).api
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    let mut questions = Vec::new();
    for crd in upgrades(stack, live) {
        questions.push(Question::Object(crd.id.clone()));
        for risk in risks(live, crd) {
            if let Risk::Field { version, .. } = risk {
                questions.push(Question::All(api_of(crd, &version)));
            }
        }
    }
    questions
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let Some(live) = live else { return Vec::new() };
    upgrades(stack, live).flat_map(|crd| findings(stack, live, crd)).collect()
}

fn findings(stack: &Stack, live: &Live, crd: &Object) -> Vec<Finding> {
    let name = &crd.id.name;
    if matches!(live.object(&crd.id), Observed::Unknown(_)) {
        let message = format!("CRD {name} cannot be read, so the new one may drop fields that live objects use");
        let hint = "run again once it can be read; to take the risk, pass --allow crd-field-in-use";
        return vec![crd.blame(Finding::blocked(Check::CrdFieldInUse, message)).hint(hint)];
    }
    let mut findings = Vec::new();
    let (mut in_use, mut doubtful) = (Vec::new(), Vec::new());
    let mut tightened = BTreeSet::new();
    let risks = risks(live, crd);
    for risk in &risks {
        let blocked =
            |check: Check, at: &str| Finding::blocked(check, format!("CRD {name}: {risk}")).at(crd.place_of(at));
        match risk {
            Risk::ScopeChanged { .. } => findings.push(blocked(Check::CrdScope, "/spec/scope").hint(
                "a scope cannot change in place: save the objects, delete the CRD, install, and create them again",
            )),
            Risk::Downgrade { .. } => findings.push(blocked(Check::CrdDowngrade, "/metadata").hint(
                "leave this CRD to whoever installed the newer one; to go back on purpose, pass --allow crd-downgrade",
            )),
            Risk::StoredVersionRemoved(version) => {
                findings.push(blocked(Check::CrdStoredVersion, "/spec/versions").hint(migration(live, crd, version)));
            }
            Risk::VersionUnserved(_) => doubtful.push(risk.to_string()),
            Risk::Field { version, change: FieldChange::Tightened(_), .. } => {
                tightened.insert(version);
                doubtful.push(risk.to_string());
            }
            Risk::Field { version, path, change } => match users(stack, live, crd, version, path, change) {
                Some(users) if users.is_empty() => {}
                // The operator writes the status anew.
                _ if path.is_status() => doubtful.push(risk.to_string()),
                None => in_use.push(format!("{risk}; the live objects could not be read, and may set it")),
                Some(users) => in_use.push(format!("{risk}, and is set in {}", abridge(users, 3))),
            },
        }
    }
    if !in_use.is_empty() {
        let finding =
            Finding::blocked(Check::CrdFieldInUse, format!("CRD {name} drops or retypes fields that live objects use"));
        let hint = "move those objects off the fields first; to lose the values, pass --allow crd-field-in-use";
        findings.push(Finding { notes: shortened(in_use), ..finding.at(crd.place.clone()).hint(hint) });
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

fn shortened(mut notes: Vec<String>) -> Vec<String> {
    if notes.len() > MOST_RISKS_SHOWN {
        let more = notes.split_off(MOST_RISKS_SHOWN).len();
        notes.push(format!("and {}", count(more, "more change")));
    }
    notes
}

fn migration(live: &Live, crd: &Object, removed: &str) -> String {
    let name = &crd.id.name;
    let storage = match live.object(&crd.id) {
        Observed::Present(old) => {
            Crd(old).versions().iter().find(|one| one["storage"] == true).map_or("", |one| one["name"].text())
        }
        _ => "",
    };
    if storage == removed {
        return format!("first install a release that still lists {removed} and stores a newer version; then migrate");
    }
    format!(
        "migrate first: rewrite every object, then trim the list\n\
         kubectl get {name} -A -o json | kubectl replace -f -\n\
         kubectl patch crd {name} --subresource=status --type=merge -p '{{\"status\":{{\"storedVersions\":[\"{storage}\"]}}}}'"
    )
}

/// The live objects that hold a value which the change would strand. None if they could not be read.
fn users(
    stack: &Stack,
    live: &Live,
    crd: &Object,
    version: &str,
    path: &Path,
    change: &FieldChange,
) -> Option<Vec<Id>> {
    let kind = Crd(crd.value()).group_kind();
    let is_stranded = |value: &&Value| match change {
        FieldChange::Removed(default) => *value != default,
        FieldChange::Retyped { to, .. } if to == "number" => !value.is_number(),
        FieldChange::Retyped { to, .. } => !to.contains(super::schema::type_of(value)),
        FieldChange::Tightened(_) => false,
    };
    let uses = |object: &&Value| path.values(object).iter().any(is_stranded);
    // The run rewrites the stack's own objects, and the schema check judges what it writes.
    let is_rewritten = |id: &Id| stack.objects.find(id).is_some_and(|index| live.writes.contains(&index));
    let users =
        live.all(&api_of(crd, version))?.iter().map(Arc::as_ref).filter(uses).map(|object| Id::of(&kind, object));
    Some(users.filter(|id| !is_rewritten(id)).collect())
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
