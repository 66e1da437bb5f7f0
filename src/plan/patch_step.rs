//! The live patches of one bundle for one object, judged against that object as it is.

use std::sync::Arc;

use serde_json::{Value, json};

use super::action::{Action, Validation};
use super::patch_loss::{self, PatchLoss};
use super::patch_values::{self, PATCH_MANAGER, applied, difference, gap, plain};
use super::reason::Reason;
use crate::api::{ApiError, Projection, Write};
use crate::diagnostic::{Check, Finding};
use crate::inventory::{Hash, Inventory, PatchEffect, Uid};
use crate::manifest::{Id, Json, write};
use crate::snapshot::{Asking, DryRun, Observed, Snapshot};
use crate::stack::Patch;

pub struct PatchStep {
    pub bundle: String,
    pub id: Id,
    /// With none, the step only undoes.
    pub patches: Vec<Patch>,
    /// Bundles that no longer patch the object. What they did is undone in the same write, unless `patches` do it too.
    pub predecessors: Vec<String>,
    /// `Patch` or `Unchanged`.
    pub action: Action,
    pub validation: Validation,
    pub reasons: Vec<Reason>,
    /// The target before and after, if it could be read and would change.
    pub change: Option<[Arc<Value>; 2]>,
    /// What is to be on record, if the step is `Unchanged`.
    pub effect: Option<PatchEffect>,
}

pub enum Judgement {
    Absent,
    Unknown(ApiError),
    Inapplicable(Finding),
    Holds(Arc<Value>),
    Differs(Box<Pending>),
}

pub struct Pending {
    /// It succeeds only while the object is `live`.
    pub write: Write,
    pub live: Arc<Value>,
    /// As the dry run left it, or else as far as it can be told.
    pub after: Arc<Value>,
    /// Of the dry run.
    pub error: Option<ApiError>,
    pub loss: Option<PatchLoss>,
}

impl PatchStep {
    pub(super) fn new(bundle: &str, id: Id, patches: Vec<Patch>) -> Self {
        let reasons = Vec::from_iter(patches.is_empty().then_some(Reason::PatchLeft));
        let (action, validation) = (Action::Patch, Validation::Unchecked);
        Self {
            bundle: bundle.into(),
            id,
            patches,
            predecessors: Vec::new(),
            action,
            validation,
            reasons,
            change: None,
            effect: None,
        }
    }

    pub(super) fn owns(&self, bundle: &String, object: &Id) -> bool {
        *object == self.id && (*bundle == self.bundle || self.predecessors.contains(bundle))
    }

    pub(super) fn earlier<'a>(&self, effects: &'a [PatchEffect], live: &Value) -> Vec<&'a PatchEffect> {
        effects
            .iter()
            .filter(|effect| self.owns(&effect.bundle, &effect.object) && effect.uid == Uid::of(live))
            .collect()
    }

    fn hash(&self) -> Option<Hash> {
        (!self.id.is_secret()).then(|| Hash::of(write::json(&json!(self.patches)).as_bytes()))
    }

    /// Is asked for the plan, and again just before the write. `position` tells its dry run from the plan's others.
    pub fn judge(&self, snapshot: &Snapshot, effects: &[PatchEffect], position: usize) -> Asking<Judgement> {
        let id = &self.id;
        let (live, resource) = match (snapshot.object(id, "", Projection::Full)?, snapshot.resource(id, "")) {
            (Observed::Present(live), Some(resource)) => (live, resource),
            (Observed::Unknown(error), _) => return Ok(Judgement::Unknown(error)),
            _ => return Ok(Judgement::Absent),
        };
        let (earlier, now) = (self.earlier(effects, live), plain(id, live));
        let is_same = self.hash().is_some_and(|hash| earlier.iter().all(|effect| effect.hash.as_ref() == Some(&hash)));
        if is_same && self.patches.iter().all(|patch| holds(patch, &now, &earlier)) {
            return Ok(Judgement::Holds(live.clone()));
        }
        let start = if is_same { now.clone() } else { patch_values::without(&earlier, id, live) };
        let wanted = match self.patches.iter().try_fold(start, |object, patch| applied(patch, &object)) {
            Ok(wanted) => wanted,
            Err(cause) => {
                let finding = Finding::blocked(Check::Rejected, format!("the patch for {id} does not apply: {cause}"));
                return Ok(Judgement::Inapplicable(
                    finding.about(id).hint("compare it with the live object, and correct it"),
                ));
            }
        };
        let Some(mut body) = difference(&now, &wanted) else { return Ok(Judgement::Holds(live.clone())) };
        for key in ["uid", "resourceVersion"] {
            body.set(&["metadata", key], live["metadata"][key].clone());
        }
        let write = Write::patch(resource, id, &Patch::Merge(body), PATCH_MANAGER);
        let (after, error) = match snapshot.dry_run(DryRun::Patch(position), || write.clone())? {
            Ok(after) if difference(&now, &plain(id, &after)).is_none() => return Ok(Judgement::Holds(live.clone())),
            Ok(after) => (after, None),
            Err(error) => (Arc::new(wanted), Some(error)),
        };
        let loss = patch_loss::judge(snapshot, id, live, &after)?;
        Ok(Judgement::Differs(Box::new(Pending { write, live: live.clone(), after, error, loss })))
    }

    /// What is to be on record once `live` has become `after`.
    pub fn effect(&self, effects: &[PatchEffect], live: &Value, after: &Value) -> Option<PatchEffect> {
        let (id, patched) = (&self.id, plain(&self.id, after));
        let gaps = self.patches.iter().filter_map(|patch| gap(&patched, &applied(patch, &patched).ok()?));
        let defaulted = gaps.filter(|_| !id.is_secret()).collect();
        let [before, after] =
            patch_values::changes(id, patch_values::without(&self.earlier(effects, live), id, live), patched);
        let (bundle, object, uid, hash) = (self.bundle.clone(), id.clone(), Uid::of(live), self.hash());
        (!self.patches.is_empty()).then_some(PatchEffect { bundle, object, uid, hash, before, after, defaulted })
    }

    /// Puts `effect` on record in place of the step's earlier ones.
    pub fn record(&self, inventory: &mut Inventory, effect: Option<PatchEffect>) {
        inventory.patched.retain(|earlier| !self.owns(&earlier.bundle, &earlier.object));
        intend(inventory, effect);
    }
}

/// Puts the effect of a write that may yet fail on record, before the earlier ones.
pub fn intend(inventory: &mut Inventory, effect: Option<PatchEffect>) {
    if let Some(effect) = effect.filter(|effect| !inventory.patched.contains(effect)) {
        inventory.patched.insert(0, effect);
        inventory.patched.sort_by(|one, other| (&one.object, &one.bundle).cmp(&(&other.object, &other.bundle)));
    }
}

/// Whether it is known without a dry run that the patch would change nothing in a [`plain`] object.
pub fn holds(patch: &Patch, object: &Value, effects: &[&PatchEffect]) -> bool {
    let is_defaulted = |gap: Hash| effects.iter().any(|effect| effect.defaulted.contains(&gap));
    applied(patch, object).is_ok_and(|patched| gap(object, &patched).is_none_or(is_defaulted))
}
