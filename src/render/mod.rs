//! From pins to objects.

pub mod apis;
pub mod files;
pub mod generated;
pub mod input;
pub mod names;
pub mod older;
pub mod pinned;
mod release;
pub mod stale;

pub use release::Secrets;
