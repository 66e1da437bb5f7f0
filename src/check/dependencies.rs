//! What a `depends-on` annotation names outside the stack should exist. An operator may still make it, so this only
//! warns, and the run waits for it.

use super::live::{Live, Question, is_written};
use crate::diagnostic::{Check, Finding};
use crate::graph;
use crate::manifest::{Id, Object};
use crate::snapshot::Observed;
use crate::stack::Stack;

fn dependencies<'a>(stack: &'a Stack, live: Option<&'a Live>) -> impl Iterator<Item = (&'a Object, Id)> {
    let written = stack.objects.iter().filter(move |(index, _)| is_written(live, *index));
    written.flat_map(|(_, object)| graph::outside_dependencies(stack, object).into_iter().map(move |id| (object, id)))
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    dependencies(stack, Some(live)).map(|(_, id)| Question::Metadata(id)).collect()
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let judge = |(object, id): (&Object, Id)| {
        let which = match live.map(|live| live.metadata(&id)) {
            None => "the stack does not define",
            Some(Observed::Absent) => "neither the stack nor the cluster has",
            Some(Observed::Unknown(_)) => "cannot be read",
            Some(Observed::Present(_)) => return None,
        };
        let finding = Finding::warning(Check::DependsOn, format!("{} depends on {id}, which {which}", object.id));
        Some(
            object
                .blame(finding)
                .hint("`install` waits until it is ready: add it to the stack, or correct the annotation"),
        )
    };
    dependencies(stack, live).filter_map(judge).collect()
}
