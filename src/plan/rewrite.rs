//! The way past what an apply cannot remove: one patch takes the object straight to what the apply should have made of
//! it, so that it is never in between. The apply follows, and records the fields as ours.

use std::sync::Arc;

use serde_json::{Value, json};

use super::reason::Reason;
use super::step::Step;
use crate::api::{ApiError, ApiResult, Write};
use crate::inventory::InventoryRef;
use crate::manifest::discovery::Resource;
use crate::manifest::{Json, Object};
use crate::snapshot::{Asking, DryRun, Snapshot};
use crate::ssa::adoption::{self, REWRITER};
use crate::ssa::fields::Field;
use crate::ssa::immutable;
use crate::ssa::obstacles::Obstacles;
use crate::stack::Patch;

/// Each costs a dry run.
const MOST_SUSPECTS: usize = 32;

#[derive(Clone, Copy)]
pub struct Rewrite<'a> {
    pub resource: &'a Resource,
    pub object: &'a Object,
    pub live: &'a Value,
}

/// The step with the obstacles that can be told without a dry run.
pub fn foreseen(step: Step, object: &Object, live: &Value) -> Step {
    let lost = Vec::from_iter(step.reasons.iter().filter_map(|reason| match reason {
        Reason::Drift(drift) => Some(&drift.lost),
        _ => None,
    }));
    let obstacles = Obstacles::new(live, &step.payload.desired(object, Some(live))).silent(&object.id, &lost);
    Step { obstacles, ..step }
}

impl Rewrite<'_> {
    /// `is_conditional` makes it fail with 409 if the object has changed since it was read.
    pub fn write(self, step: &Step, location: &InventoryRef, is_conditional: bool) -> Write {
        let Self { resource, object, live } = self;
        let apply = |live: &Value| step.predict(object, live, location);
        let after = if step.is_foreign() {
            adoption::as_adopted(live, &step.payload.spared(object, live), apply)
        } else {
            apply(live)
        };
        let content = live.entries().chain(after.entries()).map(|(key, _)| key);
        let content = content.filter(|key| !["metadata", "status"].contains(key)).map(|key| format!("/{key}"));
        let mut paths = Vec::from_iter(content.chain(["/metadata/labels", "/metadata/annotations"].map(String::from)));
        paths.sort();
        paths.dedup();
        paths.retain(|path| live.pointer(path) != after.pointer(path));
        paths.extend(is_conditional.then(|| "/metadata/resourceVersion".into()));
        let operation = |path: &String| match after.pointer(path) {
            Some(value) => json!({"op": "add", "path": path, "value": value}),
            None => json!({"op": "remove", "path": path}),
        };
        Write::patch(resource, &object.id, &Patch::Json(paths.iter().map(operation).collect()), REWRITER)
    }

    pub fn dry_run(self, snapshot: &Snapshot, step: &Step) -> Asking<ApiResult<Arc<Value>>> {
        let name =
            DryRun::Rewrite(self.object.id.clone(), step.obstacles.iter().flatten().map(Field::to_string).collect());
        snapshot.dry_run(name, || self.write(step, &snapshot.stored.location, false))
    }

    /// The step with the fewest obstacles whose removal cures the refusal, and the object as it leaves it. None if the
    /// fault is the manifest's.
    pub fn cure(self, snapshot: &Snapshot, step: &Step, refusal: &ApiError) -> Asking<Option<(Step, Arc<Value>)>> {
        let Self { object, live, .. } = self;
        if !refusal.is(422) || refusal.is_denial() || immutable::refuses(refusal) || object.id.is_secret() {
            return Ok(None);
        }
        let attempt = |suspects: &[Field]| {
            let obstacles = step.obstacles.iter().flatten().chain(suspects).cloned().collect();
            let step = Step { obstacles: Some(obstacles), ..step.clone() };
            Ok(self.dry_run(snapshot, &step)?.ok().map(|after| (step, after)))
        };
        let spared = step.payload.spared(object, live);
        let circles = Obstacles::new(live, &step.payload.desired(object, Some(live))).suspects(refusal);
        // What is in the way may be something that adoption drops in any case.
        for mut suspects in step.is_foreign().then(Vec::new).into_iter().chain(circles) {
            suspects.retain(|field| field.pointer_in(live).is_some_and(|pointer| !spared.contains(&pointer)));
            suspects.truncate(MOST_SUSPECTS);
            let Some(mut cured) = attempt(&suspects)? else { continue };
            for suspect in suspects.clone() {
                let others = Vec::from_iter(suspects.iter().filter(|other| **other != suspect).cloned());
                if let Some(gentler) = attempt(&others)? {
                    (cured, suspects) = (gentler, others);
                }
            }
            return Ok(Some(cured));
        }
        Ok(None)
    }
}
