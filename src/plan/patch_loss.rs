//! What a live patch, or its undoing, would destroy.

use serde_json::Value;

use super::patch_values;
use super::reason::Reason;
use crate::check;
use crate::diagnostic::{Check, Finding};
use crate::loss::{self, Loss, Successor};
use crate::manifest::Id;
use crate::snapshot::{Asking, Snapshot};

pub struct PatchLoss {
    pub reason: Reason,
    /// Why not even `--delete-data` allows it, as a hint.
    pub veto: Option<&'static str>,
}

pub fn judge(snapshot: &Snapshot, id: &Id, live: &Value, after: &Value) -> Asking<Option<PatchLoss>> {
    let mark = |is_marked: bool| {
        is_marked.then_some("it or its data is marked to be kept: change the patch, or remove that mark")
    };
    let is_marked = |live: &Value| loss::keep_mark(live).is_some();
    if id.is_secret() {
        let lost = loss::lost_keys(live, after).filter(|key| !patch_values::is_ours(live, &["data"], key));
        let keys = Vec::from_iter(lost.map(String::from));
        Ok((!keys.is_empty())
            .then(|| PatchLoss { reason: Reason::Loses(Loss::Values(keys)), veto: mark(is_marked(live)) }))
    } else if id.is_crd() {
        let stranded = check::stranded(snapshot, live, after, &[])?;
        let mut holders = stranded.holders.iter().filter_map(|holder| snapshot.seen(holder));
        let is_marked = is_marked(live) || holders.any(|holder| is_marked(&holder.live));
        let veto = mark(is_marked).or(stranded.is_unread.then_some("run again once its objects can be read"));
        Ok((!stranded.notes.is_empty()).then_some(PatchLoss { reason: Reason::DropsStored(stranded.notes), veto }))
    } else {
        let lost = loss::overwrite(snapshot, id, live, &Successor::new(after, None))?;
        Ok(lost.map(|lost| PatchLoss { veto: mark(lost.is_marked()), reason: Reason::Loses(lost) }))
    }
}

impl PatchLoss {
    pub fn refusal(&self, id: &Id, is_allowed: bool) -> Option<Finding> {
        let hint = self.veto.or((!is_allowed).then_some("change the patch; or save the data, and use --delete-data"))?;
        let finding = Finding::blocked(Check::DataLoss, format!("patching {id} would lose data"));
        Some(finding.note(self.reason.to_string()).about(id).hint(hint))
    }
}
