//! Carries out a plan: writes, waits and prunes. It judges again only through `observe` and the pure modules.

mod activity;
mod admission;
mod applier;
pub mod cleanup;
mod crd_review;
mod delete_hooks;
mod deletion;
mod dependencies;
mod diagnose;
mod disowning;
mod failure_window;
mod follower;
mod head_start;
mod hook_runner;
mod inferred;
mod inventory;
pub mod live_patch;
mod migration;
mod olm;
mod patience;
mod predecessor;
mod preparation;
mod pruner;
mod results;
mod run;
mod schedule;
mod scheduler;
mod stability;
mod stuck_pod;
mod summary;
mod target;
mod throttle;
mod waiter;

pub use deletion::remove_stranded;
pub use hook_runner::HookRunner;
pub use inventory::InventoryWriter;
pub use pruner::Pruner;
pub use run::Run;
#[cfg(test)]
pub use schedule::Schedule;
pub use scheduler::Scheduler;
pub use summary::{Line, Outcome, Stop, Summary};
