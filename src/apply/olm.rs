//! Sees an OLM Subscription through: approves the version that it pins, and waits for that.

use std::time::Duration;

use super::failure_window::FailureWindow;
use super::run::{AppliedObject, Run};
use crate::api::Projection;
use crate::cluster::write;
use crate::diagnostic::Finding;
use crate::manifest::Index;
use crate::observe::Observer;
use crate::readiness::{self, Verdict};
use crate::snapshot::LiveObject;

pub async fn wait(run: &Run<'_>, index: Index, applied: &AppliedObject) -> Result<(), Finding> {
    let LiveObject { id, resource, .. } = &applied.object;
    let look = async || {
        let live = run.cluster.get(resource, &id.namespace, &id.name, Projection::Full).await?.unwrap_or_default();
        let observer = Observer::new(run.cluster, run.plan.stored.clone());
        match observer.resolve(|now| readiness::olm::approvals(now, &run.plan.stack, &live)).await? {
            Ok(approvals) => {
                for approval in approvals {
                    write::send(run.cluster, &approval).await?;
                }
            }
            Err(refusal) => return Ok(Err(refusal)),
        }
        let verdict = observer.resolve(|now| readiness::olm::verdict(now, id, &live)).await?;
        if let Some(fact) = readiness::olm::past_pin(&live).filter(|_| verdict == Verdict::Ready) {
            run.events.notice(format!("{id} is past its `startingCSV`: {fact}."));
        }
        Ok(Ok(verdict))
    };
    let mut failure = FailureWindow::default();
    loop {
        match run.retry(index, |error| error.is(409), look).await {
            Ok(Err(refusal)) => {
                let hint = "pin that version in this stack with `startingCSV`, or approve the InstallPlan yourself";
                return Err(run.failure(index, &format!("{refusal}, which the stack does not pin")).hint(hint));
            }
            Ok(Ok(Verdict::Ready)) => return Ok(()),
            Ok(Ok(Verdict::Waiting(reason))) => {
                run.say(index, reason);
                run.set_status(index, run.status_of(index));
            }
            Ok(Ok(Verdict::Failing(reason))) => {
                let hint = "set `startingCSV` to each version that OLM offers in turn, and install each";
                failure.check(run, index, &reason).map_err(|finding| finding.hint(hint))?;
            }
            Ok(Ok(Verdict::Failed(reason))) => return Err(run.failure(index, &reason)),
            Err(error) => return Err(run.failure(index, &format!("OLM's objects cannot be used: {}", error.message))),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
