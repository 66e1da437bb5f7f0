//! Objects that exist and are not this stack's: whether they may be taken over.

use std::collections::BTreeMap;

use super::ownership::{self, Owner};
use super::planned::Plan;
use crate::diagnostic::{Check, Finding, count};
use crate::inventory::State;
use crate::manifest::Object;
use crate::snapshot::{self, Asking, Observed, Snapshot};

/// The findings that block them.
pub fn refusals(plan: &Plan, snapshot: &Snapshot, adopt: bool) -> Asking<Vec<Finding>> {
    let foreign = plan
        .objects()
        .filter(|(_, step)| step.is_foreign())
        .filter_map(|(object, step)| Some((object, step, step.found.live()?)));
    let with_stacks = snapshot::all(foreign.map(|(object, step, live)| match &step.owner {
        Owner::Set(set_id) => Ok((object, live, snapshot.inventory_of(set_id)?)),
        _ => Ok((object, live, &Observed::Absent)),
    }))?;
    let (mut by_stack, mut unseen, mut unowned) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for (object, live, other) in with_stacks {
        match other {
            Observed::Present(other)
                if other.inventory.objects.get(&object.id).is_some_and(|entry| entry.state != State::Kept) =>
            {
                by_stack.entry(&other.location.name).or_default().push((object, String::new()));
            }
            Observed::Present(other) => {
                unowned.push((object, format!("left in place by the stack {}", other.location.name)))
            }
            Observed::Absent => unowned.push((object, ownership::made_by(live))),
            Observed::Unknown(error) => {
                unseen.push((object, format!("whose stack cannot be looked up: {}", error.message)))
            }
        }
    }
    let mut findings = Vec::new();
    for (name, objects) in by_stack {
        let message = format!("the stack {name} owns {} of this one", count(objects.len(), "object"));
        let hint = format!("leave them out here; or take them out of {name}, install that, and then use --adopt here");
        findings.extend(listing(Finding::blocked(Check::OtherStack, message).hint(hint), objects));
    }
    let message = format!("another stack may own {} of this one", count(unseen.len(), "object"));
    let hint = "run again with credentials that may list ConfigMaps in all namespaces, or leave them out";
    findings.extend(listing(Finding::blocked(Check::OtherStack, message).hint(hint), unseen));
    if !adopt {
        let message =
            format!("the cluster already has {} of this stack, made by someone else", count(unowned.len(), "object"));
        findings.extend(listing(
            Finding::blocked(Check::NotOurs, message).hint("take them over with --adopt, or leave them out"),
            unowned,
        ));
    }
    Ok(findings)
}

fn listing(finding: Finding, objects: Vec<(&Object, String)>) -> Option<Finding> {
    const MOST: usize = 20;
    let mut finding = objects.first()?.0.blame(finding);
    for (object, origin) in objects.iter().take(MOST) {
        finding =
            finding.note(if origin.is_empty() { object.id.to_string() } else { format!("{}, {origin}", object.id) });
    }
    Some(if objects.len() > MOST { finding.note(format!("and {} more", objects.len() - MOST)) } else { finding })
}
