//! From ranges to pins.

mod build;
mod bundle;
pub mod candidates;
pub mod changes;
mod choose;
mod images;
mod moved;
mod pairing;
mod promote;
mod relocate;
mod request;
mod search;
mod trial;
pub mod update;
