//! Each object must fit its schema: that of the incoming CRD, else of the cluster's, or Kubernetes' own.

mod builtin;
mod scalar;
mod walk;
mod workload;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use super::admission;
use super::live::{Live, Question, is_written};
use super::served::kubernetes;
use crate::diagnostic::{Check, Finding, Severity};
use crate::manifest::crd::Crd;
use crate::manifest::{Gvk, Id, Index, Object};
use crate::snapshot::Observed;
use crate::ssa::repeats;
use crate::stack::Stack;
use builtin::Builtins;
pub use scalar::type_of;
pub use walk::{Fault, Problem, Validator};

/// Finding a field's line parses the object again, and more than this would not be read.
const MOST_PER_OBJECT: usize = 20;

fn crd_id(plural: &str, group: &str) -> Id {
    Id::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &format!("{plural}.{group}"))
}

fn written(stack: &Stack, live: Option<&Live>) -> BTreeMap<Gvk, Vec<Index>> {
    let mut by_api: BTreeMap<Gvk, Vec<Index>> = BTreeMap::new();
    for (index, object) in stack.objects.iter().filter(|(index, _)| is_written(live, *index)) {
        by_api.entry(object.api()).or_default().push(index);
    }
    by_api
}

/// The cluster's CRD for a custom kind that the stack does not define.
fn outside_crd(stack: &Stack, live: &Live, api: &Gvk) -> Option<Id> {
    let is_outside = crate::manifest::builtin::find(&api.group, &api.kind).is_none()
        && stack.objects.crd_of(&api.group_kind()).is_none();
    live.snapshot.apis.find(api).filter(|_| is_outside).map(|resource| crd_id(&resource.plural, &api.group))
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    written(stack, Some(live)).keys().filter_map(|api| outside_crd(stack, live, api)).map(Question::Object).collect()
}

fn custom_schema(stack: &Stack, live: Option<&Live>, api: &Gvk) -> Option<Value> {
    if let Some(index) = stack.objects.crd_of(&api.group_kind()) {
        let crd = &stack.objects[index];
        return crd.schema(Crd(crd.value()).position(&api.version)?);
    }
    let Observed::Present(crd) = live?.object(&outside_crd(stack, live?, api)?) else { return None };
    Some(Crd(crd).versions().get(Crd(crd).position(&api.version)?)?["schema"]["openAPIV3Schema"].clone())
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let by_api = written(stack, live);
    let builtins = Builtins::of(by_api.keys());
    let is_newer = kubernetes(stack, live).is_some_and(|version| version.minor > builtin::MINOR);
    let of_api = |(api, indexes): (&Gvk, &Vec<Index>)| {
        let custom = custom_schema(stack, live, api);
        let mut validator = Validator::new(&builtins.definitions);
        let mut findings = Vec::new();
        for object in indexes.iter().map(|index| &stack.objects[*index]) {
            let mut problems = match builtins.roots.get(api) {
                Some(schema) => validator.builtin(schema, object.value()),
                None => validator.custom(custom.as_ref(), &builtins.metadata, object.value()),
            };
            // Those that have no effect are left out of what is sent.
            problems.retain(|problem| problem.fault != Fault::Duplicate || !is_resolved(object, &problem.pointer));
            // A misspelt field would be reported again as a missing one.
            if problems.is_empty() {
                problems = workload::problems(object);
            }
            for problem in problems.into_iter().take(MOST_PER_OBJECT) {
                let doubt = doubt(stack, live, object, &problem, is_newer);
                findings.push(finding(object, problem, doubt));
            }
        }
        findings
    };
    by_api.par_iter().flat_map_iter(of_api).collect()
}

/// Whether this item of a list, or each earlier one of its name, is left out.
fn is_resolved(object: &Object, pointer: &str) -> bool {
    let (needless, value) = (repeats::needless(&object.id, object.value()), object.value());
    let (list, position) = pointer.rsplit_once('/').unwrap_or_default();
    let name = |item: &str| value.pointer(item).map(|item| &item["name"]);
    let earlier = (0..position.parse().unwrap_or(0)).map(|at| format!("{list}/{at}"));
    match list.ends_with("/env") {
        true => earlier.filter(|item| name(item) == name(pointer)).all(|item| needless.contains(&item)),
        false => needless.iter().any(|item| item == pointer),
    }
}

/// Why the server might take the object all the same.
fn doubt(
    stack: &Stack,
    live: Option<&Live>,
    object: &Object,
    problem: &Problem,
    is_newer: bool,
) -> Option<&'static str> {
    match problem.fault {
        Fault::Unknown if is_newer && (!object.id.is_custom() || problem.pointer.starts_with("/metadata/")) => {
            Some("this Kubernetes is newer than lockstep's tables, and may know the field")
        }
        Fault::Missing | Fault::Invalid if admission::may_be_mutated(stack, live, object) => {
            Some("a mutating webhook may put that right")
        }
        Fault::Missing if live.is_some() => Some("the object may have it already, from another manager"),
        _ => None,
    }
}

fn finding(object: &Object, problem: Problem, doubt: Option<&str>) -> Finding {
    let check = match problem.fault {
        Fault::Unknown | Fault::Dropped => Check::UnknownField,
        Fault::Type => Check::WrongType,
        Fault::Missing => Check::MissingField,
        Fault::Invalid | Fault::Malformed => Check::InvalidValue,
        Fault::Duplicate => Check::DuplicateEntry,
    };
    let finding = Finding::blocked(check, format!("{}: {}", object.id, problem.message))
        .at(object.place_of(&problem.pointer))
        .about(&object.id)
        .hint(problem.hint);
    match doubt {
        Some(doubt) => Finding { severity: Severity::Warning, ..finding.note(doubt) },
        None if problem.fault == Fault::Dropped => finding.note("the server would drop it without a word"),
        None => finding,
    }
}
