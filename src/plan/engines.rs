//! Argo CD and Flux put back what they manage, and delete it when they let go. So their objects can be adopted only
//! once they have been released, in an order that deletes nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::planned::Plan;
use crate::api::{ApiError, Projection, Selector};
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::interop::engine::{APPLICATION, APPLICATION_SET, HELM_RELEASE, KUSTOMIZATION, Kind, Manager};
use crate::manifest::{Id, Object};
use crate::snapshot::{self, Asking, Snapshot};
use crate::ssa::tracking;

const KINDS: [Kind; 4] = [KUSTOMIZATION, HELM_RELEASE, APPLICATION, APPLICATION_SET];

pub fn findings(plan: &Plan, snapshot: &Snapshot) -> Asking<Vec<Finding>> {
    let foreign = plan.objects().filter(|(_, step)| step.is_foreign());
    let foreign = Vec::from_iter(foreign.filter_map(|(object, step)| Some((object, step.found.live()?))));
    if foreign.is_empty() {
        return Ok(Vec::new());
    }
    let lists = snapshot::all(KINDS.iter().map(|kind| list(snapshot, *kind, &foreign)))?;
    let managers = Vec::from_iter(lists.iter().flatten().flatten());
    let mut findings = Vec::new();
    for manager in &managers {
        let managed = foreign.iter().filter(|(object, live)| manager.manages(&object.id, live));
        let managed = Vec::from_iter(managed.map(|(object, _)| *object));
        findings.extend(managed.first().map(|first| first.blame(still_managed(plan, manager, &managed, &managers))));
    }
    let mut unseen = BTreeMap::<_, Vec<_>>::new();
    for (object, live) in &foreign {
        let of_tool = KINDS.iter().zip(&lists).filter(|(kind, _)| Some(kind.tool) == tracking::other_tool(live));
        let error = of_tool.clone().find_map(|(kind, list)| Some((kind, list.as_ref().err()?)));
        let is_served = |(kind, _): (&Kind, _)| snapshot.apis.preferred(&kind.group_kind()).is_some();
        match (error, of_tool.clone().next()) {
            (Some((kind, error)), _) if *kind != APPLICATION_SET => {
                unseen.entry((kind.tool, Some(&error.message))).or_default().push(&object.id)
            }
            (_, Some((kind, _))) if !of_tool.clone().any(is_served) => {
                unseen.entry((kind.tool, None)).or_default().push(&object.id)
            }
            _ => {}
        }
    }
    findings.extend(unseen.into_iter().map(|((tool, error), ids)| {
        match error {
            Some(error) => Finding::blocked(
                Check::StillManaged,
                format!("{tool} may still manage {}", abridge(ids, 3)),
            )
            .note(error)
            .hint("run again with credentials that may list those; or, once it has let go, with --allow still-managed"),
            None => Finding::warning(Check::StillManaged, format!("{tool} applied {}", abridge(ids, 3)))
                .hint("it is not installed here; if it runs in another cluster, make it let go there first"),
        }
    }));
    Ok(findings)
}

/// Those of all namespaces; or for a tenant, of the namespaces that the objects' marks name.
fn list<'a>(
    snapshot: &'a Snapshot,
    kind: Kind,
    objects: &[(&Object, &Value)],
) -> Asking<Result<Vec<Manager<'a>>, ApiError>> {
    let within =
        |namespace: &str| snapshot.list_kind(&kind.group_kind(), Selector::within(namespace), Projection::Full);
    let label = format!("{}/namespace", kind.group);
    let named = BTreeSet::from_iter(objects.iter().filter_map(|(_, live)| live["metadata"]["labels"][&label].as_str()));
    let lists = match within("")? {
        Err(_)
            if kind.tool == tracking::FLUX
                && objects.iter().any(|(_, live)| tracking::marks(live).next().is_some()) =>
        {
            snapshot::all(named.into_iter().map(within))?
        }
        all => vec![all],
    };
    let lists = Result::<Vec<_>, _>::from_iter(lists);
    Ok(lists.map(|lists| lists.into_iter().flatten().map(|live| Manager::new(kind, live)).collect()))
}

fn still_managed(plan: &Plan, manager: &Manager<'_>, managed: &[&Object], all: &[&Manager<'_>]) -> Finding {
    // Each may be managed in its turn, and Flux's first Kustomization by itself.
    let mut chain = vec![manager];
    while let Some(parent) = all.iter().find(|other| {
        chain.iter().all(|known| known.id != other.id) && chain.iter().any(|known| other.manages(&known.id, known.live))
    }) {
        chain.push(parent);
    }
    let parents = Vec::from_iter(chain[1..].iter().copied().rev().filter(|parent| parent.is_active()));
    let commands =
        String::from_iter(manager.commands_to_release(&parents).iter().map(|command| format!("\n{command}")));
    let (what, hint) = (count(managed.len(), "object"), format!("these release them, and delete none:{commands}"));
    let finding = if manager.kind.tool == tracking::FLUX && !manager.is_active() && parents.is_empty() {
        Finding::warning(Check::StillManaged, format!("{} would take back {what} if it were resumed", manager.id))
    } else {
        Finding::blocked(
            Check::StillManaged,
            format!("{} still manages {what}, and would revert or delete them", manager.id),
        )
    };
    let lacks = |id: &Id| plan.stack.objects.find(id).is_none() && !plan.stored.inventory.objects.contains_key(id);
    let others = Vec::from_iter(manager.members().into_iter().filter(lacks));
    let others =
        (!others.is_empty()).then(|| format!("it also has objects that the stack lacks: {}", abridge(others, 10)));
    let source = chain.get(1).map(|parent| {
        format!("{} would make it again: take it out of that one's source before you start that again", parent.id)
    });
    let names = abridge(managed.iter().map(|object| &object.id), 5);
    [names].into_iter().chain(others).chain(source).fold(finding.hint(hint), Finding::note)
}
