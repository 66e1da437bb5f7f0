//! Helm, helmfile, Argo CD and Flux in their own terms: what is imported from them, and what is exported for them.

pub mod engine;
pub mod export;
pub mod import;
pub mod release;
