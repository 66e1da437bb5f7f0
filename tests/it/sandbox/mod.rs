//! `lockstep sandbox`, judged by kubectl.

mod command;
mod instruments;
mod node;
mod services;
