//! The webhooks that an unfinished run left with nothing behind them.

use crate::api::Projection;
use crate::inventory::{self, State};
use crate::manifest::{Id, service};
use crate::snapshot::{self, Asking, LiveObject, Observed, Snapshot};

/// The webhook configurations that a run created and never saw working, and that have no backend now. They could
/// reject the very writes that would mend them, so the next run removes them first, as the killed one would have.
pub fn find(snapshot: &Snapshot) -> Asking<Vec<LiveObject>> {
    let pending = snapshot
        .stored
        .inventory
        .objects
        .iter()
        .filter(|(id, entry)| id.is_webhook_configuration() && entry.state == State::Pending);
    let judge = |id: &Id| {
        let (Observed::Present(live), Some(resource)) =
            (snapshot.object(id, "", Projection::Full)?, snapshot.resource(id, ""))
        else {
            return Ok(None);
        };
        let ports = service::called_by_value(id, live);
        let is_down = snapshot::all(ports.iter().map(|port| snapshot.lacks_endpoints(&port.service)))?.contains(&true);
        let is_ours = inventory::set_of(live) == snapshot.stored.location.set_id();
        Ok((is_ours && is_down).then(|| LiveObject::new(resource, live.clone())))
    };
    Ok(snapshot::all(pending.map(|(id, _)| judge(id)))?.into_iter().flatten().collect())
}
