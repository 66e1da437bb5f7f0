//! `lockstep plan`

use super::connection::{self, Connection};
use super::context::Context;
use super::input::Input;
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::observe;
use crate::plan::{Options, Plan};

pub async fn run(input: &Input, options: Options, connection: &Connection, context: &Context) -> Result<Plan> {
    let leads = connection.leads(input.config(), input.namespace());
    let name = input.name().map(|name| connection::stack_name(Some(name), &leads)).transpose()?;
    let rendering = context.rendering();
    let work = async {
        let connect = async { connection.prepare(input.context(), &context.events).await?.connect().await };
        let start = async |cluster: Cluster| match &name {
            Some(name) => {
                let location = observe::locate_or_place(&cluster, name, &leads).await?;
                Ok((Some(observe::start(&cluster, &location).await?), cluster))
            }
            None => Ok((None, cluster)),
        };
        let (target, (observer, cluster)) =
            connection::stage_beside((input, &leads), (context, &rendering), false, connect, start).await?;
        context.events.notice(format!("Comparing with {}", cluster.endpoint()));
        let observer = match observer {
            Some(observer) => observer,
            None => {
                // A chart that renders only for a cluster has no say in the guess.
                let rendered = target.staged.for_no_cluster().await.unwrap_or_else(|_| target.staged.outline().clone());
                observe::guess(&cluster, &leads, &rendered).await?
            }
        };
        target.plan(&observer, &Options { is_named: name.is_some(), ..options }).await
    };
    context.in_time(work).await
}
