//! From ranges to pins.

mod build;
pub mod candidates;
pub mod changes;
mod choose;
mod pairing;
pub mod update;
