//! Every object's Namespace must exist, or be part of the input.

use std::collections::BTreeMap;

use super::apis::needed_by;
use super::live::{Live, Question, is_written};
use crate::diagnostic::{Check, Finding};
use crate::manifest::{Id, Index, builtin};
use crate::snapshot::Observed;
use crate::stack::Stack;

/// The Namespaces that the run writes into and does not define, with the objects in them.
fn outside<'a>(stack: &'a Stack, live: Option<&Live>) -> BTreeMap<&'a str, Vec<Index>> {
    let mut users: BTreeMap<&str, Vec<Index>> = BTreeMap::new();
    for (index, object) in stack.objects.iter().filter(|(index, _)| is_written(live, *index)) {
        users.entry(&object.id.namespace).or_default().push(index);
    }
    users.retain(|name, _| !name.is_empty() && !is_defined(stack, name));
    users
}

/// Whether the input defines it, or every cluster has it.
pub fn is_defined(stack: &Stack, name: &str) -> bool {
    builtin::NAMESPACES.contains(&name) || stack.objects.find(&Id::namespace(name)).is_some()
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    outside(stack, Some(live)).into_keys().map(|name| Question::Metadata(Id::namespace(name))).collect()
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let judge = |(name, users): (&str, Vec<Index>)| {
        let create = match stack.settings.has_file {
            true => format!("define it in a manifest, or give the bundle `namespace: {name}` to have it created"),
            false => format!("define it in a manifest, or pass `-n {name}` to have it created"),
        };
        let (message, hint) = match live.map(|live| live.namespace(name)) {
            None => (format!("the input does not define Namespace {name}"), create),
            Some(Observed::Absent) => (format!("neither the cluster nor the input has Namespace {name}"), create),
            Some(Observed::Present(found)) if !found["metadata"]["deletionTimestamp"].is_null() => {
                (format!("Namespace {name} is being deleted"), format!("wait until it is gone; then {create}"))
            }
            Some(Observed::Present(_) | Observed::Unknown(_)) => return None,
        };
        needed_by(stack, Finding::blocked(Check::MissingNamespace, message).hint(hint), &users)
    };
    outside(stack, live).into_iter().filter_map(judge).collect()
}
