//! The data that the garbage collector would delete with each owner.

use std::collections::{BTreeSet, HashMap};

use super::data::{self, DATA};
use crate::api::Projection;
use crate::diagnostic::abridge;
use crate::manifest::{GroupKind, Gvk, Id, Json};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};

#[derive(Default)]
pub struct DataOwners {
    by_uid: HashMap<String, Vec<LiveObject>>,
    /// The namespaces that have claims.
    claimed: BTreeSet<String>,
    /// Whether some data or some owner could not be read.
    is_partial: bool,
}

impl DataOwners {
    /// Follows owner references upward from all the data that these objects could own.
    pub fn find<'a>(snapshot: &Snapshot, candidates: impl IntoIterator<Item = &'a Id>) -> Asking<Self> {
        // A namespaced object can own things in its own namespace only.
        let mut namespaces = BTreeSet::from_iter(candidates.into_iter().map(|id| id.namespace.as_str()));
        if namespaces.contains("") {
            namespaces = BTreeSet::from([""]);
        }
        let resources = DATA.iter().filter_map(|(group, kind)| snapshot.apis.preferred(&GroupKind::new(group, kind)));
        let lists = snapshot::all(resources.flat_map(|resource| {
            let within = namespaces.iter().filter(|namespace| resource.namespaced || namespace.is_empty());
            within.map(|namespace| data::objects_of(snapshot, resource, namespace))
        }))?;
        let mut found = Self { is_partial: lists.iter().any(|list| list.is_err()), ..Self::default() };
        let all_data = lists.into_iter().flatten().flatten().collect::<Vec<_>>();
        let ancestries = snapshot::all(all_data.iter().map(|data| ancestors(snapshot, data)))?;
        for (data, (uids, is_partial)) in all_data.into_iter().zip(ancestries) {
            found.is_partial |= is_partial;
            uids.into_iter().for_each(|uid| found.by_uid.entry(uid).or_default().push(data.clone()));
            found.claimed.insert(data.id.namespace);
        }
        Ok(found)
    }

    pub fn may_have_claims_in(&self, namespace: &str) -> bool {
        self.is_partial || self.claimed.contains(namespace)
    }

    pub fn owned_by(&self, owner: &LiveObject) -> &[LiveObject] {
        self.by_uid.get(owner.uid()).map_or(&[], Vec::as_slice)
    }

    /// Why deleting this object would delete data, if it would or might.
    pub fn reason(&self, object: &LiveObject) -> Option<String> {
        let (LiveObject { id, live, .. }, owned) = (object, self.owned_by(object));
        if data::is_data(id) {
            Some("it holds data".into())
        } else if !owned.is_empty() {
            Some(format!("it owns {}", abridge(owned.iter().map(|data| &data.id), 3)))
        } else if id.is("apps", "StatefulSet")
            && live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        {
            Some("it deletes its claims".into())
        } else {
            (self.is_partial && id.is_custom())
                .then(|| "it may own data that cannot be listed with these credentials".into())
        }
    }
}

/// The uids of an object's owners and of theirs, and whether one of them could not be read.
fn ancestors(snapshot: &Snapshot, object: &LiveObject) -> Asking<(BTreeSet<String>, bool)> {
    let mut pending = Vec::from_iter(object.live["metadata"]["ownerReferences"].items());
    let (mut uids, mut is_partial) = (BTreeSet::new(), false);
    while let Some(reference) = pending.pop() {
        let kind = Gvk::new(reference["apiVersion"].text(), reference["kind"].text()).group_kind();
        let is_new = uids.insert(reference["uid"].text().to_owned());
        let Some(resource) = snapshot.apis.preferred(&kind).filter(|_| is_new) else { continue };
        let namespace = if resource.namespaced { &object.id.namespace } else { "" };
        let id = Id::new(&kind.group, &kind.kind, namespace, reference["name"].text());
        match snapshot.object(&id, "", Projection::Metadata)? {
            Observed::Present(owner) => pending.extend(owner["metadata"]["ownerReferences"].items()),
            Observed::Absent => {}
            Observed::Unknown(_) => is_partial = true,
        }
    }
    Ok((uids, is_partial))
}
