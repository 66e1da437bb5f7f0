//! Values that a chart makes at random keep their live values, so that no run changes a password.

mod bundle;
mod fields;
mod pem;
mod text;

pub use bundle::with_live_values;
pub use fields::frozen;
