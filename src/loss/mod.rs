//! Whether a change would lose something that cannot be made again. Only this module can make the [`Permit`] that
//! every delete needs. What it cannot see, it refuses.

mod data;
mod dependents;
mod gate;
mod overwrite;
mod owners;
mod refusal;
mod scale;
mod scope;
mod secrets;
mod users;

pub use data::{KEEP_MARKS, has_operator_finalizer, is_data, is_harmless, keep_mark};
pub use gate::{Gate, Permit, Propagation};
pub use overwrite::{Loss, Successor, overwrite, regeneration};
pub use refusal::Refusal;
pub use scale::{claims_scaled_away, ordinals};
pub use scope::Scope;
pub use secrets::{lost_keys, was_given};
