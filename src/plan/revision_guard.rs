//! `install --watch` reads its input once. If another run has changed the stack since, a repair would undo that run.

use super::planned::Plan;
use super::reason::Reason;
use super::step::{Operation, Step};
use crate::diagnostic::{Check, Finding, Result};
use crate::inventory::{Entry, Inventory, State, StoredInventory};
use crate::manifest::{Object, hook};

/// What this process has seen of the inventory, from one round to the next.
#[derive(Default)]
pub struct RevisionGuard {
    /// As it was first read, or as the last round left it.
    known: Option<StoredInventory>,
    is_first_round_over: bool,
}

impl RevisionGuard {
    pub fn read(&mut self, stored: &StoredInventory) {
        if !self.is_first_round_over || self.known.is_none() {
            self.known = Some(stored.clone());
        }
    }

    /// `left` is the inventory as the round saved it, if it came that far.
    pub fn end_round(&mut self, left: Option<StoredInventory>) {
        self.known = left.or(self.known.take());
        self.is_first_round_over = true;
    }

    /// Another run with the same input, which only repaired something, is no reason to stop.
    pub fn admit(&self, plan: &Plan) -> Result<()> {
        let known = self.known.as_ref().filter(|known| !known.is_same_write(&plan.stored));
        if known.is_some_and(|known| undoes(plan, &known.inventory)) {
            let message = format!("another run has changed or removed the stack {}", plan.stored.location.name);
            return Err(Finding::blocked(Check::Superseded, message)
                .note("going on would undo that, since the input was read only once")
                .hint("start --watch again, with the current input")
                .blocks());
        }
        Ok(())
    }
}

/// Whether the plan does more than repair drift.
fn undoes(plan: &Plan, known: &Inventory) -> bool {
    let inventory = &plan.stored.inventory;
    let is_other_input = |(object, step): (&Object, &Step)| {
        let entry = inventory.objects.get(&object.id);
        // No hash covers a Secret's values. If they differ and no drift explains it, the other run wrote them.
        let is_unexplained = |entry: &Entry| {
            matches!(step.operation, Operation::Update(_))
                && !step
                    .reasons
                    .iter()
                    .any(|reason| matches!(reason, Reason::Drift(_) | Reason::Unreadable(_) | Reason::NewPrivateKey))
                && entry.yielded == step.payload.ignored.pointers()
                && (object.id.is_secret() || !object.generated.is_empty())
        };
        step.action().is_change()
            && entry.map_or(!hook::is_hook(object), |entry| {
                entry.state == State::Kept
                    || entry.hash.as_ref().is_some_and(|hash| *hash != step.payload.hash || is_unexplained(entry))
            })
    };
    plan.objects().any(is_other_input)
        || plan.removals.deleted().next().is_some()
        || known.bundles.keys().any(|name| !inventory.bundles.contains_key(name))
        || (known.patches != inventory.patches && plan.patches.iter().any(|step| step.action.is_change()))
}
