//! Requests to the API server and their errors, as plain values. `cluster` sends them.

mod error;
mod read;
mod write;

pub use error::{ApiError, ApiResult};
pub use read::{Projection, Selector};
pub use write::{MANAGER, Verb, Write, Written};
