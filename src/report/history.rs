//! The revisions of a stack, and the stacks of a cluster.

use serde_json::{Value, json};

use super::table;
use crate::diagnostic::abridge;
use crate::inventory::{Revision, StoredInventory};

fn revision(Revision { number, outcome, origin, command, rollback_to, bundles, .. }: &Revision) -> Value {
    let bundles = Vec::from_iter(bundles.iter().map(|(name, bundle)| json!({"name": name, "version": bundle.version})));
    json!({
        "number": number, "time": origin.time, "outcome": outcome, "user": origin.user, "command": command,
        "rollbackTo": rollback_to, "commit": origin.commit, "modified": origin.modified, "bundles": bundles,
    })
}

pub fn json(stored: &StoredInventory) -> Value {
    json!({"name": stored.location.name, "revisions": Vec::from_iter(stored.inventory.revisions.iter().map(revision))})
}

pub fn text(StoredInventory { location, inventory, .. }: &StoredInventory) -> String {
    if inventory.revisions.is_empty() {
        return format!("{} has no revision on record. Its next install records the first.\n", location.name);
    }
    let row = |(position, revision): (usize, &Revision)| {
        let Revision { number, outcome, origin, command, rollback_to, .. } = revision;
        let commit = String::from_iter(origin.commit.iter().flat_map(|commit| commit.chars().take(12)));
        [
            number.to_string(),
            origin.time.clone(),
            outcome.to_string(),
            rollback_to.map_or_else(|| command.clone(), |target| format!("{command} to {target}")),
            origin.user.clone(),
            commit + if origin.modified { "+" } else { "" },
            changes(position.checked_sub(1).map(|before| &inventory.revisions[before]), revision),
        ]
    };
    let headings = ["REVISION", "TIME", "OUTCOME", "COMMAND", "USER", "COMMIT", "CHANGED BUNDLES"];
    table::text(headings, inventory.revisions.iter().enumerate().map(row))
}

fn changes(before: Option<&Revision>, Revision { bundles, .. }: &Revision) -> String {
    let changed = bundles.iter().filter(|(name, now)| before.and_then(|before| before.bundles.get(*name)) != Some(now));
    let changed = changed.map(|(name, bundle)| {
        bundle.version.as_ref().map_or_else(|| name.clone(), |version| format!("{name} {version}"))
    });
    let gone = before.into_iter().flat_map(|before| before.bundles.keys()).filter(|name| !bundles.contains_key(*name));
    abridge(changed.chain(gone.map(|name| format!("{name} removed"))), 6)
}

pub fn stacks_json(stacks: &[StoredInventory]) -> Value {
    let stack = |StoredInventory { location, inventory, .. }: &StoredInventory| {
        json!({
            "name": location.name, "namespace": location.namespace, "objects": inventory.objects.len(),
            "bundles": inventory.bundle_names(), "revision": inventory.revisions.last().map(revision),
        })
    };
    json!({"stacks": Vec::from_iter(stacks.iter().map(stack))})
}

pub fn stacks_text(stacks: &[StoredInventory]) -> String {
    let row = |stored: &StoredInventory| {
        let StoredInventory { location, inventory, .. } = stored;
        let present = |part: fn(&Revision) -> String| inventory.revisions.last().map_or_else(|| "-".into(), part);
        let bundles = match inventory.bundle_names() {
            _ if !stored.exists() => "(unreadable)".into(),
            names if names.is_empty() => "(only kept data)".into(),
            names => abridge(names, 4),
        };
        [
            location.name.clone(),
            location.namespace.clone(),
            present(|one| one.number.to_string()),
            present(|one| one.origin.time.clone()),
            present(|one| one.outcome.to_string()),
            inventory.objects.len().to_string(),
            bundles,
        ]
    };
    match stacks {
        [] => "No stack was found.\n".into(),
        _ => table::text(
            ["NAME", "STATE IN", "REVISION", "TIME", "OUTCOME", "OBJECTS", "BUNDLES"],
            stacks.iter().map(row),
        ),
    }
}
