//! What each command does, one to a file. Nothing here prints: a command emits events and returns its result.

pub mod add;
pub mod catalog;
mod context;
pub mod graph;
pub mod images;
pub mod init;
mod input;
pub mod lock;
pub mod project;
pub mod render;
pub mod schema;
mod stack_editor;
pub mod tools;
pub mod why;

pub use context::Context;
pub use input::{Input, InputRequest};
