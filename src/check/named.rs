//! A kind that a custom resource names, as a metacontroller names its children, should be served. Only the
//! operator knows what the name means, so this only warns.

use std::collections::{BTreeMap, BTreeSet};

use super::apis::{how_to_provide, needed_by};
use super::live::{Live, is_written};
use super::served::{Served, served};
use crate::diagnostic::{Check, Finding};
use crate::manifest::crd::Crd;
use crate::manifest::references::{self, NamedKind};
use crate::manifest::{GroupKind, Gvk, Index, builtin};
use crate::stack::Stack;

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let mut users = BTreeMap::new();
    for (index, object) in
        stack.objects.iter().filter(|(index, object)| object.id.is_custom() && is_written(live, *index))
    {
        for NamedKind { group, version, name, pointer } in references::kinds(object) {
            // Without a version, `group` and `kind` may mean anything.
            let api = Gvk { group, version, kind: name.into() };
            if api.is_well_formed() {
                users.entry(api).or_insert((pointer, BTreeSet::new())).1.insert(index);
            }
        }
    }
    let judge = |(api, (pointer, users)): (Gvk, (String, BTreeSet<Index>))| {
        let by_kind = Gvk { kind: kind_of(stack, live, &api)?, ..api.clone() };
        let note = match served(stack, live, &by_kind) {
            Served::No(reason) => reason,
            Served::Removed(removal) => Some(format!("it was removed in Kubernetes 1.{}", removal.minor)),
            Served::Yes | Served::Undeclared | Served::Unknown(_) => return None,
        };
        let hint = match api.kind.starts_with(char::is_uppercase) {
            true => how_to_provide(stack, live, &api),
            false => "add the bundle that defines it, or the operator may wait for it forever".into(),
        };
        let finding =
            Finding::warning(Check::NamedApi, format!("a custom resource names {api}, which nothing provides"));
        let users: Vec<Index> = users.into_iter().collect();
        let finding = needed_by(stack, Finding { notes: note.into_iter().collect(), ..finding.hint(hint) }, &users)?;
        Some(finding.at(stack.objects[*users.first()?].place_of(&pointer)))
    };
    users.into_iter().filter_map(judge).collect()
}

/// The kind that a plural stands for, or else the name as it is. None if a declared API may be meant, whose
/// plural is not known.
fn kind_of(stack: &Stack, live: Option<&Live>, api: &Gvk) -> Option<String> {
    if api.kind.starts_with(char::is_uppercase) {
        return Some(api.kind.clone());
    }
    let in_stack = || stack.objects.crd_named(&api.group, &api.kind).map(|crd| Crd(stack.objects[crd].value()).kind());
    let built_in = || builtin::KINDS.iter().find(|known| known.group == api.group && known.plural == api.kind);
    let in_cluster =
        || live?.snapshot.apis.all().find(|known| known.api.group == api.group && known.plural == api.kind);
    let kind = in_stack().or_else(|| Some(built_in()?.kind)).or_else(|| Some(in_cluster()?.api.kind.as_str()));
    let mut declared = stack.bundles.iter().flat_map(|bundle| &bundle.provides).chain(&stack.settings.assumes);
    let may_be = |GroupKind { group, kind }: GroupKind| {
        group == api.group && api.kind.starts_with(kind.to_lowercase().trim_end_matches('y'))
    };
    match kind {
        Some(kind) => Some(kind.into()),
        None => (!declared.any(|known| may_be(known.group_kind()))).then(|| api.kind.clone()),
    }
}
