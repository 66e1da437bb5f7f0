//! A plan as a flat list, for reports and for consent.

use serde_json::Value;

use super::action::{Action, Validation};
use super::on_demand::{POST_DELETE, PRE_DELETE};
use super::patches::PatchStep;
use super::payload::Payload;
use super::planned::Plan;
use super::reason::Reason;
use super::removal::Removals;
use super::step::Operation;
use crate::diff::{self, Change};
use crate::inventory::Inventory;
use crate::manifest::{Id, Object, hook};
use crate::readiness::{self, Verdict};

pub struct Item<'a> {
    pub id: &'a Id,
    pub bundle: &'a str,
    /// None for a live patch or a removal, which are outside the graph.
    pub stage: Option<usize>,
    pub action: Action,
    /// None where nothing is sent.
    pub validation: Option<Validation>,
    pub notes: Vec<String>,
    /// An update that destroys something, or a delete hook, which may.
    pub is_lossy: bool,
    /// A webhook that an unfinished run left with no backend. Nothing is lost with it.
    is_stranded: bool,
    /// False if it is deleted with its pods, and made again.
    keeps_pods: bool,
    before: Option<&'a Value>,
    after: After<'a>,
}

enum After<'a> {
    /// Nothing changes, or the live object could not be read.
    Unknown,
    Changed(&'a Value),
    /// Built only when it is shown, since a CRD is large.
    New(&'a Object, &'a Payload),
    Gone,
}

/// The sentence that names the workloads that restart. None if nothing that exists is changed.
pub fn restarts<'a>(items: impl Iterator<Item = (&'a Id, Action, bool)> + Clone) -> Option<String> {
    let ids = Vec::from_iter(items.clone().filter(|(.., restarts)| *restarts).map(|(id, ..)| id.to_string()));
    let mut actions = items.map(|(_, action, _)| action);
    actions.any(|action| matches!(action, Action::Update | Action::Replace | Action::Patch)).then(|| match ids.len() {
        0 => "No workload restarts.".into(),
        _ => format!("Restarts: {}.", ids.join(", ")),
    })
}

impl<'a> Item<'a> {
    fn new(id: &'a Id, bundle: &'a str, action: Action) -> Self {
        Self {
            id,
            bundle,
            stage: None,
            action,
            validation: None,
            notes: Vec::new(),
            is_lossy: false,
            is_stranded: false,
            keeps_pods: true,
            before: None,
            after: After::Unknown,
        }
    }

    /// Whether its pods are made again.
    pub fn restarts(&self) -> bool {
        match (self.before, &self.after) {
            (Some(before), After::Changed(after)) => diff::restarts(self.id, before, after, self.keeps_pods),
            _ => false,
        }
    }

    /// Of a deleted object it may hold only metadata.
    pub fn change(&self) -> Option<Change> {
        let (before, after) = match self.after {
            After::Unknown => return None,
            After::Changed(after) => (self.before, Some(after.clone())),
            After::New(object, payload) => (None, Some(object.with_schemas(payload.desired(object, None)))),
            After::Gone => (self.before, None),
        };
        Some(Change { before: before.cloned(), after })
    }

    /// For a trace.
    pub fn decision(&self) -> String {
        let notes = String::from_iter(self.notes.iter().map(|note| format!("; {note}")));
        format!("decided: {} {}{notes}", self.action, self.id)
    }

    /// Whether an install asks before it does this. Nothing is lost with a Job that has ended.
    pub fn needs_consent(&self) -> bool {
        let has_ended = |live: &Value| {
            (self.id.is_job() || (self.id.is("", "Pod") && hook::is_hook_value(live)))
                && live["spec"]["suspend"] != true
                && !matches!(readiness::judge(self.id, live, None), Verdict::Waiting(_))
        };
        self.is_lossy
            || (!self.is_stranded
                && matches!(self.action, Action::Delete | Action::Replace)
                && !self.before.is_some_and(has_ended))
    }
}

impl Plan {
    /// The stack's objects by stage, then the live patches, then the removals in the order in which they go.
    pub fn items(&self) -> Vec<Item<'_>> {
        let objects = self.graph.order().into_iter().map(|index| {
            let (object, step) = (&self.stack.objects[index], &self.steps[index]);
            Item {
                id: &object.id,
                bundle: &self.stack.bundle_of(index).name,
                stage: Some(self.graph.stage(index)),
                action: step.action(),
                validation: step.action().is_change().then_some(step.validation),
                notes: step.reasons.iter().map(Reason::to_string).collect(),
                is_lossy: step.reasons.iter().any(Reason::is_loss),
                is_stranded: step.is_stranded(),
                keeps_pods: step.action() != Action::Replace || step.reasons.contains(&Reason::KeepsPods),
                before: step.found.live(),
                after: match step.operation {
                    Operation::Create => After::New(object, &step.payload),
                    _ => step.after().map_or(After::Unknown, After::Changed),
                },
            }
        });
        let withdrawn =
            self.removals.withdrawals(&self.stored.inventory).filter(|item| self.stack.objects.find(item.id).is_none());
        objects
            .chain(self.patches.iter().map(PatchStep::item))
            .chain(withdrawn)
            .chain(self.removals.hook_items())
            .chain(self.removals.disowned_items())
            .chain(self.removals.items())
            .collect()
    }
}

impl PatchStep {
    pub fn item(&self) -> Item<'_> {
        Item {
            validation: self.action.is_change().then_some(self.validation),
            notes: self.reasons.iter().map(Reason::to_string).collect(),
            is_lossy: self.reasons.iter().any(Reason::is_loss),
            before: self.change.as_ref().map(|[before, _]| &**before),
            after: self.change.as_ref().map_or(After::Unknown, |[_, after]| After::Changed(after)),
            ..Item::new(&self.id, &self.bundle, self.action)
        }
    }
}

impl Removals {
    pub fn withdrawals<'a>(&'a self, inventory: &'a Inventory) -> impl Iterator<Item = Item<'a>> {
        self.stranded.iter().map(|webhook| Item {
            notes: vec![Reason::Stranded.to_string()],
            is_stranded: true,
            before: Some(&webhook.live),
            after: After::Gone,
            ..Item::new(
                &webhook.id,
                inventory.objects.get(&webhook.id).map_or("", |entry| &entry.bundle),
                Action::Delete,
            )
        })
    }

    /// The delete hooks that are to run.
    pub fn hook_items(&self) -> impl Iterator<Item = Item<'_>> {
        let events = [PRE_DELETE, POST_DELETE].into_iter();
        events.flat_map(|event| self.hooks.iter().map(move |hooks| (event, hooks))).flat_map(|(event, hooks)| {
            hooks.on(event).map(move |hook| Item {
                notes: vec![format!("it is a {event} hook")],
                is_lossy: true,
                ..Item::new(&hook.object.id, &hooks.bundle, Action::Create)
            })
        })
    }

    pub fn disowned_items(&self) -> impl Iterator<Item = Item<'_>> {
        self.disowned.iter().map(|one| Item {
            notes: Vec::from_iter(one.note()),
            ..Item::new(&one.object.id, &one.bundle, Action::Orphan)
        })
    }

    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.list.iter().map(|removal| Item {
            notes: removal.notes(),
            before: Some(&removal.object.live),
            after: if removal.action() == Action::Delete { After::Gone } else { After::Unknown },
            ..Item::new(&removal.object.id, &removal.bundle, removal.action())
        })
    }
}
