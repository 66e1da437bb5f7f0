//! What is stored of a bundle.

use super::generated;
use super::planned::Plan;
use crate::inventory::Rendering;
use crate::manifest::Object;
use crate::ssa::desired;

pub fn of_bundle(plan: &Plan, position: usize) -> Rendering {
    let (stack, bundle) = (&plan.stack, &plan.stack.bundles[position]);
    let is_member = |object: &&Object| object.bundles().any(|holder| holder == position);
    let hooks = Vec::from_iter(stack.on_demand_hooks.iter().filter(is_member).cloned());
    let members = || plan.objects().filter(|(object, _)| is_member(object) && !stack.implied.contains(&object.id));
    let idle = || stack.idle_hooks.iter().filter(is_member);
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
    Rendering {
        namespace: bundle.default_namespace().into(),
        objects: sorted(objects),
        hooks: sorted(hooks),
        fingerprint: bundle.fingerprint.clone(),
        bundle: Some(bundle.clone()),
    }
}

fn sorted(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| (object.id.clone(), object.annotation("helm.sh/hook").map(String::from)));
    objects
}
