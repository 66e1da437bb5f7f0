//! What can be known before the first write. Each check is one file: a pure function from the stack, and
//! what is known of the cluster, to findings. It blocks on what is proven, and warns on the rest.

mod apis;
mod live;
mod names;
mod namespaces;
mod requires;
mod served;
mod verdict;
mod versions;

use rayon::prelude::*;

use crate::diagnostic::Finding;
use crate::stack::Stack;
pub use live::{Live, Question};
pub use names::NAMES;
pub use verdict::verdict;

type Check = fn(&Stack, Option<&Live>) -> Vec<Finding>;

const CHECKS: &[Check] = &[apis::check, namespaces::check, requires::check];

/// Every finding, those of reading and rendering included. With no cluster, the checks assume an empty one.
pub fn run(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = CHECKS.par_iter().flat_map_iter(|check| check(stack, live)).collect();
    findings.extend(stack.findings.iter().cloned());
    findings.sort();
    findings.dedup();
    findings
}
