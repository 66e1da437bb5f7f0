//! Manifests: YAML as kubectl reads it, objects and their identities, and views of the kinds that matter for order.

pub mod access;
pub mod builtin;
mod clean;
pub mod crd;
pub mod discovery;
pub mod hook;
mod id;
mod json;
mod migration;
mod object;
mod objects;
mod pasted;
pub mod pod;
mod read;
pub mod references;
mod scalar;
pub mod selector;
pub mod service;
mod service_port;
pub mod sops;
mod split;
#[cfg(test)]
mod tests;
pub mod text;
pub mod typed;
pub mod webhook;
pub mod write;
mod yaml;

pub use id::{GroupKind, Gvk, Id};
pub use json::{Json, Step, pointer};
pub use migration::Migration;
pub use object::Object;
pub use objects::{Index, Objects, scale_target};
pub use read::{MOST_BYTES, MOST_OBJECTS, Manifests, read, read_values};
pub use service_port::ServicePort;
