//! From pins to objects.

pub mod apis;
pub mod generated;
pub mod load;
pub mod loose;
pub mod names;
pub mod older;
pub mod produce;
mod release;
pub mod stale;

pub use release::Secrets;
