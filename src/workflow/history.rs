//! `lockstep history`

use super::connection::{Connection, Identity};
use super::context::Context;
use super::input::InputRequest;
use super::status;
use crate::diagnostic::Result;
use crate::inventory::StoredInventory;

/// It reads no Secret.
pub async fn run(input: &InputRequest, connection: &Connection, context: &Context) -> Result<StoredInventory> {
    let Identity { location, guard, .. } = connection.identify(input)?;
    let work = async {
        let cluster = connection.prepare(guard.as_deref(), &context.events).await?.connect().await?;
        let stored = cluster.read_inventory(&location).await?;
        if stored.exists() { Ok(stored) } else { Err(status::not_installed(&cluster, &location).await) }
    };
    context.in_time(work).await
}
