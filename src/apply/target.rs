//! An object that is about to be written, and the requests about it.

use serde_json::Value;

use super::run::Run;
use crate::api::{ApiError, ApiResult, Projection, Write, Written};
use crate::cluster::{Cluster, write};
use crate::diagnostic::Finding;
use crate::manifest::builtin::ADMISSION;
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Index, Object};
use crate::plan::{Action, Step};

/// What may be said of a refusal only because a cache lags.
const LAG_SIGNS: [&str; 3] =
    ["error looking up service account", "status unknown for quota", "attempting to grant RBAC"];

pub fn is_lag(error: &ApiError) -> bool {
    error.is(404) || LAG_SIGNS.iter().any(|sign| error.message.contains(sign))
}

pub struct Target<'a> {
    pub run: &'a Run<'a>,
    /// With the object's priority.
    pub cluster: Cluster,
    pub index: Index,
    pub object: &'a Object,
    pub step: &'a Step,
    pub resource: &'a Resource,
}

impl Target<'_> {
    pub fn failure(&self, doing: &str, error: &ApiError) -> Finding {
        let finding = error.finding(doing);
        Finding { hint: finding.hint, ..self.run.failure(self.index, &finding.message) }
    }

    pub async fn read(&self) -> Result<Option<Value>, Finding> {
        let Id { namespace, name, .. } = &self.object.id;
        let get = async || self.cluster.get(self.resource, namespace, name, Projection::Full).await;
        self.run.retry(self.index, |_| false, get).await.map_err(|error| self.failure("it cannot be read", &error))
    }

    pub async fn send(&self, change: &Write) -> ApiResult<Written> {
        self.run.retry(self.index, |error| self.may_lag(error), async || write::send(&self.cluster, change).await).await
    }

    pub async fn dry_run(&self, change: &Write) -> ApiResult<Written> {
        self.run.retry(self.index, |error| self.may_lag(error), async || self.cluster.dry_run(change).await).await
    }

    /// Whether a refusal may only mean that the server has not yet noticed a prerequisite.
    fn may_lag(&self, error: &ApiError) -> bool {
        let plan = self.run.plan;
        let is_new = |index: Index| plan.steps[index].action().is_change();
        if error.is_denial() {
            let is_changed_guard = |guard: Index| {
                plan.stack.objects[guard].id.group == ADMISSION && plan.steps[guard].action() == Action::Update
            };
            return plan.graph.prerequisites(self.index).any(|edge| is_changed_guard(edge.from));
        }
        let has_new_schema = plan
            .stack
            .objects
            .crd_of(&self.object.id.group_kind())
            .is_some_and(|crd| plan.steps[crd].action() == Action::Update);
        (error.message.contains("already allocated") && plan.frees_port_for(self.index))
            || (has_new_schema && (error.is_misfit() || error.is(422)))
            || (is_lag(error) && plan.graph.prerequisites(self.index).any(|edge| is_new(edge.from)))
    }
}
