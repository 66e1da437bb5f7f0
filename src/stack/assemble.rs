//! Rendered bundles to one set of objects, each with its final identity.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::hooks::Hooks;
use super::{Bundle, ReadyWhen, Rendered, Settings};
use crate::diagnostic::{Check, Finding, Place};
use crate::manifest::crd::Crd;
use crate::manifest::discovery::Discovery;
use crate::manifest::hook::{self, Phase, ReleaseAction};
use crate::manifest::{GroupKind, Id, Index, Object, Objects, builtin};

pub struct Stack {
    pub settings: Settings,
    pub bundles: Vec<Bundle>,
    pub objects: Objects,
    /// For each bundle.
    pub actions: Vec<ReleaseAction>,
    /// The Namespaces that no manifest defines, and that a bundle's `namespace` asks for.
    pub implied: Vec<Id>,
    /// Hooks that count in their bundle's hash, and that its action does not apply.
    pub idle_hooks: Vec<Object>,
    /// Hooks that run on a delete, a rollback or a test, and on no install or upgrade.
    pub on_demand_hooks: Vec<Object>,
    /// The ordinary objects that also take the place of a pre-hook of their name, each with its weight.
    stand_ins: HashMap<Id, i64>,
    /// The objects that `--only` leaves out.
    pub omitted: Vec<Object>,
    /// What reading, rendering and assembling found.
    pub findings: Vec<Finding>,
}

/// What assembling needs to know of the cluster.
pub struct AssembleContext<'a> {
    pub apis: Option<&'a Discovery>,
    /// Whether a bundle, given with its objects, is installed already.
    pub is_installed: &'a dyn Fn(&Bundle, &[Object]) -> bool,
    /// The Namespaces that the user may neither read nor create. One that a bundle only implies is taken to exist.
    pub given: &'a [Id],
}

impl AssembleContext<'_> {
    /// As if the cluster were empty.
    pub fn offline() -> Self {
        Self { apis: None, given: &[], is_installed: &|_, _| false }
    }
}

pub fn assemble(rendered: Rendered, context: &AssembleContext<'_>) -> Stack {
    let Rendered { settings, bundles: mut contents, mut findings } = rendered;
    let crds = contents
        .iter()
        .flat_map(|(_, objects)| objects)
        .filter(|object| object.id.is_crd())
        .map(|crd| Crd(crd.value()));
    let scopes: HashMap<GroupKind, bool> = crds.map(|crd| (crd.group_kind(), crd.namespaced())).collect();
    let mut actions = Vec::new();
    let mut hooks = Hooks::default();
    for (position, (bundle, objects)) in contents.iter_mut().enumerate() {
        for object in objects.iter_mut() {
            object.bundle = position;
            findings.extend(hook::unknown_event_of(object).map(|finding| object.blame(finding)));
            place_in_namespace(object, bundle, &scopes, context);
        }
        let action = match settings.rollback_to {
            Some(_) => ReleaseAction::Rollback,
            None if (context.is_installed)(bundle, objects) => ReleaseAction::Upgrade,
            None => ReleaseAction::Install,
        };
        hooks.sort_out(objects, action, &mut findings);
        actions.push(action);
    }
    let (bundles, objects): (Vec<Bundle>, Vec<Vec<Object>>) = contents.into_iter().unzip();
    let mut merged = merge(&bundles, objects.into_iter().flatten().collect(), &mut findings);
    let implied = imply_namespaces(&bundles, &mut merged, &mut findings);
    merged.retain(|id, _| !(implied.contains(id) && context.given.contains(id)));
    let objects = Objects::new(merged.into_values().collect());
    let Hooks { idle: idle_hooks, on_demand: on_demand_hooks, stand_ins } = hooks;
    Stack {
        settings,
        bundles,
        objects,
        actions,
        implied,
        idle_hooks,
        on_demand_hooks,
        stand_ins,
        omitted: Vec::new(),
        findings,
    }
}

fn place_in_namespace(
    object: &mut Object,
    bundle: &Bundle,
    scopes: &HashMap<GroupKind, bool>,
    context: &AssembleContext<'_>,
) {
    let kind = object.id.group_kind();
    let namespaced = (builtin::find(&kind.group, &kind.kind).map(|builtin| builtin.namespaced))
        .or_else(|| scopes.get(&kind).copied())
        .or_else(|| Some(context.apis?.preferred(&kind)?.namespaced));
    match namespaced {
        Some(false) => object.set_namespace(""),
        Some(true) if object.id.namespace.is_empty() => {
            object.set_namespace(bundle.default_namespace());
        }
        // The scope of a kind that appears at run time is not known yet, so it stays as written.
        _ => {}
    }
}

/// Identical copies become one object, in the bundle whose name sorts first.
fn merge(bundles: &[Bundle], mut objects: Vec<Object>, findings: &mut Vec<Finding>) -> BTreeMap<Id, Object> {
    objects.sort_by(|one, other| {
        (&bundles[one.bundle].name, &one.place).cmp(&(&bundles[other.bundle].name, &other.place))
    });
    let mut merged = BTreeMap::new();
    for object in objects {
        match merged.entry(object.id.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(object)),
            Entry::Occupied(entry) => {
                let first = entry.into_mut();
                if first.id.is_crd() && first.bundle == object.bundle && bundles[first.bundle].is_chart {
                    findings.extend(shadowed_crd(first, &object));
                } else if !first.same_content(&object) {
                    findings.push(conflict(bundles, first, &object));
                }
                if !first.bundles().any(|bundle| bundle == object.bundle) {
                    first.copies_in.push(object.bundle);
                }
            }
        }
    }
    merged
}

/// A chart and its subcharts may each ship a CRD. Helm creates the first, which is the outermost chart's, and skips the rest.
fn shadowed_crd(first: &Object, second: &Object) -> Option<Finding> {
    (first.full()["spec"] != second.full()["spec"]).then(|| {
        let message = format!("its chart has two different definitions of {}, and the first counts", first.id);
        let finding = Finding::warning(Check::ConflictingDefinitions, message);
        second.blame(finding).note(format!("the first is at {}", first.place)).hint("update the subchart, or the chart")
    })
}

fn conflict(bundles: &[Bundle], first: &Object, second: &Object) -> Finding {
    let finding =
        Finding::blocked(Check::ConflictingDefinitions, format!("{} has two different definitions", first.id))
            .note(format!("one in bundle {}, at {}", bundles[first.bundle].name, first.place))
            .note(format!("one in bundle {}, at {}", bundles[second.bundle].name, second.place))
            .hint("keep one of them; in a stack file, a patch with `delete: true` drops the other");
    second.blame(finding)
}

fn imply_namespaces(bundles: &[Bundle], merged: &mut BTreeMap<Id, Object>, findings: &mut Vec<Finding>) -> Vec<Id> {
    let mut by_name: Vec<(usize, &Bundle)> = bundles.iter().enumerate().collect();
    by_name.sort_by_key(|(_, bundle)| &bundle.name);
    let mut implied = Vec::new();
    for (position, bundle) in by_name {
        let Some(name) = bundle.namespace.as_deref().filter(|name| !builtin::NAMESPACES.contains(name)) else {
            continue;
        };
        let Entry::Vacant(entry) = merged.entry(Id::namespace(name)) else { continue };
        let place = bundle.place.clone().unwrap_or_else(|| Place::file("--namespace"));
        match Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}), place) {
            Ok(mut namespace) => {
                namespace.bundle = position;
                implied.push(entry.insert(namespace).id.clone());
            }
            Err(finding) => findings.push(finding),
        }
    }
    implied
}

impl Stack {
    pub fn bundle_of(&self, index: Index) -> &Bundle {
        &self.bundles[self.objects[index].bundle]
    }

    pub fn bundle_named(&self, name: &str) -> Option<usize> {
        self.bundles.iter().position(|bundle| bundle.name == name)
    }

    /// The bundle that says that it makes this kind at run time.
    pub fn provider_of(&self, kind: &GroupKind) -> Option<usize> {
        self.bundles
            .iter()
            .position(|bundle| bundle.provides.iter().any(|api| api.group == kind.group && api.kind == kind.kind))
    }

    /// The phase of a hook, or of what stands in for one.
    pub fn phase(&self, index: Index) -> Option<Phase> {
        let object = &self.objects[index];
        self.stand_ins.get(&object.id).map(|_| Phase::Pre).or_else(|| hook::phase(object, self.actions[object.bundle]))
    }

    /// Its place within its phase: see [`hook::rank`].
    pub fn rank(&self, index: Index) -> (i64, Option<&str>) {
        let object = &self.objects[index];
        self.stand_ins.get(&object.id).map_or_else(|| hook::rank(object), |weight| (*weight, None))
    }

    /// Its bundle's own rule for when it is ready. The last one that matches counts.
    pub fn ready_when(&self, index: Index) -> Option<&ReadyWhen> {
        let mut rules = self.bundle_of(index).ready.iter().rev();
        rules.find(|rule| rule.target.matches(&self.objects[index].id)).map(|rule| &rule.when)
    }

    /// The JSON pointers that its bundle leaves to others.
    pub fn ignored(&self, index: Index) -> Vec<String> {
        let rules = self.bundle_of(index).ignore.iter().filter(|rule| rule.target.matches(&self.objects[index].id));
        rules.flat_map(|rule| rule.fields.iter().cloned()).collect()
    }
}
