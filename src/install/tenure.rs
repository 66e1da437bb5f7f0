//! `install --watch` reads its input once. If another run has changed the stack since, a repair would undo that run.

use crate::cluster::inventory::{Entry, Inventory, State};
use crate::diagnostic::{Finding, Result};
use crate::manifest::{Object, hook};
use crate::plan::{Action, Plan, Step};

pub const SUPERSEDED: &str = "superseded";

/// What this process has seen of the inventory, from one round to the next.
#[derive(Default)]
pub struct Tenure {
    /// As it was first read, or as the last round left it.
    known: Option<Inventory>,
    is_first_round_over: bool,
    has_succeeded: bool,
}

impl Tenure {
    pub fn read(&mut self, inventory: &Inventory) {
        if !self.is_first_round_over || self.known.is_none() {
            self.known = Some(inventory.clone());
        }
    }

    /// `left` is the inventory as the round saved it, if it came that far.
    pub fn end_round(&mut self, left: Option<Inventory>, has_succeeded: bool) {
        self.known = left.or(self.known.take());
        self.is_first_round_over = true;
        self.has_succeeded |= has_succeeded;
    }

    /// Another run with the same input, which only repaired something, is no reason to stop.
    pub fn admit(&self, plan: &Plan) -> Result<()> {
        let inventory: &Inventory = &plan.stored.inventory;
        let changes = || {
            let pairs = plan.stack.objects.iter().map(|(_, object)| object).zip(&plan.steps);
            pairs
                .filter(|(_, step)| step.action.is_change())
                .map(|(object, step)| (object, step, inventory.objects.get(&object.id)))
        };
        let is_other_input = |(object, step, entry): (&Object, &Step, Option<&Entry>)| match entry {
            Some(entry) => entry.state == State::Kept || !["", &step.hash].contains(&entry.hash.as_str()),
            None => !hook::is_hook(object),
        };
        // No hash covers a Secret's values. If they differ and nobody else has touched them, lockstep wrote them.
        let is_other_secret = |(object, step, entry): (&Object, &Step, Option<&Entry>)| {
            object.id.is_secret()
                && (step.action == Action::Update && step.notes.is_empty() && object.generated.is_empty())
                && entry.is_some_and(|entry| !entry.hash.is_empty() && entry.yielded == step.exceptions.pointers())
        };
        let is_superseded: bool = self.known.as_ref().filter(|known| *known != inventory).is_some_and(|known| {
            changes().any(is_other_input)
                || plan.removals.deleted().next().is_some()
                || known.bundles.keys().any(|name| !inventory.bundles.contains_key(name))
                || (known.patches != inventory.patches && plan.patches.iter().any(|step| step.action.is_change()))
        });
        if is_superseded || (self.has_succeeded && changes().any(is_other_secret)) {
            let message: String = format!("another run has changed or removed the stack {}", plan.stored.home.name);
            return Err(Finding::blocked(SUPERSEDED, message)
                .note("going on would undo that, since the input was read only once")
                .hint("start --watch again, with the current input")
                .blocks());
        }
        Ok(())
    }
}
