//! Fetches what the checks want to know of the cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;

use crate::api::{Projection, Selector};
use crate::check::{self, Live, Question};
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::manifest::apis::{Apis, Resource};
use crate::manifest::{Api, Id, Index, Json};
use crate::stack::Stack;

/// A read that needs a dead conversion webhook is retried for good, and the run may be what repairs that webhook.
const PATIENCE: Duration = Duration::from_secs(10);

/// `writes` are the objects that the run creates or changes. A read that is refused or fails is recorded as
/// unanswered, and the checks then prove nothing from it.
pub async fn gather(cluster: &Cluster, stack: &Stack, writes: BTreeSet<Index>) -> Result<Live> {
    let mut live = Live::new(Apis::clone(&cluster.apis()), cluster.version(), writes);
    loop {
        let questions: BTreeSet<Question> = check::questions(stack, &live);
        if questions.is_empty() {
            return Ok(live);
        }
        let ask =
            async |question: &Question| tokio::time::timeout(PATIENCE, answer(cluster, &live.apis, question)).await;
        let answers: Vec<Option<Vec<Value>>> =
            join_all(questions.iter().map(ask)).await.into_iter().map(|answer| answer.ok().flatten()).collect();
        live.answers.extend(questions.into_iter().zip(answers));
    }
}

async fn answer(cluster: &Cluster, apis: &Apis, question: &Question) -> Option<Vec<Value>> {
    let mut found: Vec<Value> = match question {
        Question::Object(id) => get(cluster, apis, id, Projection::Full).await?,
        Question::Metadata(id) => get(cluster, apis, id, Projection::Metadata).await?,
        Question::All(api) => cluster.list(apis.find(api)?, &Selector::default(), Projection::Full).await.ok()?,
        Question::Endpoints(Id { namespace, name, .. }) => {
            let slices: &Resource = apis.find(&Api::new("discovery.k8s.io/v1", "EndpointSlice"))?;
            let query: Selector = Selector::within(namespace).labelled(format!("kubernetes.io/service-name={name}"));
            cluster.list(slices, &query, Projection::Full).await.ok()?
        }
    };
    for object in &mut found {
        object.remove_at("/metadata/managedFields");
    }
    Some(found)
}

async fn get(cluster: &Cluster, apis: &Apis, id: &Id, projection: Projection) -> Option<Vec<Value>> {
    let Some(resource) = apis.preferred(&id.group_kind()) else {
        return (!apis.stale.contains(&id.group)).then(Vec::new);
    };
    Some(cluster.get(resource, &id.namespace, &id.name, projection).await.ok()?.into_iter().collect())
}
