//! What a refused dry run proves.

use super::compare;
use super::planned::Plan;
use super::step::Step;
use crate::api::ApiError;
use crate::diagnostic::{Check, Finding};
use crate::graph::Graph;
use crate::manifest::Index;
use crate::manifest::builtin::ADMISSION;
use crate::stack::Stack;

/// `known` are the checks' findings: an object that they block already is not reported twice.
pub fn findings(plan: &Plan, known: &[Finding]) -> Vec<Finding> {
    let Plan { stack, graph, steps, .. } = plan;
    let rejected = steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.rejection.as_ref()?)));
    let finding = |(index, error): (Index, &ApiError)| {
        let object = &stack.objects[index];
        let id = Some(object.id.to_string());
        let blocks = |finding: &Finding| {
            !finding.is_warning() && !finding.check.is_some_and(|name| crate::check::is_waived(stack, name, &object.id))
        };
        if known.iter().any(|finding| finding.object == id && blocks(finding)) {
            return None;
        }
        if compare::is_held_by_predecessor(error)
            && (plan.frees_port_for(index)
                || !plan.holders_of_ports(index).is_empty()
                || !plan.holders_of_quota(index, &error.message, 1).is_empty())
        {
            return None;
        }
        let message = format!("the API server refuses {}: {}", object.id, error.message);
        let is_malformed = !error.is_denial() && (error.is_misfit() || matches!(error.code, Some(400 | 413 | 422)));
        Some(object.blame(if is_malformed {
            Finding::blocked(Check::Rejected, message).hint("correct the manifest, or patch it in the stack file")
        } else if may_be_cured(stack, graph, steps, index, error) {
            Finding::warning(Check::Rejected, message)
                .hint("this run first changes what it may depend on, so it is tried all the same")
        } else {
            Finding::blocked(Check::Rejected, message)
                .hint("change the object; or if this run cures the cause, use --allow rejected")
        }))
    };
    rejected.filter_map(finding).collect()
}

/// A denial is about the cluster as it is. It proves nothing if the run changes a prerequisite, a policy, or an
/// object that the denial names.
fn may_be_cured(stack: &Stack, graph: &Graph, steps: &[Step], index: Index, error: &ApiError) -> bool {
    let own_name: &str = &stack.objects[index].id.name;
    let words: Vec<&str> =
        error.message.split(|character: char| !(character.is_alphanumeric() || "-._".contains(character))).collect();
    let mut changed = stack.objects.iter().filter(|(other, _)| *other != index && steps[*other].action().is_change());
    graph.prerequisites(index).any(|edge| steps[edge.from].action().is_change())
        || changed.any(|(_, other)| {
            other.id.group == ADMISSION || (other.id.name != own_name && words.contains(&other.id.name.as_str()))
        })
}
