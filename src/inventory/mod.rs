//! What a stack has installed: identities, uids and hashes in ConfigMaps, and manifests only in Secrets.

mod format;
mod history;
mod location;
pub mod rendering;
mod search;
mod stored;
#[cfg(test)]
mod tests;

pub use format::{
    BundleRecord, Entry, Hash, Inventory, Origin, PatchEffect, PatchRecord, RenderingRef, Revision, RevisionBundle,
    RevisionOutcome, State, Uid,
};
pub use location::{BACKUP_OF, HOOK_OF, InventoryRef, PART_OF, lease_resource, set_of};
pub use rendering::Rendering;
pub use search::{Leads, Sighting};
pub use stored::{NAME, PART, SET_ID, StoredInventory, decode, encode, resource};
