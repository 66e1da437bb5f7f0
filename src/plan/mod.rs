//! What a run would do. `plan`, `diff` and `install` all decide here, and nothing here writes.

pub mod adoption;
pub mod backends;
pub mod compare;
pub mod data;
mod facts;
mod generated;
mod items;
mod keeping;
pub mod loss;
mod orphans;
pub mod ownership;
pub mod patches;
pub mod permissions;
mod rejections;
mod removal;
mod start;
pub mod step;
pub mod steps;
pub mod survey;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::check;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Result, count};
use crate::graph::{self, ClusterContext, Graph};
use crate::inventory::{Entry, StoredInventory};
use crate::manifest::apis::Apis;
use crate::manifest::{Id, Index, Object, hook};
use crate::redact::{self, Redactor};
use crate::stack::{self, AssembleContext, Bundle, Rendered, Stack};
pub use items::Item;
use ownership::Owner;
use patches::PatchStep;
use permissions::Needs;
pub use removal::{Removals, Scope};
pub use start::Start;
pub use step::{Action, Step, Validation};
use steps::BundleState;
use survey::{Found, Survey, Wanted};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Missing permissions only warn, so that read-only credentials will do.
    Preview,
    Install,
}

#[derive(Clone)]
pub struct Options {
    pub purpose: Purpose,
    pub only: Vec<String>,
    pub adopt: bool,
    pub delete_data: bool,
}

pub struct Plan {
    pub stack: Stack,
    pub graph: Graph,
    /// One for each object.
    pub steps: Vec<Step>,
    /// One for each bundle.
    pub bundles: Vec<BundleState>,
    pub patches: Vec<PatchStep>,
    pub removals: Removals,
    /// The inventory that the plan was made from.
    pub stored: StoredInventory,
    /// When it was made.
    pub made: Instant,
    /// The workloads whose replicas an autoscaler sets.
    pub autoscaled: BTreeSet<Id>,
    /// Namespaces that objects need, and that neither the stack nor the cluster has.
    pub awaited_namespaces: BTreeSet<String>,
    pub delete_data: bool,
    pub redactor: Redactor,
    pub warnings: Vec<Finding>,
}

/// Fails with exit 3 and every finding if any check blocks.
pub async fn make(cluster: &Cluster, start: Start, rendered: Rendered, options: &Options) -> Result<Plan> {
    let Start { stored, mut survey, is_administrator, is_named, mut findings, .. } = start;
    let apis: Arc<Apis> = cluster.apis();
    let stack: Stack = assemble(cluster, &stored, &mut survey, rendered, options).await?;
    let graph: Graph =
        Graph::build_in(&stack, ClusterContext { apis: Some(&apis), namespace_labels: survey.namespaces.as_ref() })?;
    let scope: Scope = to_prune(&stack, &stored, options, is_named);
    survey.complete(cluster, scope.leaving.iter().map(Wanted::any_version).collect()).await;
    survey.expect_autoscalers(&stack.objects, &scope.leaving);
    let redactor = redactor(&stack, &survey);
    let made: Instant = Instant::now();

    let (mut steps, bundles): (Vec<Step>, Vec<BundleState>) = steps::decide(&stack, &graph, &apis, &stored, &survey);
    if !is_named {
        steps.iter_mut().filter(|step| matches!(step.owner, Owner::Set(_))).for_each(|step| step.owner = Owner::Us);
    }
    for (index, _) in stack.objects.of_kind("", "Secret").filter(|_| options.purpose == Purpose::Install) {
        // No hash tells whether its values have changed, so it is read again and applied.
        if matches!(steps[index].found, Found::Unknown(_)) && stack.objects[index].generated.is_empty() {
            steps[index].reclaims = true;
        }
    }
    let (_, removals, (patches, patch_findings)) = tokio::join!(
        steps::settle(cluster, &stack, &stored, &survey, &mut steps, options.purpose),
        Removals::plan(cluster, &stored, &survey, scope),
        patches::plan(cluster, &stack, &redactor, &cluster.endpoint().namespace),
    );
    findings.extend(patch_findings);
    findings.extend(loss::findings(cluster, &stack.objects, &mut steps, options.delete_data).await);
    findings.extend(missing_home(&stored, &survey));
    let scaled = survey.perhaps_autoscaled();
    let scaled =
        scaled.iter().filter_map(|id| stack.objects.get(id)).filter(|object| !object.spec()["replicas"].is_null());
    findings.extend(scaled.map(|object| {
        let message = format!("{} keeps the replicas that someone else set: autoscalers cannot be listed", object.id);
        object.blame(Finding::warning("unreadable", message)).hint("ask for `list` on horizontalpodautoscalers")
    }));
    let is_awaited = |name: &&String| {
        !name.is_empty()
            && stack.objects.find(&Id::namespace(name)).is_none()
            && survey.namespaces.as_ref().is_some_and(|all| !all.contains_key(*name))
    };
    let awaited_namespaces: BTreeSet<String> =
        stack.objects.iter().map(|(_, object)| &object.id.namespace).filter(is_awaited).cloned().collect();
    let (autoscaled, warnings): (BTreeSet<Id>, Vec<Finding>) = (survey.autoscaled, Vec::new());
    let mut plan = Plan {
        stack,
        graph,
        steps,
        bundles,
        patches,
        removals,
        stored,
        made,
        autoscaled,
        awaited_namespaces,
        delete_data: options.delete_data,
        redactor,
        warnings,
    };
    findings.extend(judge(cluster, &plan, options, is_administrator).await?);
    plan.warnings = check::verdict(findings, &plan.stack.settings.allow)?;
    Ok(plan)
}

fn to_prune(stack: &Stack, stored: &StoredInventory, options: &Options, is_named: bool) -> Scope {
    let held = stack.objects.iter().map(|(_, object)| object).chain(&stack.idle_hooks).chain(&stack.omitted);
    let staying: HashSet<Id> = held.map(|object| object.id.clone()).collect();
    let is_pruned = |entry: &Entry| is_named && (options.only.is_empty() || options.only.contains(&entry.bundle));
    let leaving = stored.inventory.objects.iter().filter(|(id, entry)| !staying.contains(id) && is_pruned(entry));
    Scope { leaving: leaving.map(|(id, _)| id.clone()).collect(), staying, delete_data: options.delete_data }
}

/// The stack for this cluster, with all its objects surveyed.
async fn assemble(
    cluster: &Cluster,
    stored: &StoredInventory,
    survey: &mut Survey,
    rendered: Rendered,
    options: &Options,
) -> Result<Stack> {
    let apis: Arc<Apis> = cluster.apis();
    let names: Vec<String> = rendered.bundles.iter().map(|(bundle, _)| bundle.name.clone()).collect();
    let build = |rendered: Rendered, survey: &Survey| {
        let is_installed = |bundle: &Bundle, objects: &[Object]| {
            // What Helm installed has had its install hooks.
            let is_adopted = |object: &Object| {
                let is_helms = |live: &Value| live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string();
                options.adopt
                    && !hook::is_hook(object)
                    && !object.id.is_namespace()
                    && survey.get(&object.id).live().is_some_and(is_helms)
            };
            steps::record_of(&stored.inventory, &bundle.name, &names, objects).is_some()
                || objects.iter().any(is_adopted)
        };
        let context = AssembleContext {
            apis: Some(&apis),
            namespace: &cluster.endpoint().namespace,
            is_installed: &is_installed,
        };
        graph::select(stack::assemble(rendered, &context), &options.only)
    };
    if options.adopt {
        let wanted: Vec<Wanted> = steps::wanted(&build(rendered.clone(), survey)?);
        survey.complete(cluster, wanted).await;
    }
    let stack: Stack = build(rendered, survey)?;
    survey.complete(cluster, steps::wanted(&stack)).await;
    Ok(stack)
}

/// Every finding about a finished plan.
async fn judge(cluster: &Cluster, plan: &Plan, options: &Options, is_administrator: bool) -> Result<Vec<Finding>> {
    let Plan { stack, graph, steps, stored, .. } = plan;
    let pairs = || stack.objects.iter().map(|(_, object)| object).zip(steps);
    let writes: BTreeSet<Index> = (0..steps.len()).filter(|index| steps[*index].action.is_change()).collect();
    let strangers = pairs()
        .filter(|(_, step)| step.adopts())
        .filter_map(|(object, step)| Some((object, step.owner.clone(), step.found.live()?)));
    let permitted = async {
        let is_idle: bool = options.purpose == Purpose::Preview && !plan.changes_anything();
        if is_administrator || is_idle {
            None
        } else {
            Needs::to_install(plan, &cluster.apis()).check(cluster, options.purpose == Purpose::Install).await
        }
    };
    let (live, refusals, lacking) = tokio::join!(
        facts::gather(cluster, stack, writes),
        ownership::refusals(cluster, stored, strangers.collect(), options.adopt),
        permitted,
    );
    let mut findings: Vec<Finding> = check::run(stack, Some(&live?));
    findings.extend(rejections::findings(stack, graph, steps, &plan.redactor, &findings));
    findings.extend(refusals?.into_iter().chain(lacking).chain(unreadable(pairs())));
    findings.extend(
        pairs().flat_map(|(object, step)| step.frozen.iter().map(|pointer| generated::frozen(object, pointer))),
    );
    findings.extend(if options.adopt { adoption::helm_records(steps) } else { Vec::new() });
    findings.extend(graph.warnings.iter().chain(&plan.removals.findings).cloned());
    Ok(findings)
}

fn unreadable<'a>(pairs: impl Iterator<Item = (&'a Object, &'a Step)> + Clone) -> Option<Finding> {
    let cause = |(object, step): (&Object, &Step)| {
        if let Found::Unknown(error) = &step.found { Some(format!("{}: {}", object.id, error.message)) } else { None }
    };
    let mut notes: Vec<String> = pairs.clone().filter_map(cause).collect();
    let secrets: usize = pairs.filter(|(object, _)| object.id.is_secret()).filter_map(cause).count();
    let message: String = format!("{} could not be read, so drift there is not seen", count(notes.len(), "object"));
    notes.truncate(3);
    notes.extend((secrets > 0).then(|| {
        format!("nor is a new value in the input for {}: only the live ones could tell", count(secrets, "Secret"))
    }));
    (!notes.is_empty()).then(|| {
        Finding { notes, ..Finding::warning("unreadable", message) }.hint("the plan goes by the inventory for these")
    })
}

fn missing_home(stored: &StoredInventory, survey: &Survey) -> Option<Finding> {
    let namespace: &str = &stored.location.namespace;
    survey.namespaces.as_ref().filter(|all| !all.contains_key(namespace)).map(|_| {
        let finding: Finding = Finding::blocked(
            "missing-namespace",
            format!("the Namespace {namespace}, for the inventory, does not exist"),
        );
        finding.hint("create it, or choose another --state-namespace")
    })
}

/// Hides each secret value of the stack, new or live.
fn redactor(stack: &Stack, survey: &Survey) -> Redactor {
    let new = stack.objects.of_kind("", "Secret").flat_map(|(_, secret)| redact::secret_values(secret.value()));
    Redactor::new(new.chain(survey.secrets()).chain(stack.settings.secrets.iter().cloned()))
}

impl Plan {
    /// The values to mask in a diff of one object. What a chart made at random may have one of the stack's mixed in.
    pub fn secrets_in(&self, id: &Id) -> Redactor {
        let secrets: &[String] = &self.stack.settings.secrets;
        let step: Option<&Step> =
            self.stack.objects.find(id).map(|index| &self.steps[index]).filter(|_| !secrets.is_empty());
        let kept = step.into_iter().flat_map(|step| &step.kept_values).filter_map(|(_, value)| value.as_str());
        Redactor::new(kept.map(String::from).chain(secrets.iter().cloned()))
    }
}
