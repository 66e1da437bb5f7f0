//! What each command does, one to a file. Nothing here prints: a command emits events and returns its result.

pub mod add;
pub mod catalog;
pub mod check;
mod connection;
mod context;
pub mod diff;
pub mod graph;
pub mod images;
pub mod init;
mod input;
pub mod install;
mod install_watch;
mod installer;
pub mod lock;
pub mod outdated;
pub mod plan;
mod project;
pub mod render;
pub mod sandbox;
pub mod schema;
mod secrets;
mod session;
mod stack_editor;
pub mod status;
pub mod test;
pub mod tools;
pub mod uninstall;
mod user;
pub mod why;

pub use connection::Connection;
pub use context::Context;
pub use input::{Input, InputRequest};
pub use installer::Installed;
pub use user::{Signals, User};
