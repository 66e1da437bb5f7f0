//! `lockstep test`

use std::sync::Arc;

use super::connection::{Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use super::session::{self, Decision, Session};
use super::user::{self, User};
use crate::apply::{HookRunner, InventoryWriter, Stop, Summary};
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::event::Events;
use crate::inventory::StoredInventory;
use crate::observe::Observer;
use crate::plan::on_demand::{BundleHooks, TEST};
use crate::plan::{Item, Removals};
use crate::snapshot::{self, Asking, Snapshot};

struct Tests {
    stored: Arc<StoredInventory>,
    bundles: Vec<BundleHooks>,
    /// Always empty.
    removals: Removals,
}

impl Decision for Tests {
    fn losses(&self) -> Vec<Item<'_>> {
        Vec::new()
    }

    fn removals(&self) -> &Removals {
        &self.removals
    }

    fn announce(&self, events: &Events) {
        if !self.bundles.iter().any(BundleHooks::runs_any) {
            events.notice("No test hooks are on record. An install records those of its charts.");
        }
    }
}

impl Tests {
    fn plan(snapshot: &Snapshot, only: &[String]) -> Asking<Result<Self>> {
        let StoredInventory { inventory, location, .. } = &*snapshot.stored;
        let installed = inventory.bundle_names();
        if installed.is_empty() {
            let finding = Finding::error(format!("no stack named {} is installed here", location.name));
            return Ok(Err(finding.hint("check --name, --context and --state-namespace").failed()));
        }
        if let Some(name) = only.iter().find(|name| !installed.contains(name)) {
            let finding = Finding::error(format!("the stack {} has no bundle named `{name}` installed", location.name));
            return Ok(Err(finding.hint(format!("the bundles are: {}", abridge(installed, 40))).bad_input()));
        }
        let chosen = inventory
            .renderings
            .keys()
            .filter(|bundle| (only.is_empty() || only.contains(bundle)) && inventory.has_hooks(bundle));
        let bundles = snapshot::all(chosen.map(|bundle| BundleHooks::to_test(snapshot, bundle)))?;
        let bundles = Failure::collect(
            bundles.into_iter().map(|hooks| hooks.map_err(|finding| Failure::new(Exit::Failed, vec![finding]))),
        );
        Ok(bundles.map(|bundles| Self { stored: snapshot.stored.clone(), bundles, removals: Removals::default() }))
    }
}

/// A failure ends the tests of its bundle, and no others.
pub async fn run(input: InputRequest, connection: &Connection, user: &impl User, context: &Context) -> Result<Summary> {
    let events = &context.events;
    let Identity { name, leads, guard, allow } = connection.identify(&input)?;
    context.waive(&allow);
    let prepared = connection.prepare(guard.as_deref(), events).await?;
    events.notice(format!("Testing {name} in {}", prepared.endpoint()));
    let stop = user::stop_signal(&user.signals()?, context.began, context.timeout);
    let open = async { Session::find(prepared.connect().await?, &name, &leads, events).await };
    let mut session = user::unless_stopped(&stop, open).await?;
    let plan = async |observer: &Observer| {
        observer.snapshot().stored.demand_within(input.namespace.as_deref())?;
        observer.resolve(|snapshot| Tests::plan(snapshot, &input.only)).await
    };
    let Tests { stored, bundles, .. } = session.decide(user, &stop, plan).await?;

    let cluster = session.cluster.clone();
    let inventory = InventoryWriter::new(&cluster, &stored, stored.inventory.clone());
    let runner = HookRunner::new(&cluster, &stored, events);
    let work = async {
        for hooks in &bundles {
            runner.run(hooks, TEST, &inventory).await;
        }
    };
    let mut summary = Summary { name: stored.location.name.clone(), ..Summary::default() };
    summary.stop = session.hold(stop, work).await.err();
    if !matches!(summary.stop, Some(Stop::LeaseLost(_))) {
        summary.findings.extend(session::unsaved(session.clean_up(inventory.save()).await));
    }
    session.release().await;
    Ok(Summary { lines: runner.lines(), took: context.began.elapsed(), ..summary })
}
