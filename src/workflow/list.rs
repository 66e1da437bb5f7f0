//! `lockstep list`

use futures::future::join_all;

use super::connection::Connection;
use super::context::Context;
use crate::diagnostic::{Check, Finding, Result, abridge};
use crate::inventory::StoredInventory;
use crate::observe::{self, Visible};

/// The stacks that the user can see, by name; with a `namespace`, those that have anything in it. One whose inventory
/// cannot be read is given as empty, with a warning.
pub async fn run(namespace: Option<&str>, connection: &Connection, context: &Context) -> Result<Vec<StoredInventory>> {
    let (leads, events) = (connection.leads(None, namespace), &context.events);
    let work = async {
        let cluster = connection.prepare(None, events).await?.connect().await?;
        let unlisted = |cause: String| format!("cannot list the stacks in {}: {cause}", cluster.endpoint());
        let Visible { mut stacks, searched } = (observe::visible_stacks(&cluster, None, &leads).await)
            .map_err(|error| Finding::error(unlisted(error.message)).hint("run it again").failed())?;
        let hint = "name another namespace with -n, or ask for `list` on ConfigMaps in all of them";
        match searched {
            Some(searched) if searched.is_empty() => {
                return Err(Finding::error(unlisted("ConfigMaps may not be listed".into())).hint(hint).failed());
            }
            Some(searched) => {
                let message = format!("only {} could be searched", abridge(searched, 10));
                events.warn(Finding::warning(Check::Unreadable, message).hint(hint));
            }
            None => {}
        }
        stacks.retain(|one| leads.admits(&one.location) && namespace.is_none_or(|name| one.namespaces.contains(name)));
        stacks.sort_by_key(|one| (one.location.name.clone(), one.location.namespace.clone()));
        let each = stacks.into_iter().map(async |one| {
            cluster.read_inventory(&one.location).await.unwrap_or_else(|failure| {
                failure.findings.into_iter().for_each(|finding| events.warn(finding.into_warning()));
                StoredInventory::empty(one.location)
            })
        });
        Ok(join_all(each).await)
    };
    context.in_time(work).await
}
