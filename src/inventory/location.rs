//! Where a stack's inventory is, and the ApplySet that it is the parent of.

use base64::Engine;
use serde_json::Value;

use crate::diagnostic::{Finding, Result};
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Json};

/// The label on each member, whose value is [`InventoryRef::set_id`].
pub const PART_OF: &str = "applyset.kubernetes.io/part-of";

/// The label on a Secret that holds generated values during a replacement. Its value is that of [`PART_OF`].
pub const BACKUP_OF: &str = "lockstep.dev/backup-of";

/// The label on a delete or test hook, which no inventory lists. Its value is the ApplySet's id.
pub const HOOK_OF: &str = "lockstep.dev/hook-of";

/// Where a stack's inventory and Lease are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InventoryRef {
    pub name: String,
    pub namespace: String,
}

impl InventoryRef {
    pub fn new(name: &str, namespace: &str) -> Result<Self> {
        let is_label = |text: &str| {
            (1..=63).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
                && !text.starts_with('-')
                && !text.ends_with('-')
        };
        match [(name, "an install"), (namespace, "a namespace")].into_iter().find(|(text, _)| !is_label(text)) {
            Some((text, what)) => {
                let hint = "use at most 63 lower-case letters, digits and inner hyphens";
                Err(Finding::error(format!("`{text}` cannot name {what}")).hint(hint).bad_input())
            }
            None => Ok(Self { name: name.into(), namespace: namespace.into() }),
        }
    }

    pub fn object_name(&self) -> String {
        format!("lockstep-{}", self.name)
    }

    /// The ApplySet's id, as its specification derives it from the parent.
    pub fn set_id(&self) -> String {
        let parent = format!("{}.{}.ConfigMap.", self.object_name(), self.namespace);
        let digest = ring::digest::digest(&ring::digest::SHA256, parent.as_bytes());
        format!("applyset-{}-v1", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(digest))
    }

    pub fn selector(&self) -> String {
        format!("{PART_OF}={}", self.set_id())
    }
}

/// The ApplySet that a live object says it is part of, or "".
pub fn set_of(live: &Value) -> &str {
    live["metadata"]["labels"][PART_OF].text()
}
/// The kind of the Lease, which has the same name and namespace as the inventory.
pub fn lease_resource() -> Resource {
    Resource { api: Gvk::new("coordination.k8s.io/v1", "Lease"), plural: "leases".into(), namespaced: true }
}
