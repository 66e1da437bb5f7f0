//! What `plan` and `diff` show, and its JSON form. Everything in it is safe to print.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::check;
use crate::diagnostic::{Finding, count};
use crate::diff::{self, Change, Pair};
use crate::manifest::Id;
use crate::plan::{Action, Item, Plan, Validation};
use crate::redact::Redactor;
use crate::stack::Stack;
use crate::workflow::diff::Versions;

const ACTIONS: [Action; 7] =
    [Action::Create, Action::Update, Action::Replace, Action::Patch, Action::Delete, Action::Keep, Action::Unchanged];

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
    /// The hunks of a unified diff.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
}

pub fn word(action: Action) -> &'static str {
    match action {
        Action::Create => "create",
        Action::Update => "update",
        Action::Replace => "replace",
        Action::Patch => "patch",
        Action::Delete => "delete",
        Action::Keep => "keep",
        Action::Unchanged => "unchanged",
    }
}

pub fn checked(validation: Validation) -> &'static str {
    match validation {
        Validation::Server => "checked by the server",
        Validation::Schema => "checked locally",
        Validation::Unchecked => "not checked",
    }
}

impl Preview {
    pub fn of_plan(plan: &Plan, with_diffs: bool) -> Self {
        let row = |item: Item<'_>| Row {
            id: item.id.clone(),
            bundle: item.bundle.into(),
            stage: item.stage,
            action: item.action,
            validation: item.validation,
            notes: item.notes.iter().map(|note| plan.redactor.text(note)).collect(),
            diff: (with_diffs.then(|| item.change()).flatten())
                .map_or_else(String::new, |change| change.unified(&plan.secrets_in(item.id))),
        };
        Self::new(&plan.stack, plan.items().into_iter().map(row).collect(), plan.warnings.clone())
    }

    /// From one rendering of a stack to another. With `only`, other bundles show no removals.
    pub fn between(Versions { ref old, ref new, graph, unknown, doubts }: Versions, only: &[String]) -> Self {
        let is_shown = |row: &Row| {
            !unknown.contains(&row.bundle) && (only.is_empty() || only.contains(&row.bundle) || row.stage.is_some())
        };
        let secrets = Redactor::new(new.settings.secrets.iter().cloned());
        let row = |pair: Pair<'_>| {
            let (stack, object) = pair.new.map(|object| (new, object)).or(pair.old.map(|object| (old, object)))?;
            let change = pair.change();
            let (action, risks) = match &change {
                None => (Action::Unchanged, Vec::new()),
                Some(Change { before: None, .. }) => (Action::Create, Vec::new()),
                Some(Change { after: None, .. }) => (Action::Delete, Vec::new()),
                Some(Change { before: Some(before), after: Some(after) }) => {
                    (Action::Update, if object.id.is_crd() { check::crd_risks(before, after) } else { Vec::new() })
                }
            };
            Some(Row {
                id: object.id.clone(),
                bundle: stack.bundles[object.bundle].name.clone(),
                stage: new.objects.find(&object.id).map(|index| graph.stage(index)),
                action,
                validation: None,
                notes: risks.iter().map(ToString::to_string).collect(),
                diff: change.map_or_else(String::new, |change| change.unified(&secrets)),
            })
        };
        let preview =
            Self::new(new, diff::pairs(old, new).into_iter().filter_map(row).filter(is_shown).collect(), doubts);
        Self { result: if preview.findings.is_empty() { preview.result } else { Outcome::OutOfDate }, ..preview }
    }

    fn new(stack: &Stack, mut objects: Vec<Row>, findings: Vec<Finding>) -> Self {
        objects.sort_by_cached_key(|row| (row.stage.is_none(), row.stage.map(|stage| (stage, row.bundle.clone()))));
        let tally = |action: Action| (action, objects.iter().filter(|row| row.action == action).count());
        let changes = objects.iter().any(|row| row.action.is_change());
        Self {
            result: if changes { Outcome::OutOfDate } else { Outcome::UpToDate },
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
            _ => format!("{number} to {}", word(*action)),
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
