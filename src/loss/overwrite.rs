//! What a write to an object that stays would lose.

use std::fmt;

use serde_json::Value;

use super::scale::{self, LostClaims};
use super::secrets;
use crate::api::{Projection, Selector};
use crate::diagnostic::abridge;
use crate::inventory::{Entry, State};
use crate::manifest::{GroupKind, Id, Object};
use crate::snapshot::{Asking, Snapshot};
use crate::ssa::desired;

/// Each of these needs `--delete-data`, and consent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    Claims(LostClaims),
    /// These keys of a Secret lose values of which there is no other copy.
    Values(Vec<String>),
    /// These keys of a Secret had generated values, which are gone and would be made anew.
    Regenerated(Vec<String>),
}

impl Loss {
    /// Whether a keep mark forbids it, whatever the flags.
    pub fn is_marked(&self) -> bool {
        matches!(self, Self::Claims(claims) if claims.veto.is_some())
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Claims(claims) => write!(out, "scaling it down deletes the claims {}", abridge(&claims.names, 6)),
            Self::Values(keys) => write!(out, "it loses its present values of {}", abridge(keys, 10)),
            Self::Regenerated(keys) => {
                write!(
                    out,
                    "its generated values of {} are gone, and the claims beside it may need them",
                    abridge(keys, 10)
                )
            }
        }
    }
}

/// An object as a write leaves it.
pub struct Successor<'a> {
    pub(super) value: &'a Value,
    /// The keys of a Secret that its chart makes at random, and that therefore keep their live values.
    generated_keys: Vec<String>,
    chosen_keys: &'a [String],
}

impl<'a> Successor<'a> {
    /// `object` is its manifest, if it is the stack's.
    pub fn new(value: &'a Value, object: Option<&'a Object>) -> Self {
        let generated_keys = object.map(desired::generated_keys).unwrap_or_default();
        Self { value, generated_keys, chosen_keys: object.map_or(&[], |object| &object.chosen_keys) }
    }

    /// The keys of a Secret that lose a value of which there is no other copy. A value that the user chose in place of
    /// a generated one is a change of password, and no loss.
    pub(super) fn lost_keys(&self, live: &Value, entry: Option<&Entry>) -> Vec<String> {
        let is_lost = |key: &String| {
            let is_meant = |entry: &Entry| {
                // An entry that does not name its generated keys is explained by those that the Secret still has.
                let is_plain = entry.generated_keys.is_empty()
                    && !self.generated_keys.is_empty()
                    && entry.has_applied(key)
                    && self.value["data"].get(key).is_some();
                is_plain
                    || secrets::was_given(entry, key)
                    || (entry.has_generated(key) && self.chosen_keys.contains(key))
            };
            !self.generated_keys.contains(key)
                && !entry.is_some_and(is_meant)
                && !secrets::holds(self.value, &live["data"][key])
        };
        secrets::irreplaceable(live, entry).into_iter().map(String::from).filter(is_lost).collect()
    }
}

pub fn overwrite(snapshot: &Snapshot, id: &Id, live: &Value, successor: &Successor<'_>) -> Asking<Option<Loss>> {
    if !id.is_secret() {
        return Ok(scale::scale_down(snapshot, id, live, successor.value)?.map(Loss::Claims));
    }
    let lost = successor.lost_keys(live, snapshot.stored.inventory.objects.get(id));
    Ok((!lost.is_empty()).then_some(Loss::Values(lost)))
}

/// `fresh_keys` of a Secret are about to get new random values. If they had others, those may be what the data beside
/// it is locked with, and can perhaps still be restored.
pub fn regeneration(snapshot: &Snapshot, id: &Id, fresh_keys: Vec<String>) -> Asking<Option<Loss>> {
    let entry =
        snapshot.stored.inventory.objects.get(id).filter(|entry| entry.uid.is_some() && entry.state != State::Finished);
    let had_value = |key: &String| entry.is_some_and(|entry| entry.has_generated(key) && entry.has_applied(key));
    let keys = Vec::from_iter(fresh_keys.into_iter().filter(had_value));
    if keys.is_empty() {
        return Ok(None);
    }
    let claims = snapshot.list_kind(
        &GroupKind::new("", "PersistentVolumeClaim"),
        Selector::within(&id.namespace),
        Projection::Metadata,
    )?;
    Ok((!claims.is_ok_and(<[_]>::is_empty)).then_some(Loss::Regenerated(keys)))
}
