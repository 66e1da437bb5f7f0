//! The connection to a cluster: requests, discovery, watches, and lockstep's own state there.

mod client;
mod connect;
mod credentials;
mod dial;
mod discovery;
mod error;
mod inventory;
mod kubeconfig;
pub mod lease;
mod limiter;
mod plugin;
mod proxy;
mod read;
mod renderings;
mod reply;
mod request;
#[cfg(test)]
mod tests;
mod tls;
mod transport;
mod watch;
pub mod write;

pub use client::Cluster;
pub use connect::Prepared;
pub use kubeconfig::{Endpoint, Options};
pub use watch::Seen;
