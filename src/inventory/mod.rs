//! What a stack has installed: identities, uids and hashes, never manifests.

mod format;
mod location;
mod stored;
#[cfg(test)]
mod tests;

pub use format::{BundleRecord, Entry, Hash, Inventory, PatchEffect, PatchRecord, State, Uid};
pub use location::{BACKUP_OF, InventoryRef, PART_OF, lease_resource, set_of};
pub use stored::{NAME, PART, SET_ID, StoredInventory, decode, encode, resource};
