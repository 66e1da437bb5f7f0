//! Whether an object that stays in the stack may be deleted: to be made again, or as a hook that has done its work.

use super::data;
use super::owners::DataOwners;
use super::permit::Permit;
use crate::snapshot::{Asking, LiveObject, Snapshot};

pub struct Refusal {
    /// Why it is data, if it is.
    pub reason: Option<String>,
    /// It or its data has a keep mark, which no flag overrides.
    pub is_marked: bool,
}

pub fn replacement(snapshot: &Snapshot, old: &LiveObject, delete_data: bool) -> Asking<Result<Permit, Refusal>> {
    let owners = DataOwners::find(snapshot, [&old.id])?;
    let is_marked = owners.owned_by(old).iter().chain([old]).any(|object| data::is_marked_keep(&object.live));
    let reason = owners.reason(old);
    let is_allowed = !is_marked && (delete_data || reason.is_none());
    Ok(if is_allowed { Ok(Permit::new(old.clone())) } else { Err(Refusal { reason, is_marked }) })
}
