//! Reads and dry runs. It answers what the pure judgements ask, and never changes the cluster.

mod informers;
mod logs;
mod observer;
mod planning;
mod secrets;
mod stacks;
pub mod watch;

pub use informers::{Informers, ObjectState, Tracker, Update};
pub use logs::crash_log;
pub use observer::{Observer, afresh};
pub use planning::{guess, plan, start};
pub use stacks::{Located, Visible, locate, locate_or_place, place, visible_stacks};
