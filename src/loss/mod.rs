//! Whether a change would lose data. Only this module can make the [`Permit`] that every delete needs.

mod data;
mod owners;
mod permit;
mod replacement;
mod retention;
mod scale;

pub use data::{is_data, is_marked_keep};
pub use permit::{Permit, withdrawal};
pub use replacement::{Refusal, replacement};
pub use retention::{Kept, Retention, Scope, retention};
pub use scale::{LostClaims, scale_down};
