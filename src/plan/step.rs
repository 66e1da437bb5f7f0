//! What a run does with one object of the stack.

use std::sync::Arc;

use serde_json::Value;

use super::action::{Action, Validation};
use super::deferral::DeferredPins;
use super::ownership::{self, Owner};
use super::payload::Payload;
use super::reason::Reason;
use crate::api::{ApiError, Projection, Verb, Write};
use crate::inventory::InventoryRef;
use crate::manifest::discovery::Resource;
pub use crate::manifest::hook::is_task;
use crate::manifest::{Id, Json, Migration, Object};
use crate::snapshot::{Observed, is_terminating};
use crate::ssa::fields::{self, Field};
use crate::ssa::{self, desired, drift, obstacles};

/// The object as a write leaves it. None until it has been compared, and if the live one cannot be read.
pub type After = Option<Arc<Value>>;

#[derive(Clone)]
pub enum Operation {
    /// If one of that name is being deleted, then once it is gone.
    Create,
    Update(After),
    /// Take over the fields of whoever installed it, then update.
    Adopt(After),
    /// Delete, then create. The permit for that comes from a second judgement, just before.
    Replace(After),
    /// Nothing in it changes, but it is applied so that its fields are recorded as ours.
    Reclaim,
    /// Never writes.
    Unchanged,
}

#[derive(Clone)]
pub struct Step {
    pub operation: Operation,
    pub reasons: Vec<Reason>,
    pub payload: Arc<Payload>,
    pub found: Observed<Arc<Value>>,
    pub owner: Owner,
    /// A Namespace that is not the stack's own.
    pub is_shared: bool,
    pub validation: Validation,
    /// What the dry run was refused with.
    pub rejection: Option<ApiError>,
    /// If an apply cannot go through alone: the live fields that a patch before it removes.
    pub obstacles: Option<Vec<Field>>,
    pub deferred_pins: DeferredPins,
}

/// What must hold for an apply to go through. The server answers 409 if it does not.
#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    None,
    /// No object has the name. The server creates an absent object whatever its `resourceVersion`, and no object that
    /// exists has the version 1.
    Absent,
    /// The live object is still this one, and no other of its name.
    Same(&'a Value),
    /// The live object is still this one, unchanged.
    Unchanged(&'a Value),
}

impl Step {
    pub fn action(&self) -> Action {
        match self.operation {
            Operation::Create => Action::Create,
            Operation::Update(_) | Operation::Adopt(_) => Action::Update,
            Operation::Replace(_) => Action::Replace,
            Operation::Reclaim | Operation::Unchanged => Action::Unchanged,
        }
    }

    pub fn after(&self) -> Option<&Value> {
        match &self.operation {
            Operation::Update(after) | Operation::Adopt(after) | Operation::Replace(after) => after.as_deref(),
            Operation::Create | Operation::Reclaim | Operation::Unchanged => None,
        }
    }

    pub fn writes(&self) -> bool {
        !matches!(self.operation, Operation::Unchanged)
    }

    /// It exists, and is someone else's.
    pub fn is_foreign(&self) -> bool {
        self.owner != Owner::Us && !self.is_shared
    }

    pub fn migration(&self) -> Option<&Migration> {
        self.reasons
            .iter()
            .find_map(|reason| if let Reason::Migrates(migration) = reason { Some(migration) } else { None })
    }

    pub fn is_stranded(&self) -> bool {
        self.reasons.contains(&Reason::Stranded)
    }

    /// The step for a Namespace that was to be created, if someone else has done so since the plan.
    pub fn shared_meanwhile(&self, id: &Id, live: Value, location: &InventoryRef) -> Option<Self> {
        let owner = ownership::owner(id, &live, None, &location.set_id());
        (self.action() == Action::Create && owner != Owner::Us && !is_terminating(&live)).then(|| Self {
            operation: Operation::Update(None),
            found: Observed::Present(Arc::new(live)),
            owner,
            is_shared: true,
            ..self.clone()
        })
    }

    pub fn because(mut self, reasons: impl IntoIterator<Item = Reason>) -> Self {
        self.reasons.extend(reasons);
        self
    }

    /// The server-side apply of the object. `live` is the whole live object, if it stays.
    pub fn apply(
        &self,
        resource: &Resource,
        object: &Object,
        live: Option<&Value>,
        location: &InventoryRef,
        precondition: Precondition<'_>,
    ) -> Write {
        let mut value = self.deferred_pins.undo(&object.id, self.payload.desired(object, live));
        match precondition {
            Precondition::None => {}
            Precondition::Absent => value.set(&["metadata", "resourceVersion"], "1".into()),
            Precondition::Same(live) => value.set(&["metadata", "uid"], live["metadata"]["uid"].clone()),
            Precondition::Unchanged(live) => {
                ["uid", "resourceVersion"]
                    .into_iter()
                    .for_each(|key| value.set(&["metadata", key], live["metadata"][key].clone()));
            }
        }
        if !self.is_shared {
            desired::label(&mut value, &location.set_id());
        }
        Write {
            verb: Verb::Apply,
            resource: resource.clone(),
            id: object.id.clone(),
            body: object.json_of(&value).into(),
            manager: drift::manager(location, self.is_shared),
            reply: Projection::Metadata,
        }
    }

    /// The creation of what replaces the live object, for a dry run.
    pub fn successor(&self, resource: &Resource, object: &Object, location: &InventoryRef) -> Write {
        let mut successor = object.with_schemas(self.payload.desired(object, None));
        desired::label(&mut successor, &location.set_id());
        Write::create(resource, &successor)
    }

    /// What the server would make of the apply, for when no dry run can tell.
    pub fn predict(&self, object: &Object, live: &Value, location: &InventoryRef) -> Value {
        let desired = self.deferred_pins.undo(&object.id, self.payload.desired(object, Some(live)));
        let desired = object.with_schemas(desired);
        let cleared = self.obstacles.as_ref().map(|fields| obstacles::without(live, fields));
        ssa::predict(
            cleared.as_ref().unwrap_or(live),
            &desired,
            fields::applied_by(live, &drift::manager(location, self.is_shared)),
        )
    }
}
