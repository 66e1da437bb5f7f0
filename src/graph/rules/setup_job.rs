//! Jobs that set up a webhook: one makes its serving certificate, another writes the CA into its configuration.
//! Only their permissions and their arguments say so.

use super::context::{Context, Workload};
use crate::graph::Edge;
use crate::manifest::builtin::ADMISSION;
use crate::manifest::hook::Phase;
use crate::manifest::{Id, Index};

pub fn edges(context: &Context<'_>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for job in jobs(context) {
        let injected = injected_by(context, job);
        edges.extend(
            injected
                .iter()
                .map(|configuration| Edge::applied(*configuration, job.index, "it patches this configuration")),
        );
        if !injected.is_empty() || !job.grant.names(&["create"], "", "secrets") {
            continue;
        }
        let makes = |id: &Id| {
            id.is_secret() && context.objects.find(id).is_none() && flags(job).any(|(_, value)| value == id.name)
        };
        for (index, pod) in context.objects.workloads_in(job.pod.namespace) {
            if pod.references().iter().any(|reference| reference.required && makes(&reference.id)) {
                edges.push(Edge::applied(job.index, index, "this Job makes a Secret that its pods use"));
            }
        }
    }
    edges
}

pub(super) fn jobs<'c>(context: &'c Context<'_>) -> impl Iterator<Item = &'c Workload<'c>> {
    context.workloads.iter().filter(|workload| context.objects[workload.index].id.is_job())
}

/// The webhook configurations that a Job may update, and either names or follows as a Helm post-hook.
pub(super) fn injected_by(context: &Context<'_>, job: &Workload<'_>) -> Vec<Index> {
    let may_update =
        |kind: &str| job.grant.names(&["update", "patch"], ADMISSION, &format!("{}s", kind.to_lowercase()));
    if !may_update("MutatingWebhookConfiguration") && !may_update("ValidatingWebhookConfiguration") {
        return Vec::new();
    }
    let is_post_hook = context.stack.phase(job.index) == Some(Phase::Post);
    let injected = context.objects.webhook_configurations().filter(|(_, configuration)| {
        let named = flags(job).any(|(flag, value)| flag.contains("webhook") && value == configuration.id.name);
        may_update(&configuration.id.kind)
            && (named || (is_post_hook && context.is_in(job.index, configuration.bundle)))
    });
    injected.map(|(index, _)| index).collect()
}

/// Each `--flag=value`, and each argument with the one after it.
fn flags<'a>(job: &Workload<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let joined = job.pod.arguments().filter_map(|argument| argument.split_once('='));
    joined.chain(job.pod.arguments().zip(job.pod.arguments().skip(1)))
}
