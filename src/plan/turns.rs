//! With delete hooks, bundles go one after another, as releases do under Helm: a hook may need all of another bundle, and
//! may take down what another bundle needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::inventory::Inventory;
use crate::manifest::hook;
use crate::snapshot::LiveObject;

/// By default all have one turn.
#[derive(Clone, Default)]
pub struct Turns(BTreeMap<String, usize>);

impl Turns {
    pub const LAST: usize = usize::MAX;

    /// A bundle's turn is the number of others that need it, however indirectly. So it comes after each of them, and
    /// bundles that need each other share one.
    pub fn new(inventory: &Inventory) -> Self {
        let mut users = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, entry) in &inventory.objects {
            users.entry(&entry.bundle).or_default().extend(entry.needed_by.iter().filter(|_| !id.is_namespace()));
        }
        let turn = |bundle: &&String| {
            let (mut reached, mut open) = (BTreeSet::from([*bundle]), vec![*bundle]);
            while let Some(next) = open.pop() {
                open.extend(users.get(next).into_iter().flatten().filter(|user| reached.insert(user)));
            }
            (bundle.to_string(), reached.len() - 1)
        };
        Self(users.keys().map(turn).collect())
    }

    pub fn of_bundle(&self, bundle: &str) -> usize {
        self.0.get(bundle).copied().unwrap_or(0)
    }

    /// What Helm would leave in place is still there for the post-delete hooks.
    pub fn of(&self, bundle: &str, object: &LiveObject) -> usize {
        let is_lasting_hook = hook::is_hook_value(&object.live)
            && !object.id.is_custom()
            && !object.id.is_job()
            && !object.id.is("", "Pod");
        let is_last = object.id.is_namespace() || object.id.is_crd() || is_lasting_hook;
        if is_last && !self.0.is_empty() { Self::LAST } else { self.of_bundle(bundle) }
    }
}
