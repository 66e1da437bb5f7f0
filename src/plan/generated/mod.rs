//! Values that a chart makes at random keep their live values, so that no run changes a password.

mod bundle;
mod certificate;
mod cipher;
mod fields;
mod known;
mod locate;
mod parts;
mod pem;
mod slots;
#[cfg(test)]
mod tests;
mod text;

pub use bundle::{following, with_live_values};
pub use fields::{frozen, needs_new_values};
