//! One Kustomization for each wave, each after the one before.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::item::{Item, Location};
use super::waves::LAST;
use crate::manifest::{Id, Json, hook};
use crate::readiness;
use crate::stack::{ReadyWhen, Stack};

const NAMESPACE: &str = "flux-system";
const FOLDER: &str = "flux";

pub fn folder(wave: i32) -> String {
    format!("wave-{wave:03}")
}

pub fn adapt(stack: &Stack, item: &mut Item<'_>) {
    item.make_ordinary();
    if item.is_kept {
        item.annotate("kustomize.toolkit.fluxcd.io/prune", "disabled");
    }
    if item.runs_once() {
        item.annotate("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent");
    } else if hook::is_task(item.object) && !item.is_kept {
        item.annotate("kustomize.toolkit.fluxcd.io/force", "enabled");
    }
    if item.is_autoscaled(stack) {
        item.value.remove_at("/spec/replicas");
    }
}

/// The files besides the objects, each with its wave if it has one. A wave that has become empty stays, or nothing
/// would prune what was in it.
pub fn files(
    stack: &Stack,
    (name, location): (&str, &Location),
    items: &[Item<'_>],
    waves: &BTreeSet<i32>,
    prunes: bool,
) -> Vec<(String, Value, Option<i32>)> {
    let source = if location.is_named { name } else { NAMESPACE };
    let kustomization = |name: &str, folder: &str| {
        json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": {
                "sourceRef": {"kind": "GitRepository", "name": source},
                "path": format!("./{}", location.path_of(folder)),
                "interval": "10m",
                "retryInterval": "30s",
                "prune": false,
                "deletionPolicy": "Orphan",
            },
        })
    };
    let mut files = vec![(format!("{FOLDER}/root.yaml"), kustomization(name, FOLDER), None)];
    if let Some(url) = location.repository.as_ref().filter(|_| location.is_named) {
        let spec =
            json!({"url": url, "ref": {"branch": location.branch.as_deref().unwrap_or("main")}, "interval": "1m"});
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        let repository = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata, "spec": spec});
        files.push((format!("{FOLDER}/source.yaml"), repository, None));
    }
    // The first waits for the root, which applies these. So no wave sees a new commit under the settings of an old one.
    let mut before = name.to_owned();
    for wave in waves.iter().copied() {
        let (own, members) =
            (format!("{name}-{}", folder(wave)), Vec::from_iter(items.iter().filter(|item| item.wave == wave)));
        let mut value = kustomization(&own, &folder(wave));
        let after = std::mem::replace(&mut before, own);
        let spec = json!({"dependsOn": [{"name": after}], "prune": prunes, "wait": wave != LAST, "timeout": "15m"});
        json_patch::merge(&mut value["spec"], &spec);
        for (key, rules) in [("healthCheckExprs", health_checks(stack, &members)), ("ignore", ignored(stack, &members))]
        {
            if !rules.is_empty() {
                value["spec"][key] = rules.into();
            }
        }
        files.push((format!("{FOLDER}/{}.yaml", folder(wave)), value, Some(wave)));
        let empty = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": []});
        files.extend(members.is_empty().then(|| (format!("{}/kustomization.yaml", folder(wave)), empty, None)));
    }
    files
}

/// To Flux a custom resource with no status yet is ready. It takes one rule for a kind, so all of a kind must share it.
fn health_checks(stack: &Stack, items: &[&Item<'_>]) -> Vec<Value> {
    let condition = |name: &str| {
        format!(
            "has(status.conditions) && status.conditions.exists(c, c.type == {} && c.status == 'True')",
            json!(name)
        )
    };
    let mut kinds = BTreeMap::<_, BTreeSet<_>>::new();
    for item in items.iter().filter(|item| item.object.id.is_custom()) {
        let rule = match stack.ready_when(item.index) {
            Some(ReadyWhen::Condition(name)) => Some(condition(name)),
            Some(ReadyWhen::Field { pointer, equals }) => pointer.strip_prefix("/status/").map(|path| {
                let keys = path.split('/').map(|key| key.replace("~1", "/").replace("~0", "~"));
                let keys =
                    keys.map(|key| key.parse::<u64>().map_or_else(|_| json!([key]), |item| json!([item])).to_string());
                format!("status{} == {equals}", String::from_iter(keys))
            }),
            Some(ReadyWhen::Applied) => Some("true".into()),
            None => readiness::known_condition(&item.object.id).map(condition),
        };
        kinds.entry(item.object.api()).or_default().insert(rule);
    }
    let shared = kinds
        .into_iter()
        .filter(|(_, rules)| rules.len() == 1)
        .filter_map(|(api, mut rules)| Some((api, rules.pop_first()??)));
    shared.map(|(api, rule)| json!({"apiVersion": api.api_version(), "kind": api.kind, "current": rule})).collect()
}

fn ignored(stack: &Stack, items: &[&Item<'_>]) -> Vec<Value> {
    let rule = |item: &&Item<'_>| {
        let (Id { group, kind, namespace, name }, paths) = (&item.object.id, stack.ignored(item.index));
        // Flux takes each part for a regular expression.
        let parts = [("group", group), ("kind", kind), ("namespace", namespace), ("name", name)];
        let target =
            parts.into_iter().filter(|(_, part)| !part.is_empty()).map(|(key, part)| (key, regex::escape(part)));
        (!paths.is_empty()).then(|| json!({"paths": paths, "target": Value::from_iter(target)}))
    };
    items.iter().filter_map(rule).collect()
}
