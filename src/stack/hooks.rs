//! Which of a bundle's hooks a run applies. Helm makes and deletes hooks one phase at a time, so several things may
//! have one name. Here each name is one object.

use std::collections::HashMap;

use crate::diagnostic::{Check, Finding};
use crate::manifest::hook::{self, Phase, ReleaseAction};
use crate::manifest::{Id, Json, Object};

#[derive(Default)]
pub struct Hooks {
    pub idle: Vec<Object>,
    pub on_demand: Vec<Object>,
    pub stand_ins: HashMap<Id, i64>,
}

impl Hooks {
    /// Takes out of one bundle's objects those that this action does not apply.
    pub fn sort_out(&mut self, objects: &mut Vec<Object>, action: ReleaseAction, findings: &mut Vec<Finding>) {
        // A stored rendering has those of the last run.
        objects.retain(|object| !hook::is_copy(object));
        if !objects.iter().any(hook::is_hook) {
            return;
        }
        let mut namesakes = HashMap::<_, Vec<_>>::new();
        objects.iter().for_each(|object| namesakes.entry(&object.id).or_default().push(object));
        let (mut copies, mut is_applied) = (Vec::new(), Vec::new());
        for object in objects.iter() {
            let holder = |action, phase| holder_before(&namesakes[&object.id], action, phase);
            for phase in [Phase::Pre, Phase::Post].into_iter().filter(|_| hook::is_task(object)) {
                let is_late = |action: &_| hook::runs_in(object, *action, phase) && holder(*action, phase).is_some();
                let late = Vec::from_iter(ReleaseAction::ALL.into_iter().filter(is_late));
                copies.extend((!late.is_empty()).then(|| hook::copy_for(object, phase, &late)));
            }
            let phase = hook::phase(object, action);
            let holder = phase.and_then(|phase| holder(action, phase));
            if let Some(holder) = holder.filter(|_| !hook::is_task(object)) {
                findings.extend(difference(object, holder));
                // Those two go before every hook as it is.
                if phase == Some(Phase::Pre) && !object.id.is_namespace() && !object.id.is_crd() {
                    self.stand_ins.insert(object.id.clone(), hook::weight(object));
                }
            }
            is_applied.push(holder.is_none() && hook::is_applied_by(object, action));
        }
        is_applied.extend(copies.iter().map(|copy| hook::is_applied_by(copy, action)));
        for (object, is_applied) in std::mem::take(objects).into_iter().chain(copies).zip(is_applied) {
            match object {
                _ if is_applied => objects.push(object),
                _ if !hook::runs_only_on_demand(&object) => self.idle.push(object),
                _ => self.on_demand.extend(hook::runs_on_demand(&object).then_some(object)),
            }
        }
    }
}

/// What has the name already, for a hook of this phase: an ordinary object, or a hook of the phase before.
fn holder_before<'a>(namesakes: &[&'a Object], action: ReleaseAction, phase: Phase) -> Option<&'a Object> {
    let is_earlier = |other: &&&Object| hook::phase(other, action).is_some_and(|earliest| earliest < phase);
    namesakes.iter().find(|other| !hook::is_hook(other)).or_else(|| namesakes.iter().find(is_earlier)).copied()
}

fn difference(hook: &Object, holder: &Object) -> Option<Finding> {
    let differs = |(key, value): (&str, _)| key != "metadata" && holder.value().get(key) != Some(value);
    hook.value().entries().any(differs).then(|| {
        let message = format!("the hook {} has the name of another object, which is used in its place", hook.id);
        let finding = Finding::warning(Check::ConflictingDefinitions, message);
        let hint = "if the bundle's hooks need what differs, add it to that object with a patch";
        hook.blame(finding).note(format!("they differ; the other is at {}", holder.place)).hint(hint)
    })
}
