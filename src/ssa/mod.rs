//! Server-side apply: what is sent, who owns which field, and what the server makes of it.

pub mod adoption;
pub mod appended;
mod comparable;
mod defaults;
pub mod desired;
pub mod drift;
pub mod fields;
mod ignored;
pub mod immutable;
pub mod nulls;
pub mod obstacles;
mod predict;
mod quantity;
pub mod repeats;
#[cfg(test)]
mod tests;
pub mod tracking;

pub use comparable::{comparable, fold_string_data, is_equivalent};
pub use ignored::{IgnoredFields, filled_keys, has_injected_ca};
pub use predict::{after_apply, predict};
pub use quantity::nanos;
