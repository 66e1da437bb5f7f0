//! What an object's *readiness* relies on. These are no edges, since nothing is held back for them. They keep an
//! inferred edge from causing a deadlock, as when cert-manager's pods would wait for a webhook whose certificate
//! cert-manager has yet to issue.

use super::context::{Context, Workload};
use super::{issuing, setup_job};
use crate::manifest::builtin::ADMISSION;
use crate::manifest::crd::Crd;
use crate::manifest::{Id, Index, service};

const WRITES: &[&str] = &["update", "patch"];

/// Each pair is what is relied on, then what relies on it.
pub fn pairs(context: &Context<'_>) -> Vec<(Index, Index)> {
    let mut pairs = Vec::new();
    for (index, caller) in context.objects.iter().filter(|(_, object)| !object.id.is_crd()) {
        let backends = service::called_by(caller).into_iter().flat_map(|port| context.objects.behind(&port.service));
        pairs.extend(backends.map(|backend| (backend, index)));
    }
    pairs.extend(issuing::edges(context).into_iter().map(|edge| (edge.from, edge.to)));
    for job in setup_job::jobs(context) {
        pairs.extend(setup_job::injected_by(context, job).into_iter().map(|configuration| (job.index, configuration)));
    }
    pairs.extend(
        setup_job::edges(context)
            .into_iter()
            .filter(|edge| context.is_workload(edge.from))
            .map(|edge| (edge.from, edge.to)),
    );
    pairs.extend(controllers(context));
    pairs.extend(ca_injection(context));
    pairs
}

/// A custom resource relies on the workloads that may write its status.
fn controllers(context: &Context<'_>) -> Vec<(Index, Index)> {
    let mut pairs = Vec::new();
    for workload in &context.workloads {
        let mut crds = Vec::new();
        for (group, resource) in workload.grant.resources(WRITES) {
            match resource.strip_suffix("/status").unwrap_or(resource) {
                "*" => crds.extend(context.crds_by_group.get(group).into_iter().flatten()),
                plural if plural != resource => crds.extend(context.objects.crd_named(group, plural)),
                _ => {}
            }
        }
        crds.sort_unstable();
        crds.dedup();
        for crd in crds.into_iter().map(|crd| Crd(context.objects[crd].value())) {
            pairs.extend(
                context.objects.of_kind(crd.group(), crd.kind()).map(|(instance, _)| (workload.index, instance)),
            );
        }
    }
    pairs
}

/// A webhook that asks cert-manager for its CA relies on that Certificate, and on the injector.
fn ca_injection(context: &Context<'_>) -> Vec<(Index, Index)> {
    let injects = |workload: &&Workload<'_>| {
        workload.grant.names(WRITES, ADMISSION, "validatingwebhookconfigurations")
            && workload.grant.names(&["watch"], "cert-manager.io", "certificates")
    };
    let injectors: Vec<Index> = context.workloads.iter().filter(injects).map(|workload| workload.index).collect();
    let mut pairs = Vec::new();
    for (index, configuration) in context.objects.webhook_configurations() {
        let from = configuration.annotation("cert-manager.io/inject-ca-from");
        let Some(from) = from.or(configuration.annotation("cert-manager.io/inject-ca-from-secret")) else { continue };
        let (namespace, name) = from.split_once('/').unwrap_or_default();
        let certificate = context.objects.find(&Id::new("cert-manager.io", "Certificate", namespace, name));
        pairs.extend(injectors.iter().copied().chain(certificate).map(|needed| (needed, index)));
    }
    pairs
}
