//! `lockstep history`

use super::connection::Connection;
use super::context::Context;
use super::input::InputRequest;
use super::status;
use crate::diagnostic::Result;
use crate::inventory::StoredInventory;

/// It reads no Secret.
pub async fn run(input: &InputRequest, connection: &Connection, context: &Context) -> Result<StoredInventory> {
    let work = async {
        let (cluster, _, location) = status::find(input, connection, context).await?;
        cluster.read_inventory(&location).await
    };
    context.in_time(work).await
}
