//! What is known of a cluster. A lookup of something that has not been asked yet returns the query that would answer
//! it, so a judgement can be a pure function that says what it needs next. `observe` sends the queries.

mod answers;
mod lookups;
mod observed;
mod query;

pub use answers::Snapshot;
pub use observed::{LiveObject, Observed, is_terminating};
pub use query::{Access, Asking, DryRun, Get, List, NotAsked, Query, all, both};
