//! What a run removes and what it leaves, as far as that bears on one deletion.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::manifest::Id;

#[derive(Clone, Default)]
pub struct Scope {
    /// Entries of the inventory.
    pub leaving: BTreeSet<Id>,
    /// What the stack still holds.
    pub staying: Arc<HashSet<Id>>,
    /// The manifests of the webhook configurations and APIServices that are applied before anything is pruned.
    pub callers: Arc<HashMap<Id, Value>>,
    /// What has left the stack, and stays all the same.
    pub kept: HashSet<Id>,
    /// The bundles that the stack still has, and that are charts.
    pub charts: BTreeSet<String>,
    pub delete_data: bool,
    pub is_rollback: bool,
    /// Namespaces whose pods the run may yet end, so that they hold nothing back for now.
    pub changing_namespaces: BTreeSet<String>,
    /// The uids of objects that are deleted afterwards. Their pods hold nothing back.
    pub deleted_later: HashSet<String>,
}
