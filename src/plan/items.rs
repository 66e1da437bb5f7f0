//! A plan as a flat list, for reports.

use std::borrow::Cow;

use super::Plan;
use super::removal::Removals;
use super::step::{Action, Validation};
use crate::diff::Change;
use crate::manifest::{Id, Index, Json};

pub struct Item<'a> {
    pub id: &'a Id,
    pub bundle: &'a str,
    /// None for a live patch or a removal, which are outside the graph.
    pub stage: Option<usize>,
    pub action: Action,
    /// None where nothing is sent.
    pub validation: Option<Validation>,
    pub notes: &'a [String],
    /// An update that destroys something.
    pub is_lossy: bool,
    content: Content<'a>,
}

enum Content<'a> {
    Compared(Option<&'a Change>),
    New(&'a Plan, Index),
    Gone(&'a serde_json::Value),
}

impl<'a> Item<'a> {
    /// None if nothing changes, or if the live object could not be read. Of a deleted object it may hold only metadata.
    pub fn change(&self) -> Option<Cow<'a, Change>> {
        match self.content {
            Content::Compared(change) => change.map(Cow::Borrowed),
            Content::New(plan, index) => {
                let object: &crate::manifest::Object = &plan.stack.objects[index];
                let after: serde_json::Value = object.with_schemas(plan.steps[index].desired(object, None));
                Some(Cow::Owned(Change { before: None, after: Some(after) }))
            }
            Content::Gone(live) => {
                (self.action == Action::Delete).then(|| Cow::Owned(Change { before: Some(live.clone()), after: None }))
            }
        }
    }
}

impl Plan {
    /// The stack's objects by stage, then the live patches, then the removals in the order in which they go.
    pub fn items(&self) -> Vec<Item<'_>> {
        let objects = self.graph.order().into_iter().map(|index| {
            let step: &super::Step = &self.steps[index];
            Item {
                id: &self.stack.objects[index].id,
                bundle: &self.stack.bundle_of(index).name,
                stage: Some(self.graph.stage(index)),
                action: step.action,
                validation: step.action.is_change().then_some(step.validation),
                notes: &step.notes,
                is_lossy: step.is_lossy,
                content: if step.action == Action::Create {
                    Content::New(self, index)
                } else {
                    Content::Compared(step.change.as_ref())
                },
            }
        });
        let patches = self.patches.iter().map(|step| Item {
            id: &step.id,
            bundle: &self.stack.bundles[step.bundle].name,
            stage: None,
            action: step.action,
            validation: step.action.is_change().then_some(step.validation),
            notes: &step.notes,
            is_lossy: false,
            content: Content::Compared(step.change.as_ref()),
        });
        objects.chain(patches).chain(self.removals.items()).collect()
    }

    pub fn changes_anything(&self) -> bool {
        self.items().iter().any(|item| item.action.is_change())
    }
}

impl Removals {
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.list.iter().map(|removal| Item {
            id: &removal.object.id,
            bundle: &removal.bundle,
            stage: None,
            action: removal.action,
            validation: None,
            notes: &removal.notes,
            is_lossy: false,
            content: Content::Gone(&removal.object.live),
        })
    }
}
