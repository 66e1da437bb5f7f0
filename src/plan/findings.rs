//! What is wrong with a plan as a whole, and what it could not see.

use super::draft::Draft;
use super::options::Purpose;
use super::permissions::{self, Needs};
use super::planned::Plan;
use super::{adoption, engines, generated, helm_release, members, rebuild, rejections};
use crate::check::{self, Live};
use crate::diagnostic::{Check, Finding, count};
use crate::snapshot::{self, Asking, Snapshot};

pub fn all(plan: &Plan, Draft { options, autoscalers, .. }: &Draft, snapshot: &Snapshot) -> Asking<Vec<Finding>> {
    let writes = (0..plan.steps.len()).filter(|index| plan.steps[*index].action().is_change()).collect();
    let live = Live { snapshot, writes };
    let is_install = options.purpose == Purpose::Install;
    let needs = || {
        if is_install || plan.changes_anything() { Needs::to_install(plan, &snapshot.apis) } else { Needs::default() }
    };
    let others = snapshot::both(
        adoption::refusals(plan, snapshot, options.adopt),
        permissions::missing(snapshot, needs, is_install),
    );
    let ((), (refusals, missing)) = snapshot::both(check::ask(&plan.stack, &live), others)?;

    let mut findings = check::run(&plan.stack, Some(&live));
    findings.extend(rejections::findings(plan, &findings));
    findings.extend(refusals.into_iter().chain(missing).chain(unreadable(plan)));
    findings.extend(members::forbidden_inventory(snapshot).into_iter().chain(missing_state_namespace(snapshot)));
    findings
        .extend(rebuild::strays(snapshot)?.into_iter().chain(rebuild::doubts(plan).into_iter().filter(|_| is_install)));
    for (object, step) in plan.objects() {
        findings.extend(step.payload.generated.frozen.iter().map(|pointer| generated::frozen(object, pointer)));
        if autoscalers.may_scale(&object.id, &step.found) && !object.spec()["replicas"].is_null() {
            let message =
                format!("{} keeps the replicas that someone else set: autoscalers cannot be listed", object.id);
            findings.push(
                object
                    .blame(Finding::warning(Check::Unreadable, message))
                    .hint("ask for `list` on horizontalpodautoscalers"),
            );
        }
    }
    for release in if options.adopt { helm_release::releases(plan, snapshot)? } else { Vec::new() } {
        findings.extend(release.retirement.as_ref().err().map(|cause| release.warning(cause)));
    }
    findings.extend(engines::findings(plan, snapshot)?);
    findings.extend(plan.removals.findings.iter().cloned());
    Ok(findings)
}

fn unreadable(plan: &Plan) -> Option<Finding> {
    let unread = Vec::from_iter(plan.objects().filter_map(|(object, step)| Some((&object.id, step.found.error()?))));
    let secrets = unread.iter().filter(|(id, _)| id.is_secret()).count();
    let causes = unread.iter().take(3).map(|(id, error)| format!("{id}: {}", error.message));
    let values =
        format!("nor is a new value in the input for {}: only the live ones could tell", count(secrets, "Secret"));
    let message = format!("{} could not be read, so drift there is not seen", count(unread.len(), "object"));
    let finding = Finding::warning(Check::Unreadable, message).hint("the plan goes by the inventory for these");
    (!unread.is_empty()).then(|| causes.chain((secrets > 0).then_some(values)).fold(finding, Finding::note))
}

fn missing_state_namespace(snapshot: &Snapshot) -> Option<Finding> {
    let namespace = &snapshot.stored.location.namespace;
    snapshot.lacks_namespace(namespace).then(|| {
        Finding::blocked(
            Check::MissingNamespace,
            format!("the Namespace {namespace}, for the inventory, does not exist"),
        )
        .hint("create it first, even if a bundle defines it; or choose another with `stateNamespace` or --state-namespace")
    })
}
