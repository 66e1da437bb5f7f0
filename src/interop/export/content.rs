//! What is written of each object, whichever engine reads it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use crate::inventory::Hash;
use crate::manifest::crd::Crd;
use crate::manifest::hook::{self, ReleaseAction};
use crate::manifest::{self, Id, Index, Json, Object, Step};
use crate::ssa::{desired, nulls};
use crate::stack::{Rendered, Stack};

/// Something of the stack that the folder lacks.
#[derive(Serialize)]
pub struct LeftOut {
    pub id: Id,
    /// JSON pointers. With none, it is the whole object.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    pub reason: String,
}

impl LeftOut {
    fn whole(id: &Id, reason: impl Into<String>) -> Self {
        Self { id: id.clone(), fields: Vec::new(), reason: reason.into() }
    }
}

/// From the identity alone. A name that a file system could refuse, or take for another, gets a hash.
pub fn file_name(id: &Id) -> String {
    const LONGEST: usize = 120;
    let safe = |text: &str| {
        let is_safe = |mark: char| mark.is_ascii_lowercase() || mark.is_ascii_digit() || "-._".contains(mark);
        let kept = String::from_iter(text.chars().take(LONGEST).map(|mark| if is_safe(mark) { mark } else { '-' }));
        if kept == text { kept } else { format!("{kept}-{}", &Hash::of(text.as_bytes()).as_str()[..8]) }
    };
    let folder = if id.namespace.is_empty() { "_cluster".into() } else { safe(&id.namespace) };
    format!("{folder}/{}.yaml", safe(&format!("{}_{}", id.group_kind().to_string().to_lowercase(), id.name)))
}

/// An engine cannot tell an install from an upgrade, so a hook for upgrades alone runs on both, as a chart's does under
/// Argo CD. It gives those hooks.
pub fn run_upgrade_hooks_always(rendered: &mut Rendered) -> Vec<Id> {
    let mut changed = Vec::new();
    for (_, objects) in &mut rendered.bundles {
        let is_installed = |object: &&Object| hook::is_applied_by(object, ReleaseAction::Install);
        let mut taken = BTreeSet::from_iter(objects.iter().filter(is_installed).map(|object| object.id.clone()));
        for object in objects.iter_mut().filter(|object| hook::is_applied_by(object, ReleaseAction::Upgrade)) {
            if taken.insert(object.id.clone()) {
                let events = object.annotation("helm.sh/hook").unwrap_or_default().to_lowercase();
                let events = format!("{events},{}", events.replace("-upgrade", "-install"));
                object.edit(|value| value.set(&["metadata", "annotations", "helm.sh/hook"], events.into()));
                changed.extend(hook::is_task(object).then(|| object.id.clone()));
            }
        }
    }
    changed
}

/// The object as a server-side apply takes it, without its secret and its random values. None if it is secret as a whole.
pub fn public(stack: &Stack, index: Index, left_out: &mut Vec<LeftOut>) -> Option<Value> {
    let object = &stack.objects[index];
    if object.id.is_secret() {
        let keys = desired::manifest(object)["data"].take();
        let keys = Vec::from_iter(keys.entries().map(|(key, _)| key));
        let reason =
            if keys.is_empty() { "it has no keys".into() } else { format!("its keys are {}", keys.join(", ")) };
        left_out.push(LeftOut::whole(&object.id, reason));
        return None;
    }
    let crd = stack.objects.crd_of(&object.id.group_kind()).map(|crd| &stack.objects[crd]);
    let schema = crd.filter(|_| nulls::has_any(object.value()));
    let schema = schema.and_then(|crd| crd.schema(Crd(crd.value()).position(&object.version)?));
    let mut value = desired::body(object, &nulls::meant(object, stack.bundle_of(index).is_chart, schema.as_ref()));
    // kustomize names a Secret after its content, and a name is no secret.
    let is_name = |pointer: &&String| {
        let name = object.value().pointer(pointer).map_or("", Json::text);
        ["Secret", "ConfigMap"]
            .iter()
            .any(|kind| stack.objects.find(&Id::core(kind, &object.id.namespace, name)).is_some())
    };
    let fields = BTreeSet::from_iter(object.private_fields().filter(|pointer| !is_name(pointer)).cloned());
    if fields.iter().any(|pointer| pointer.matches('/').count() < 2) {
        left_out.push(LeftOut::whole(&object.id, "all of it depends on secret values"));
        return None;
    }
    let (mut places, mut supplied) = (Vec::new(), Vec::new());
    let walked = if fields.is_empty() { &Value::Null } else { object.value() };
    walked.walk(&mut |path, _| places.extend(fields.contains(&manifest::pointer(path)).then(|| path.to_vec())));
    let secret = Id::core("Secret", &object.id.namespace, &format!("{}-supplied", object.id.name));
    let mut removed = Vec::new();
    for path in places {
        let pointer = manifest::pointer(&path);
        if let Some(key) = take_from_secret(&mut value, &path, &secret.name) {
            supplied.push(format!("its key {key} is for {pointer} of {}", object.id));
        } else if let Some(Step::Item(_)) = path.last() {
            // Without it, the items after it would mean something else.
            left_out.push(LeftOut::whole(&object.id, format!("{pointer} is secret, or is made at random")));
            return None;
        } else {
            value.remove_at(&pointer);
            removed.push(pointer);
        }
    }
    let reason = "its value is secret, or is made at random".into();
    left_out.extend((!removed.is_empty()).then(|| LeftOut { id: object.id.clone(), fields: removed, reason }));
    left_out.extend((!supplied.is_empty()).then(|| LeftOut::whole(&secret, supplied.join("; "))));
    Some(object.with_schemas(value))
}

/// Has a container take a variable or an argument from a Secret, so that it does not start without it. It gives the key.
fn take_from_secret(value: &mut Value, path: &[Step<'_>], secret: &str) -> Option<String> {
    let at = path.iter().rposition(|step| matches!(step, Step::Key("containers" | "initContainers")))?;
    let (above, below) = path.split_at_checked(at + 2)?;
    let container = value.pointer_mut(&manifest::pointer(above))?;
    let (mut variables, name) = (container["env"].items().to_vec(), container["name"].as_str()?.to_owned());
    let position = match below {
        [Step::Key("env"), Step::Item(position), Step::Key("value")] => *position,
        [Step::Key(list @ ("args" | "command")), Step::Item(position)] => {
            let variable = format!("SUPPLIED_{}_{position}", list.to_uppercase());
            *container.get_mut(list)?.get_mut(position)? = format!("$({variable})").into();
            variables.push(json!({"name": variable}));
            variables.len() - 1
        }
        _ => return None,
    };
    let variable = variables.get_mut(position)?;
    let key = format!("{name}.{}", variable["name"].text());
    *variable = json!({"name": variable["name"], "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}});
    container.set(&["env"], variables.into());
    Some(key)
}

/// The parts of a stack that are no objects for a folder.
pub fn beyond_objects(stack: &Stack) -> Vec<LeftOut> {
    let hooks = stack.idle_hooks.iter().chain(&stack.on_demand_hooks);
    let hooks = hooks.filter(|hook| !stack.bundles[hook.bundle].is_omitted && stack.objects.find(&hook.id).is_none());
    let hooks = hooks.map(|hook| LeftOut::whole(&hook.id, "it is a hook that no install runs"));
    let patches = stack.bundles.iter().filter(|bundle| !bundle.is_omitted).flat_map(|bundle| {
        bundle.live_patches.iter().map(|patch| {
            let [group, kind, namespace, name] =
                [&patch.target.group, &patch.target.kind, &patch.target.namespace, &patch.target.name]
                    .map(|part| part.as_deref().unwrap_or_default());
            LeftOut::whole(
                &Id::new(group, kind, namespace, name),
                format!("bundle {} has a live patch for it", bundle.name),
            )
        })
    });
    hooks.chain(patches).collect()
}
