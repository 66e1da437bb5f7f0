//! What a run would do, as pure functions of the rendered objects and a snapshot. `plan`, `diff`, `install` and
//! `uninstall` all decide here.

mod action;
mod adoption;
mod assemble;
mod autoscaling;
pub mod backup;
pub mod claims;
mod compare;
mod decide;
mod draft;
mod findings;
mod generated;
mod guards;
mod hooks;
mod items;
pub mod ledger;
mod members;
mod options;
mod orphans;
mod ownership;
mod patch_loss;
mod patch_step;
mod patch_values;
pub mod patches;
mod payload;
mod permissions;
mod placement;
mod planned;
mod planner;
mod reason;
mod rebuild;
mod rejections;
mod removal;
mod renderings;
mod revision_guard;
pub mod status;
mod step;
mod stranded;
#[cfg(test)]
mod tests;
mod uninstall;

pub use action::{Action, Validation};
pub use assemble::{assemble, likeliest_stack};
pub use compare::is_held_by_predecessor;
pub use draft::Draft;
pub use guards::{is_reviewed, review_replacement, review_write};
pub use items::Item;
pub use members::list_members;
pub use options::{Options, Purpose};
pub use planned::Plan;
pub use planner::plan;
pub use rebuild::rebuild;
pub use removal::{Removal, Removals};
pub use revision_guard::RevisionGuard;
pub use step::{Operation, Precondition, Step, is_task};
pub use uninstall::{Uninstall, UninstallOptions};
