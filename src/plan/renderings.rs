//! Which renderings a run stores: those of charts, and of any bundle with hooks that run without its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::generated;
use super::planned::Plan;
use crate::inventory::Rendering;
use crate::manifest::{Object, hook};
use crate::snapshot::{self, Asking, Observed, Snapshot};
use crate::ssa::desired;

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
    if !bundle.is_chart && !has_hooks {
        return None;
    }
    let mut objects = Vec::from_iter(members().map(|(object, step)| step.payload.generated.put_into(object)));
    let mut waiting = Vec::from_iter(idle().cloned().chain(hooks));
    // The hooks that do not run now are to use the same passwords when they do.
    if waiting.iter().any(|hook| !hook.generated.is_empty()) {
        let sent = Vec::from_iter(objects.iter().map(desired::manifest));
        let pairs = members().map(|(object, _)| object).zip(sent.iter().map(Some));
        let pairs = Vec::from_iter(pairs.chain(waiting.iter().map(|hook| (hook, None))));
        waiting = generated::following(bundle, &pairs).0.split_off(sent.len());
    }
    let hooks = waiting.split_off(idle().count());
    objects.extend(waiting);
    Some(Rendering {
        namespace: bundle.default_namespace().into(),
        objects: sorted(objects),
        hooks: sorted(hooks),
        notes: bundle.notes.clone(),
        fingerprint: bundle.fingerprint.clone(),
    })
}

fn sorted(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| (object.id.clone(), object.annotation("helm.sh/hook").map(String::from)));
    objects
}
