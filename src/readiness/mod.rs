//! Whether a live object is ready, and if it never will be, why not.

mod builtin;
mod conditions;
mod examine;
mod judge;
mod known;
pub mod olm;
#[cfg(test)]
mod tests;
pub mod trouble;

pub use conditions::Verdict;
pub use examine::{Examination, current_pods, examine};
pub use judge::{Awaits, awaits, has_completed, judge};
