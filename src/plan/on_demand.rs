//! The hooks that run on a delete or a test. They come from a bundle's stored rendering, so the stack's name is enough.

use std::collections::HashSet;

use serde_json::Value;

use super::members;
use crate::api::{ApiError, MANAGER, Projection, Verb, Write};
use crate::check;
use crate::diagnostic::{Check, Finding, abridge};
use crate::inventory::{self, HOOK_OF, Inventory, InventoryRef, Rendering};
use crate::loss;
use crate::manifest::discovery::Resource;
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Json, Object, hook};
use crate::snapshot::{self, Asking, DryRun, Observed, Snapshot};
use crate::ssa::{desired, nulls, repeats};
use crate::stack::Waiver;

pub const PRE_DELETE: &str = "pre-delete";
pub const POST_DELETE: &str = "post-delete";
pub const TEST: &str = "test";

pub const SKIP_HINT: &str = "to go on without the delete hooks, pass --allow delete-hook";

#[derive(Clone)]
pub struct Hook {
    pub object: Object,
    pub resource: Resource,
    /// Those of its events that are to come.
    events: Vec<&'static str>,
}

#[derive(Clone)]
pub struct BundleHooks {
    pub bundle: String,
    /// In the order in which they run. One with no event to come is here so that what it left can be cleared away.
    pub hooks: Vec<Hook>,
}

/// What to do about an object that has a hook's name already.
#[derive(PartialEq, Eq)]
pub enum Namesake {
    /// It is a member of the stack, and serves as it is.
    Use,
    /// An earlier run of the hook left it, under lockstep or under Helm.
    Leftover,
    Foreign,
}

impl Hook {
    pub fn namesake(&self, live: &Value, inventory: &Inventory, location: &InventoryRef) -> Namesake {
        let is_member = inventory.objects.get(&self.object.id).is_some_and(|entry| entry.records(live));
        let stacks = [inventory::set_of(live), live["metadata"]["labels"][HOOK_OF].text()];
        if is_member && !hook::is_task(&self.object) {
            Namesake::Use
        } else if hook::is_hook_value(live) && stacks.iter().all(|id| id.is_empty() || *id == location.set_id()) {
            Namesake::Leftover
        } else {
            Namesake::Foreign
        }
    }

    /// One that also runs on an install or an upgrade is in the inventory, and stays a member of the stack.
    pub fn write(&self, inventory: &Inventory, location: &InventoryRef) -> Write {
        let Self { object, resource, .. } = self;
        let mut value = desired::body(object, &nulls::meant(object, true, None));
        repeats::needless(&object.id, &value).iter().for_each(|pointer| drop(value.remove_at(pointer)));
        value.set(&["metadata", "labels", HOOK_OF], location.set_id().into());
        if inventory.objects.contains_key(&object.id) {
            desired::label(&mut value, &location.set_id());
        }
        Write {
            verb: Verb::Apply,
            resource: resource.clone(),
            id: object.id.clone(),
            body: object.json_of(&value).into(),
            manager: MANAGER.into(),
            reply: Projection::Full,
        }
    }
}

impl BundleHooks {
    pub fn on(&self, event: &str) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(move |hook| hook.events.contains(&event))
    }

    pub fn runs_any(&self) -> bool {
        self.hooks.iter().any(|hook| !hook.events.is_empty())
    }

    /// With the hooks that should run on these events and cannot, each with the cause.
    fn of(
        snapshot: &Snapshot,
        bundle: &str,
        Rendering { namespace, objects, hooks, .. }: Rendering,
        is_due: impl Fn(&Object, &str) -> bool,
    ) -> (Self, Vec<(Object, &'static str)>) {
        let (mut found, mut unfit) = (Vec::new(), Vec::new());
        for mut object in objects.into_iter().chain(hooks).filter(hook::runs_on_demand) {
            let resource = snapshot.apis.find(&object.api());
            if let Some(resource) = resource.filter(|resource| resource.namespaced == object.id.namespace.is_empty()) {
                object.set_namespace(if resource.namespaced { &namespace } else { "" });
            }
            let is_due = |event: &&str| hook::runs_on(&object, event) && is_due(&object, event);
            let events = Vec::from_iter([PRE_DELETE, POST_DELETE, TEST].into_iter().filter(is_due));
            let cause = match resource {
                _ if members::has_no_namespace(snapshot, &object.id) => "its Namespace is gone",
                None => "the cluster does not serve its kind",
                Some(resource) => {
                    found.push(Hook { object, resource: resource.clone(), events });
                    continue;
                }
            };
            unfit.extend((!events.is_empty()).then_some((object, cause)));
        }
        found.sort_by(|one, other| hook::rank(&one.object).cmp(&hook::rank(&other.object)));
        (Self { bundle: bundle.into(), hooks: found }, unfit)
    }

    /// The delete hooks of the bundles that go. `staying` are the objects that do not.
    pub fn to_delete<'a>(
        snapshot: &Snapshot,
        bundles: impl Iterator<Item = &'a String>,
        staying: &HashSet<Id>,
        allow: &[Waiver],
    ) -> Asking<(Vec<Self>, Vec<Finding>)> {
        let inventory = &snapshot.stored.inventory;
        let bundles = bundles.filter(|bundle| inventory.has_hooks(bundle));
        let renderings = snapshot::all(bundles.map(|bundle| Ok((bundle, snapshot.rendering(bundle)?))))?;
        let (mut all, mut findings) = (Vec::new(), Vec::new());
        for (bundle, rendering) in renderings {
            let rendering = match rendering {
                Observed::Present(rendering) => rendering,
                Observed::Absent => {
                    let message = format!("the stored rendering of {bundle} is gone, so any delete hooks do not run");
                    findings
                        .push(Finding::warning(Check::DeleteHook, message).hint("to have them run, install it first"));
                    continue;
                }
                Observed::Unknown(error) => {
                    let message = format!("the delete hooks of {bundle} cannot be read: {}", error.message);
                    findings.push(Finding::blocked(Check::DeleteHook, message).hint(SKIP_HINT));
                    continue;
                }
            };
            // Such hooks take down what the bundle runs, which must not happen if that lives on under another name.
            let moved = moved(&rendering, bundle, inventory, staying);
            let is_waived =
                |object: &Object| check::is_covered(&Finding::warning(Check::DeleteHook, "").about(&object.id), allow);
            let is_due = |object: &Object, event: &str| {
                event != TEST && !(event == PRE_DELETE && inventory.leaving.contains(bundle)) && !is_waived(object)
            };
            let (hooks, unfit) = Self::of(snapshot, bundle, rendering, is_due);
            if moved.is_empty() {
                findings.extend(unfit.iter().map(|(object, cause)| {
                    let message = format!("the delete hook {} does not run, since {cause}", object.id);
                    Finding::warning(Check::DeleteHook, message).about(&object.id)
                }));
                all.push(hooks);
            } else if hooks.runs_any() {
                let message =
                    format!("the delete hooks of {bundle} do not run, since the stack keeps {}", abridge(moved, 3));
                findings
                    .push(Finding::warning(Check::DeleteHook, message).hint("that is right if the bundle was renamed"));
            }
        }
        Ok((all, findings))
    }

    /// Tries each delete hook, so that one that cannot be made stops the run before anything is gone.
    pub fn refusals(all: &[Self], snapshot: &Snapshot) -> Asking<Vec<Finding>> {
        let inventory::StoredInventory { inventory, location, .. } = &*snapshot.stored;
        let refusal = |hook: &Hook| {
            let id = &hook.object.id;
            let create = || Write { verb: Verb::Create, ..hook.write(inventory, location) };
            let (tried, found) = snapshot::both(
                snapshot.dry_run(DryRun::Successor(id.clone()), create),
                snapshot.object(id, "", Projection::Metadata),
            )?;
            let cause = match (tried, found) {
                (_, Observed::Present(live)) if hook.namesake(live, inventory, location) == Namesake::Foreign => {
                    Some("another object has its name".into())
                }
                (Err(error), _) => certain_refusal(&error),
                _ => None,
            };
            let finding =
                |cause| Finding::blocked(Check::DeleteHook, format!("the delete hook {id} cannot run: {cause}"));
            Ok(cause.map(|cause| finding(cause).about(id).hint(SKIP_HINT)))
        };
        let due = all.iter().flat_map(|bundle| &bundle.hooks).filter(|hook| !hook.events.is_empty());
        Ok(snapshot::all(due.map(refusal))?.into_iter().flatten().collect())
    }

    /// The test hooks of one bundle.
    pub fn to_test(snapshot: &Snapshot, bundle: &str) -> Asking<Result<Self, Finding>> {
        let failure = |cause: &str| Finding::error(format!("the tests of {bundle} cannot run: {cause}"));
        Ok(match snapshot.rendering(bundle)? {
            Observed::Present(rendering) => match Self::of(snapshot, bundle, rendering, |_, event| event == TEST) {
                (hooks, unfit) if unfit.is_empty() => Ok(hooks),
                (_, unfit) => Err(failure(&format!("for {}, {}", unfit[0].0.id, unfit[0].1)).hint("install again")),
            },
            Observed::Absent => Err(failure("its stored rendering is gone").hint("install again, which stores it")),
            Observed::Unknown(error) => Err(error.finding(&format!("the tests of {bundle} cannot be read"))),
        })
    }
}

/// A denial may be for want of what an earlier hook makes. The message of an invalid object may quote its secrets.
fn certain_refusal(error: &ApiError) -> Option<String> {
    let fields = || abridge(error.causes.iter().map(|(field, _)| field), 3);
    (error.is_unauthorized().then(|| error.message.clone()))
        .or_else(|| (error.is(422) && !error.is_denial()).then(|| format!("the API server refuses its {}", fields())))
}

/// What shows that a bundle lives on in another: all its objects stay, or one that runs or holds something does. An object
/// that both bundles held all along shows nothing.
fn moved(rendering: &Rendering, bundle: &String, inventory: &Inventory, staying: &HashSet<Id>) -> Vec<Id> {
    let is_shared = |id: &Id| {
        let entry = inventory.objects.get(id).filter(|entry| !entry.copies.is_empty());
        entry.is_some_and(|entry| entry.bundle == *bundle || entry.copies.contains(bundle))
    };
    let is_own = |object: &&Object| {
        !object.id.is_namespace() && !object.id.is_crd() && !hook::is_hook(object) && !is_shared(&object.id)
    };
    let own = rendering.objects.iter().filter(is_own).filter(|_| !inventory.leaving.contains(bundle));
    let (stay, go) = own.partition::<Vec<_>, _>(|object| staying.contains(&object.id));
    let is_active = |object: &&Object| Pod::of(object).is_some() || object.id.is_custom() || loss::is_data(&object.id);
    stay.into_iter().filter(|object| go.is_empty() || is_active(object)).map(|object| object.id.clone()).collect()
}
