//! What a pod cannot start without should exist. Operators make many such objects at run time, so this only
//! warns, and keeps quiet about any that something in the input could be making.

use std::collections::{BTreeMap, BTreeSet};

use super::apis::needed_by;
use super::live::{Live, Question, is_written};
use crate::diagnostic::{Check, Finding};
use crate::manifest::access::Access;
use crate::manifest::{Id, Index, Json, builtin};
use crate::snapshot::Observed;
use crate::stack::Stack;

fn dangling(stack: &Stack, live: Option<&Live>) -> BTreeMap<Id, Vec<Index>> {
    let mut users: BTreeMap<Id, Vec<Index>> = BTreeMap::new();
    for (index, pod) in stack.objects.workloads().filter(|(index, _)| is_written(live, *index)) {
        for reference in pod.references().into_iter().filter(|reference| reference.required) {
            if stack.objects.find(&reference.id).is_none() && !comes_with_cluster(&reference.id) {
                users.entry(reference.id).or_default().push(index);
            }
        }
    }
    if users.is_empty() {
        return users;
    }
    let (named, creatable) = (named(stack), creatable(stack, &users));
    let is_made = |id: &Id| named.contains(id.name.as_str()) || creatable.contains(&(&id.namespace, &id.kind));
    users.iter().filter(|(id, _)| !is_made(id)).map(|(id, users)| (id.clone(), users.clone())).collect()
}

fn comes_with_cluster(id: &Id) -> bool {
    match id.kind.as_str() {
        "ServiceAccount" => id.name == "default",
        "ConfigMap" => id.name == "kube-root-ca.crt",
        "Secret" | "PersistentVolumeClaim" => false,
        // Classes and drivers are the platform's to provide.
        _ => true,
    }
}

/// The names that custom resources, as a Certificate does, and annotations on Services ask an operator to make.
fn named(stack: &Stack) -> BTreeSet<&str> {
    let mut names: BTreeSet<&str> = BTreeSet::new();
    for (_, object) in stack.objects.iter() {
        if object.id.is_custom() {
            names.insert(&object.id.name);
            object.spec().walk(&mut |_, value| names.extend(value.as_str()));
        } else if object.id.is("", "Service") {
            names.extend(object.value()["metadata"]["annotations"].entries().map(|(_, value)| value.text()));
        }
    }
    names
}

/// The namespaces and kinds in which a workload of that same namespace may create Secrets or ConfigMaps.
fn creatable<'a>(stack: &Stack, wanted: &'a BTreeMap<Id, Vec<Index>>) -> BTreeSet<(&'a str, &'a str)> {
    let access = Access::new(&stack.objects);
    let mut places: BTreeSet<(&str, &str)> =
        wanted.keys().map(|id| (id.namespace.as_str(), id.kind.as_str())).collect();
    places.retain(|(namespace, kind)| {
        let Some(known) = builtin::find("", kind).filter(|_| matches!(*kind, "Secret" | "ConfigMap")) else {
            return false;
        };
        stack.objects.workloads_in(namespace).any(|(_, pod)| {
            let grant = access.of(&pod.service_account());
            grant
                .resources(&["create"])
                .any(|(group, name)| matches!(group, "" | "*") && (name == "*" || name == known.plural))
        })
    });
    places
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    dangling(stack, Some(live)).into_keys().map(Question::Metadata).collect()
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let judge = |(id, users): (Id, Vec<Index>)| {
        let message = match live.map(|live| live.metadata(&id)) {
            None => format!("the input does not define {id}"),
            Some(Observed::Absent) => format!("neither the cluster nor the input has {id}"),
            Some(Observed::Present(_) | Observed::Unknown(_)) => return None,
        };
        let hint = "the pods cannot start without it: add it, unless something makes it at run time";
        needed_by(stack, Finding::warning(Check::MissingReference, message).hint(hint), &users)
    };
    dangling(stack, live).into_iter().filter_map(judge).collect()
}
