//! The OCI distribution API.

mod client;
mod copy;
mod evidence;
mod progress;
mod read;

pub use copy::{Copied, Copier};
pub use evidence::Evidence;
pub use read::Registry;
