//! Whether a live object is ready, and if it never will be, why not.

mod builtin;
mod conditions;
pub mod delay;
mod examine;
mod expectation;
mod infer;
mod judge;
mod known;
pub mod olm;
pub mod rollout;
mod signals;
#[cfg(test)]
mod tests;
pub mod trouble;
mod words;

pub use conditions::Verdict;
pub use examine::{Examination, current_pods, examine};
pub use expectation::{Expectation, Prospect};
pub use infer::{Change, FIRST_SIGN, Inference, infer, patience};
pub use judge::{Awaits, Basis, awaits, basis, has_completed, judge};
pub use known::known_condition;
