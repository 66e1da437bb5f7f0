//! What can be known before the first write. Each check is one file: a pure function from the stack, and
//! what is known of the cluster, to findings. It blocks on what is proven, and warns on the rest.

mod admission;
mod apis;
mod callers;
mod ciphertext;
mod crd_fields;
mod crd_risks;
mod crd_upgrade;
mod dead_webhook;
mod deadlock;
mod dependencies;
mod floating;
mod limits;
mod live;
mod named;
mod namespaces;
mod references;
mod requires;
mod rules;
mod schema;
mod served;
mod steps;
mod verdict;
mod versions;
mod wiring;

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::diagnostic::{Exit, Failure, Finding};
use crate::snapshot::{self, Asking, Snapshot};
use crate::stack::Stack;
pub use crd_fields::{crd_losses, stranded};
pub use crd_risks::crd_risks;
pub use live::Live;
use live::Question;
pub use steps::skipped_minor;
pub use verdict::{is_covered, is_waived, verdict};
pub use versions::{betas_in, stable_since};

type Judge = fn(&Stack, Option<&Live>) -> Vec<Finding>;

const CHECKS: &[Judge] = &[
    schema::check,
    apis::check,
    ciphertext::check,
    crd_upgrade::check,
    dead_webhook::check,
    deadlock::check,
    dependencies::check,
    floating::check,
    limits::check,
    named::check,
    namespaces::check,
    references::check,
    requires::check,
    rules::check,
    steps::check,
    wiring::check,
];

type Ask = fn(&Stack, &Live) -> Vec<Question>;

const ASKS: &[Ask] = &[
    admission::questions,
    crd_upgrade::questions,
    dead_webhook::questions,
    dependencies::questions,
    namespaces::questions,
    references::questions,
    schema::questions,
    wiring::questions,
];

/// Succeeds once the checks know all that they want to. An answer can raise more questions.
pub fn ask(stack: &Stack, live: &Live) -> Asking<()> {
    let questions = BTreeSet::from_iter(ASKS.iter().flat_map(|ask| ask(stack, live)));
    let answers = snapshot::all(questions.iter().map(|question| live.ask(question)));
    snapshot::both(answers, crd_upgrade::losses(stack, live)).map(drop)
}

/// For a stack that has no order: its cycle, with all that can be found without one.
pub fn beside_cycle(mut failure: Failure, stack: &Stack, snapshot: &Snapshot) -> Asking<Failure> {
    if failure.exit != Exit::Blocked {
        return Ok(failure);
    }
    let live = Live { snapshot, writes: (0..stack.objects.len()).collect() };
    ask(stack, &live)?;
    failure.findings.extend(run(stack, Some(&live)));
    Ok(verdict(failure.findings.clone(), &stack.settings.allow).err().unwrap_or(failure))
}

/// Every finding, those of reading and rendering included. With no cluster, the checks assume an empty one.
pub fn run(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = CHECKS.par_iter().flat_map_iter(|check| check(stack, live)).collect();
    findings.extend(stack.findings.iter().cloned());
    findings.sort();
    findings.dedup();
    findings
}
