//! `lockstep rollback`, its preview, and the rollback after an install that failed.

use super::connection::{self, Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use super::installer;
use super::session::Session;
use super::user::{self, Signals, User};
use super::{secrets, status};
use crate::apply::{Stop, Summary};
use crate::diagnostic::{Check, Exit, Failure, Finding, Result, Waiver};
use crate::inventory::{Leads, Revision};
use crate::observe::{self, Observer};
use crate::plan::{Item, Options, Plan, Purpose, rollback};

pub struct RollbackRequest {
    /// None for the last good revision before the present one.
    pub revision: Option<u32>,
    /// Its `only` names the bundles that go back. No others do, even if those need them.
    pub options: Options,
}

impl RollbackRequest {
    async fn plan(&self, observer: &Observer, allow: &[Waiver], context: &Context) -> Result<Plan> {
        let stored = observer.snapshot().stored.clone();
        if !stored.exists() {
            // This says why it cannot be read, if that is so.
            observer.cluster.read_inventory(&stored.location).await?;
            let absence = status::not_installed(&observer.cluster, &stored.location.name, &Leads::default()).await;
            return Err(Failure { exit: Exit::Failed, ..absence });
        }
        let target = rollback::target(&stored, self.revision)?;
        context.events.notice(format!("Going to {}.", described(target)));
        let mut rendered = observer.resolve(|snapshot| rollback::restore(snapshot, target, &self.options.only)).await?;
        rendered.settings.allow.extend(allow.iter().cloned());
        context.waive(&rendered.settings.allow);
        secrets::declare(&rendered, &context.events);
        let plan = observe::plan(observer, &rendered, &Options { only: Vec::new(), ..self.options.clone() }).await;
        let note =
            "a revision cannot be edited: choose another, leave this bundle out with --only, or install from the files";
        let plan = plan.map_err(|mut failure| {
            let is_in_input = |finding: &&mut Finding| finding.place.is_some() && !finding.is_warning();
            failure.findings.iter_mut().filter(is_in_input).for_each(|finding| finding.notes.push(note.into()));
            failure
        })?;
        if plan.recording.revision.is_none() {
            let number = target.number;
            context
                .events
                .notice(format!("That is the present content. To go further back, name a revision before {number}."));
        }
        Ok(plan)
    }
}

fn described(Revision { number, origin, outcome, rollback_to, .. }: &Revision) -> String {
    let kind = rollback_to.map_or_else(String::new, |target| format!(", a rollback to {target}"));
    format!("revision {number}{kind}, of {} ({outcome})", origin.time)
}

pub async fn run(
    input: &InputRequest,
    request: &RollbackRequest,
    connection: &Connection,
    user: &impl User,
    context: &Context,
) -> Result<Summary> {
    let events = &context.events;
    let Identity { name, leads, guard, allow } = connection.identify(input)?;
    let prepared = connection.prepare(guard.as_deref(), events).await?;
    events.notice(format!("Rolling back {name} in {}", prepared.endpoint()));
    let stop = user::stop_signal(&user.signals()?, context.began, context.timeout);
    let open = async { Session::find(prepared.connect().await?, &name, &leads, events).await };
    let mut session = user::unless_stopped(&stop, open).await?;
    let is_rehearsal = connection::is_sandbox(session.cluster.endpoint());
    let make = async |observer: &Observer| {
        observer.snapshot().stored.demand_within(input.namespace.as_deref())?;
        request.plan(observer, &allow, context).await
    };
    let plan = session.decide(user, &stop, make).await?;
    let (summary, ..) =
        installer::carry_out(&mut session, &plan, &stop, is_rehearsal, request.options.adopt, None).await?;
    Ok(Summary { took: context.began.elapsed(), ..summary })
}

pub async fn preview(
    input: &InputRequest,
    request: &RollbackRequest,
    connection: &Connection,
    context: &Context,
) -> Result<Plan> {
    let work = async {
        let (cluster, Identity { allow, .. }, location) = status::find(input, connection, context).await?;
        context.events.notice(format!("Comparing with {}", cluster.endpoint()));
        request.plan(&observe::start(&cluster, &location).await?, &allow, context).await
    };
    context.in_time(work).await
}

/// To ask for a rollback beforehand is to agree to what it prunes and replaces. That is never data.
struct Agreeing<'a>(&'a Signals);

impl User for Agreeing<'_> {
    fn signals(&self) -> Result<Signals> {
        Ok(self.0.clone())
    }

    async fn confirm(&self, _: &[Item<'_>]) -> Result<()> {
        Ok(())
    }
}

/// None if the install needs none: it succeeded, changed nothing, or was stopped from outside. It has a timeout of its own.
pub async fn after_failure(
    session: &mut Session,
    plan: &Plan,
    summary: &Summary,
    is_rehearsal: bool,
    signals: &Signals,
    context: &Context,
) -> Option<Result<Summary>> {
    let is_own_failure = summary.exit() == Exit::Failed && !matches!(summary.stop, Some(Stop::LeaseLost(_)));
    let failed = summary.revision.filter(|_| is_own_failure)?;
    let Some(good) = plan.stored.inventory.last_good() else {
        context.events.notice("The stack has no good revision to roll back to.");
        return None;
    };
    let chosen =
        plan.stack.bundles.iter().filter(|bundle| !bundle.is_omitted && !plan.is_pruning).map(|bundle| &bundle.name);
    let only = Vec::from_iter(
        chosen.filter(|name| good.bundles.get(*name).is_some_and(|one| one.rendering.is_some())).cloned(),
    );
    if !plan.is_pruning && only.is_empty() {
        context.events.notice(format!(
            "Revision {} has none of these bundles, so there is nothing to roll back to.",
            good.number
        ));
        return None;
    }
    context.events.notice(format!("Revision {failed} has failed, so it is rolled back."));
    let options = Options { purpose: Purpose::Install, is_named: true, only, adopt: false, delete_data: false };
    let (request, began) = (RollbackRequest { revision: Some(good.number), options }, std::time::Instant::now());
    let (stop, allow) = (user::stop_signal(signals, began, context.timeout), &plan.stack.settings.allow);
    let allow = Vec::from_iter(allow.iter().filter(|waiver| waiver.place.is_some()).cloned());
    let work = async {
        user::unless_stopped(&stop, session.refresh()).await?;
        let make = async |observer: &Observer| {
            let present = observer
                .snapshot()
                .stored
                .inventory
                .revisions
                .last()
                .map(|present| (present.number, present.is_good()));
            if present != Some((failed, false)) {
                let finding = Finding::blocked(
                    Check::Superseded,
                    format!("revision {failed} is no longer the present one, or has succeeded"),
                );
                return Err(finding.hint("see `lockstep history`").blocks());
            }
            request.plan(observer, &allow, context).await
        };
        let plan = session.decide(&Agreeing(signals), &stop, make).await?;
        let (summary, ..) = installer::carry_out(session, &plan, &stop, is_rehearsal, false, None).await?;
        Ok(Summary { took: began.elapsed(), ..summary })
    };
    Some(work.await)
}
