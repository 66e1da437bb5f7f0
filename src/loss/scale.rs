//! The claims that a StatefulSet deletes when it is scaled down.

use serde_json::Value;

use super::data;
use crate::api::Projection;
use crate::manifest::{Id, Json};
use crate::snapshot::{self, Asking, Observed, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostClaims {
    pub names: Vec<String>,
    /// Why not even `--delete-data` allows it.
    pub veto: Option<String>,
}

/// None if the change deletes no claim. One that cannot be read may well be there.
pub fn scale_down(snapshot: &Snapshot, id: &Id, before: &Value, after: &Value) -> Asking<Option<LostClaims>> {
    let names = claims_scaled_away(id, before, after);
    let look = |name: &String| {
        snapshot.object(&Id::core("PersistentVolumeClaim", &id.namespace, name), "", Projection::Metadata)
    };
    let found = snapshot::all(names.iter().map(look))?;
    let veto = names.iter().zip(&found).find_map(|(name, claim)| match claim {
        Observed::Present(live) => data::keep_mark(live).map(|mark| format!("{name} is marked {mark}")),
        Observed::Absent => None,
        Observed::Unknown(error) => Some(format!("{name} may have a keep mark, and cannot be read: {}", error.message)),
    });
    let lost = names.into_iter().zip(found).filter(|(_, claim)| !matches!(claim, Observed::Absent));
    let names = lost.map(|(name, _)| name).collect::<Vec<_>>();
    Ok((!names.is_empty()).then_some(LostClaims { names, veto }))
}

/// The claims of the pods that a StatefulSet has now and will not have afterwards, if it deletes those.
pub fn claims_scaled_away(id: &Id, before: &Value, after: &Value) -> Vec<String> {
    const MOST: usize = 1000;
    if !id.is("apps", "StatefulSet") || after["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] != "Delete"
    {
        return Vec::new();
    }
    let (had, has) = (ordinals(before), ordinals(after));
    let gone = (had.start..had.end.min(has.start)).chain(had.start.max(has.end)..had.end).take(MOST);
    let templates = before["spec"]["volumeClaimTemplates"].items();
    let names = |ordinal: u64| {
        templates.iter().map(move |template| format!("{}-{}-{ordinal}", template["metadata"]["name"].text(), id.name))
    };
    gone.flat_map(names).collect()
}

/// The numbers of a StatefulSet's pods.
pub fn ordinals(set: &Value) -> std::ops::Range<u64> {
    let start = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start.saturating_add(set["spec"]["replicas"].as_u64().unwrap_or(1))
}
