//! Everything that reaches the terminal: results on stdout, progress and findings on stderr.

pub mod add;
mod annotations;
pub mod catalog;
pub mod check;
pub mod closing;
pub mod config;
mod escape;
pub mod export;
pub mod finding;
pub mod graph_diagram;
pub mod history;
pub mod html;
pub mod images;
pub mod import;
pub mod init;
pub mod lock;
pub mod manifests;
pub mod order;
pub mod outdated;
pub mod plan;
mod plan_lead;
pub mod plan_markdown;
pub mod plan_text;
pub mod progress;
pub mod remove;
mod sink;
pub mod status;
pub mod summary;
mod table;
mod tally;
pub mod tools;
pub mod vendor;
mod verdict;

pub use escape::printable;
pub use sink::{print, print_json, print_success, say};
