//! What `plan` and `diff` show, and its JSON form.

use std::collections::BTreeMap;

use serde::Serialize;

use super::sink;
use crate::check;
use crate::diagnostic::{Finding, count};
use crate::diff::{self, Change, Masked, Pair, Review, SecretFields};
use crate::manifest::{Id, Object};
use crate::plan::{self, Action, Item, Plan, Validation};
use crate::redact::HIDDEN;
use crate::stack::Stack;
use crate::workflow::diff::Versions;

const ACTIONS: [Action; 8] = [
    Action::Create,
    Action::Update,
    Action::Replace,
    Action::Patch,
    Action::Delete,
    Action::Orphan,
    Action::Keep,
    Action::Unchanged,
];

const UNKNOWN_FIELDS: &str = "values that leave are hidden, until an install has recorded which fields are secret";

#[derive(Serialize)]
pub struct Preview {
    pub result: Outcome,
    pub name: Option<String>,
    /// The number of objects for every action, zeros included.
    pub counts: BTreeMap<Action, usize>,
    /// By stage and bundle; then live patches; then removals, in the order in which they go.
    pub objects: Vec<Row>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    UpToDate,
    OutOfDate,
}

#[derive(Serialize)]
pub struct Row {
    pub id: Id,
    pub bundle: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<usize>,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<Validation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Whether its pods are made again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    /// The hunks of a unified diff.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    #[serde(skip)]
    pub review: Review,
    /// Only a version in a label, or a checksum, has another value.
    #[serde(skip)]
    pub is_bump: bool,
}

pub fn checked(validation: Validation) -> &'static str {
    match validation {
        Validation::Server => "checked by the server",
        Validation::Schema => "checked locally",
        Validation::Unchecked => "not checked",
    }
}

/// What could harm the objects of a CRD.
fn risks(id: &Id, change: Option<&Change>) -> Vec<String> {
    let sides = change.filter(|_| id.is_crd()).and_then(|change| change.before.as_ref().zip(change.after.as_ref()));
    sides.iter().flat_map(|(before, after)| check::crd_risks(before, after)).map(|risk| risk.to_string()).collect()
}

fn masked(change: Option<&Change>, fields: &SecretFields) -> Option<Masked> {
    change.map(|change| sink::with_redactor(|redactor| change.masked(redactor, fields)))
}

/// The `risks` lead its fields.
fn review(id: &Id, masked: Option<&Masked>, risks: &[String]) -> Review {
    let mut review = masked.map(|masked| masked.review(id)).unwrap_or_default();
    review.fields.retain(|line| !risks.iter().any(|risk| line.contains(risk)));
    review.fields.splice(..0, risks.iter().cloned());
    review
}

fn secret_fields(plan: &Plan, id: &Id) -> SecretFields {
    let object = plan.stack.objects.get(id);
    let after = Vec::from_iter(object.into_iter().flat_map(Object::private_fields).cloned());
    let before = match plan.stored.inventory.objects.get(id) {
        // Only a chart makes such fields, and a bundle that has left may have been one.
        Some(entry) if entry.secret_fields.is_none() => {
            let bundle = plan.stack.bundle_named(&entry.bundle).map(|position| &plan.stack.bundles[position]);
            bundle.filter(|bundle| !bundle.is_chart).map(|_| Vec::new())
        }
        Some(entry) => entry.secret_fields.clone(),
        // What is adopted most likely came from the same chart.
        None => Some(after.clone()),
    };
    SecretFields { before, after }
}

impl Preview {
    pub fn of_plan(plan: &Plan, with_diffs: bool) -> Self {
        let row = |item: Item<'_>| {
            // A new CRD is large, and has nothing to review.
            let is_needed = with_diffs || !(item.id.is_crd() && item.action == Action::Create);
            let (change, fields) = (is_needed.then(|| item.change()).flatten(), secret_fields(plan, item.id));
            let masked = masked(change.as_ref(), &fields);
            let review = review(item.id, masked.as_ref(), &risks(item.id, change.as_ref()));
            let diff = masked.filter(|_| with_diffs).map(|masked| masked.unified()).unwrap_or_default();
            let caveat = (fields.before.is_none() && diff.contains(HIDDEN)).then(|| UNKNOWN_FIELDS.into());
            Row {
                id: item.id.clone(),
                bundle: item.bundle.into(),
                stage: item.stage,
                action: item.action,
                validation: item.validation,
                restarts: item.restarts(),
                notes: item.notes.into_iter().chain(caveat).collect(),
                diff,
                review,
                is_bump: change.is_some_and(|change| change.is_bump()),
            }
        };
        Self::new(&plan.stack, plan.items().into_iter().map(row).collect(), plan.warnings.clone(), plan.is_complete)
    }

    /// From one rendering of a stack to another. With `only`, other bundles show no removals.
    pub fn between(Versions { ref old, ref new, graph, unknown, doubts }: Versions, only: &[String]) -> Self {
        let is_shown = |row: &Row| {
            !unknown.contains(&row.bundle) && (only.is_empty() || only.contains(&row.bundle) || row.stage.is_some())
        };
        let row = |pair: Pair<'_>| {
            let (stack, object) = pair.new.map(|object| (new, object)).or(pair.old.map(|object| (old, object)))?;
            let change = pair.change();
            let action = match &change {
                None => Action::Unchanged,
                Some(Change { before: None, .. }) => Action::Create,
                Some(Change { after: None, .. }) => Action::Delete,
                Some(_) => Action::Update,
            };
            let (risks, masked) = (risks(&object.id, change.as_ref()), masked(change.as_ref(), &SecretFields::none()));
            Some(Row {
                id: object.id.clone(),
                bundle: stack.bundles[object.bundle].name.clone(),
                stage: new.objects.find(&object.id).map(|index| graph.stage(index)),
                action,
                validation: None,
                restarts: matches!(&change, Some(Change { before: Some(old), after: Some(new) }) if diff::restarts(&object.id, old, new, true)),
                review: review(&object.id, masked.as_ref(), &risks),
                notes: risks,
                diff: masked.map(|masked| masked.unified()).unwrap_or_default(),
                is_bump: change.is_some_and(|change| change.is_bump()),
            })
        };
        let (rows, is_complete) =
            (diff::pairs(old, new).into_iter().filter_map(row).filter(is_shown), doubts.is_empty());
        Self::new(new, rows.collect(), doubts, is_complete)
    }

    /// What could not be compared is not up to date, even if the warning about it is waived.
    fn new(stack: &Stack, mut objects: Vec<Row>, mut findings: Vec<Finding>, is_complete: bool) -> Self {
        findings.retain(|finding| !sink::is_waived(finding));
        objects.sort_by_cached_key(|row| (row.stage.is_none(), row.stage.map(|stage| (stage, row.bundle.clone()))));
        let tally = |action: Action| (action, objects.iter().filter(|row| row.action == action).count());
        let changes = objects.iter().any(|row| row.action.is_change());
        Self {
            result: if changes || !is_complete { Outcome::OutOfDate } else { Outcome::UpToDate },
            name: stack.settings.name.clone(),
            counts: ACTIONS.into_iter().map(tally).collect(),
            objects,
            findings,
        }
    }

    /// `2 to create, 1 to update, 40 unchanged.`
    pub fn summary(&self) -> String {
        let part = |(action, number): (&Action, &usize)| match action {
            Action::Unchanged => format!("{number} unchanged"),
            Action::Keep => format!("{number} kept"),
            _ => format!("{number} to {action}"),
        };
        let parts: Vec<String> = self.counts.iter().filter(|(_, number)| **number > 0).map(part).collect();
        match self.result {
            Outcome::OutOfDate if !self.objects.iter().any(|row| row.action.is_change()) => {
                "Not all could be compared.".into()
            }
            Outcome::OutOfDate => format!("{}.", parts.join(", ")),
            Outcome::UpToDate => {
                format!("No changes: {} up to date.", count(self.counts[&Action::Unchanged], "object"))
            }
        }
    }

    pub fn restarts(&self) -> Option<String> {
        plan::restarts(self.objects.iter().map(|row| (&row.id, row.action, row.restarts)))
    }

    /// How the new and changed objects were checked. None if there are none.
    pub fn validation(&self) -> Option<String> {
        let part = |validation: Validation| {
            let number = self.objects.iter().filter(|row| row.validation == Some(validation)).count();
            (number > 0).then(|| format!("{number} {}", checked(validation)))
        };
        let parts: Vec<String> =
            [Validation::Server, Validation::Schema, Validation::Unchecked].into_iter().filter_map(part).collect();
        (!parts.is_empty()).then(|| format!("{}.", parts.join(", ")))
    }
}
