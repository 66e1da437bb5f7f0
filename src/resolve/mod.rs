//! From ranges to pins.

mod build;
pub mod candidates;
pub mod changes;
mod choose;
mod images;
mod moved;
mod pairing;
pub mod update;
