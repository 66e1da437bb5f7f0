//! Settles what may differ: by a dry run where one can work, else by working out what the server would do.

use std::sync::Arc;

use serde_json::Value;

use super::adoption;
use super::step::{Action, Step, Validation, is_terminating};
use super::survey::Found;
use crate::api::{ApiError, ApiResult, Projection, Verb, Write, Written};
use crate::cluster::Cluster;
use crate::diff::Change;
use crate::inventory::InventoryRef;
use crate::manifest::Object;
use crate::manifest::apis::{Apis, Resource};
use crate::ssa::{self, desired, drift, fields, immutable};

pub struct Comparer<'a> {
    pub cluster: &'a Cluster,
    pub apis: &'a Apis,
    pub home: &'a InventoryRef,
}

impl Comparer<'_> {
    /// `can_dry_run` is false where the answer would be about a cluster that this run is going to change.
    pub async fn settle(&self, object: &Object, step: &mut Step, can_dry_run: bool) {
        let resource: Option<&Resource> = self.apis.find(&object.api()).filter(|_| can_dry_run);
        if step.action == Action::Create {
            if let Some(resource) = resource.filter(|_| !step.found.live().is_some_and(is_terminating)) {
                let outcome: ApiResult<Written> =
                    self.dry_run(resource, object, step, None, Projection::Metadata).await;
                record(step, outcome);
            }
            return;
        }
        let Some(live) = self.whole(object, step).await else { return };
        let mut after: Option<Value> = None;
        if let (Some(resource), Action::Update) = (resource, step.action) {
            match self.dry_run(resource, object, step, Some(&live), Projection::Full).await {
                Err(error) if immutable::refuses(&error) && !object.id.is_crd() => {
                    replace(step, immutable::fields_in(&error))
                }
                outcome => after = record(step, outcome).map(|written| written.object),
            }
            if let Some(applied) = after.as_ref().filter(|_| step.adopts()) {
                // The server puts back what was only a default.
                let left: Value = ssa::adoption::without_leftovers(applied, &step.spared(object, &live));
                after = Some(
                    self.cluster.dry_run(&Write::update(resource, &left)).await.map_or(left, |written| written.object),
                );
            }
        }
        let after: Value = after.unwrap_or_else(|| {
            let predicted: Value = self.predict(object, step, &live);
            let fixed: Vec<String> = immutable::changed(&object.id, &live, &predicted);
            if step.action == Action::Update && step.rejection.is_none() && !fixed.is_empty() {
                replace(step, fixed);
            }
            predicted
        });
        if let (Some(resource), Action::Replace) = (resource, step.action) {
            let outcome = try_successor(self.cluster, resource, object, step, self.home).await;
            record(step, outcome);
        }
        if step.adopts() {
            adoption::explain(step, &object.id, &live, &after);
        } else if step.action == Action::Update && step.rejection.is_none() && ssa::is_equivalent(&live, &after) {
            (step.action, step.reclaims) = (Action::Unchanged, true);
            step.notes.clear();
        }
        step.change = step.action.is_change().then(|| Change { before: Some(live.clone()), after: Some(after) });
        step.found = Found::Present(live);
    }

    async fn whole(&self, object: &Object, step: &mut Step) -> Option<Value> {
        step.found.live()?;
        let resource: &Resource = self.apis.find(&object.api()).or(self.apis.preferred(&object.id.group_kind()))?;
        match self.cluster.get(resource, &object.id.namespace, &object.id.name, Projection::Full).await {
            Ok(Some(live)) => return Some(live),
            Ok(None) => (step.action, step.found) = (Action::Create, Found::Absent),
            Err(error) => step.notes.push(format!("its live state is unknown: {}", error.message)),
        }
        None
    }

    async fn dry_run(
        &self,
        resource: &Resource,
        object: &Object,
        step: &Step,
        live: Option<&Value>,
        reply: Projection,
    ) -> ApiResult<Written> {
        let (body, manager): (Arc<str>, String) =
            (step.body(object, live, self.home), drift::manager(self.home, step.shared));
        self.cluster
            .dry_run(&Write {
                verb: Verb::Apply,
                resource: resource.clone(),
                id: object.id.clone(),
                body,
                manager,
                reply,
            })
            .await
    }

    fn predict(&self, object: &Object, step: &Step, live: &Value) -> Value {
        let desired: Value = object.with_schemas(step.desired(object, Some(live)));
        ssa::predict(live, &desired, fields::applied_by(live, &drift::manager(self.home, step.shared)))
    }
}

/// Nothing may be deleted for a successor that the server will refuse. It validates an object before it notices
/// that the name is taken.
pub async fn try_successor(
    cluster: &Cluster,
    resource: &Resource,
    object: &Object,
    step: &Step,
    home: &InventoryRef,
) -> ApiResult<()> {
    let mut successor = object.with_schemas(step.desired(object, None));
    desired::label(&mut successor, &home.set_id());
    let is_held = |error: &ApiError| {
        error.is(409) || ["already allocated", "exceeded quota"].iter().any(|sign| error.message.contains(sign))
    };
    cluster
        .dry_run(&Write::create(resource, &successor))
        .await
        .map(drop)
        .or_else(|error| if is_held(&error) { Ok(()) } else { Err(error) })
}

fn replace(step: &mut Step, fields: Vec<String>) {
    step.action = Action::Replace;
    step.notes.push(format!("{} cannot be changed in place", fields.join(", ")));
}

/// An answer that says nothing about the object, such as a missing permission, leaves it as checked as it was.
fn record<T>(step: &mut Step, outcome: ApiResult<T>) -> Option<T> {
    match outcome {
        Ok(value) => {
            step.validation = Validation::Server;
            return Some(value);
        }
        Err(error)
            if error.code.is_none()
                || error.is_transient()
                || error.is_unauthorized()
                || error.is(404)
                || error.is(409) => {}
        Err(error) => step.rejection = Some(error),
    }
    None
}
