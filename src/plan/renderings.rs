//! Which renderings a run stores: those of charts, and of any bundle with hooks that run without its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::planned::Plan;
use crate::inventory::Rendering;
use crate::manifest::{Object, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};

pub fn changes(plan: &Plan, snapshot: &Snapshot) -> Asking<BTreeMap<String, Option<Arc<Rendering>>>> {
    let change = |position: usize| {
        let name = &plan.stack.bundles[position].name;
        let Some(new) = of_bundle(plan, position) else {
            return Ok(plan.stored.inventory.renderings.contains_key(name).then(|| (name.clone(), None)));
        };
        let is_stored = matches!(snapshot.rendering(name)?, Observed::Present(old) if stands_for(&old, &new, plan));
        Ok((!is_stored).then(|| (name.clone(), Some(Arc::new(new)))))
    };
    let chosen = (0..plan.stack.bundles.len()).filter(|position| !plan.stack.bundles[*position].is_omitted);
    Ok(snapshot::all(chosen.map(change))?.into_iter().flatten().collect())
}

/// That the cluster has changed around a chart, and to no effect, is not worth a write on an idle run.
fn stands_for(old: &Rendering, new: &Rendering, plan: &Plan) -> bool {
    let inputs = |rendering: &Rendering| rendering.fingerprint.as_ref().map(|fingerprint| fingerprint.inputs.clone());
    old.has_same_content(new)
        && (old.fingerprint == new.fingerprint || (inputs(old) == inputs(new) && !plan.changes_anything()))
}

fn of_bundle(plan: &Plan, position: usize) -> Option<Rendering> {
    let (stack, bundle) = (&plan.stack, &plan.stack.bundles[position]);
    let is_member = |object: &&Object| object.bundles().any(|holder| holder == position);
    let hooks = Vec::from_iter(stack.on_demand_hooks.iter().filter(is_member).cloned());
    let members = || plan.objects().filter(|(object, _)| is_member(object) && !stack.implied.contains(&object.id));
    let idle = || stack.idle_hooks.iter().filter(is_member);
    let has_hooks = !hooks.is_empty() || members().map(|(object, _)| object).chain(idle()).any(hook::runs_on_demand);
    (bundle.is_chart || has_hooks).then(|| Rendering {
        namespace: bundle.default_namespace().into(),
        objects: sorted(
            members().map(|(object, step)| step.payload.as_applied(object)).chain(idle().cloned()).collect(),
        ),
        hooks: sorted(hooks),
        notes: bundle.notes.clone(),
        fingerprint: bundle.fingerprint.clone(),
    })
}

fn sorted(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| (object.id.clone(), object.annotation("helm.sh/hook").map(String::from)));
    objects
}
