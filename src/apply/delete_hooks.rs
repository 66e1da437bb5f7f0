//! When the delete hooks of each bundle run, between the batches of a prune.

use std::collections::BTreeSet;

use super::hook_runner::HookRunner;
use super::inventory::InventoryWriter;
use crate::plan::on_demand::{POST_DELETE, PRE_DELETE};
use crate::plan::{Removal, Removals, Turns};

pub struct DeleteHooks<'a> {
    runner: &'a HookRunner<'a>,
    removals: &'a Removals,
    begun: BTreeSet<&'a str>,
    ended: BTreeSet<&'a str>,
}

impl<'a> DeleteHooks<'a> {
    pub fn new(runner: &'a HookRunner<'a>, removals: &'a Removals) -> Self {
        Self { runner, removals, begun: BTreeSet::new(), ended: BTreeSet::new() }
    }

    /// Runs what is due before the first of the batches that are `left`, or with none all the rest. False if a hook failed.
    pub async fn run_due(&mut self, left: &[Vec<Removal>], inventory: &InventoryWriter) -> bool {
        let Removals { hooks, turns, .. } = self.removals;
        let turn = |removal: &Removal| turns.of(&removal.bundle, &removal.object);
        let now = left.first().and_then(|batch| batch.iter().map(turn).max()).unwrap_or(Turns::LAST);
        let mut due = Vec::from_iter(hooks.iter().filter(|hooks| turns.of_bundle(&hooks.bundle) <= now));
        due.sort_by_key(|hooks| turns.of_bundle(&hooks.bundle));
        for hooks in due {
            let bundle = &hooks.bundle;
            if self.begun.insert(bundle) && hooks.runs_any() {
                if !self.runner.run(hooks, PRE_DELETE, inventory).await {
                    return false;
                }
                // What the hooks needed is about to go, so they must not run again.
                inventory.edit().leaving.insert(bundle.clone());
                inventory.edit().bundles.remove(bundle);
                // The save at the end of the run reports a failure.
                let _ = inventory.save().await;
            }
            let is_left = |removal: &Removal| removal.bundle == *bundle && turn(removal) != Turns::LAST;
            if !left.iter().flatten().any(is_left) && self.ended.insert(bundle) {
                if !(self.runner.run(hooks, POST_DELETE, inventory).await && self.runner.clear_all(hooks).await) {
                    return false;
                }
                inventory.edit().forget_rendering(|name| name == bundle);
            }
        }
        true
    }
}
