//! What each command does, one to a file. Nothing here prints: a command emits events and returns its result.

pub mod add;
pub mod images;
mod input;
pub mod project;

pub use input::{Input, InputRequest};
