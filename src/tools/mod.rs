//! What all fetching rests on: finding and running programs, one HTTP client, and one retry policy.

mod conda;
mod download;
mod find;
pub mod http;
mod paths;
mod pins;
pub mod program;
pub mod retry;
mod store;
mod tool;

pub use find::{cached, find, find_version};
pub use paths::{cache_dir, on_path};
pub use tool::Tool;
