//! Reads and dry runs. It answers what the pure judgements ask, and never changes the cluster.

mod observer;
mod planning;

pub use observer::{Observer, afresh};
pub use planning::{guess, plan, start};
