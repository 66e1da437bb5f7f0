//! What all fetching rests on: finding and running programs, one HTTP client, and one retry policy.

mod client;
mod conda;
mod download;
mod find;
pub mod http;
mod kubernetes;
mod paths;
mod pins;
pub mod program;
pub mod retry;
mod store;
mod throttle;
pub mod tls;
mod tool;

pub use find::{cached, find, find_version};
pub use kubernetes::Kubernetes;
pub use paths::{cache_dir, is_out_of_space, on_path};
pub use throttle::has_met_limit;
pub use tool::Tool;
