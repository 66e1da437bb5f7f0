//! The second stage: a stack for one cluster, with its real secrets. Nothing here is cached or reaches the lock.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde_json::{Value, json};

use super::adapt::Adapter;
use super::apis::{self, ApiSet};
use super::destination::Destination;
use super::helm::Release;
use super::input::RenderInput;
use super::project::Project;
use super::renderers::RenderContext;
use super::staged::StagedChart;
use super::{chosen, generated, order, pinned, renamed};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::inventory::Rendering;
use crate::manifest::Object;
use crate::plan::Purpose;
use crate::plan::lookups::{self, Surroundings};
use crate::snapshot::{self, Observed};
use crate::source::files;
use crate::stack::{Bundle, Rendered};

/// An input that has been read. Only its charts depend on the cluster, so all else is rendered.
pub struct Staged<'a> {
    pub(super) project: Option<&'a Project>,
    pub(super) context: &'a RenderContext,
    /// A chart has its place here, and no objects.
    pub(super) rendered: Rendered,
    /// What the stack file declares, and what the bundles other than charts define.
    pub(super) apis: ApiSet,
    pub(super) charts: Vec<StagedChart<'a>>,
}

pub async fn stage<'a>(project: &'a Project, context: &'a RenderContext) -> Result<Staged<'a>> {
    let inputs = pinned::inputs(project, project.lock()?)?;
    let declared = apis::declared(&project.config.settings, inputs.iter().map(|input| &input.recipe.bundle));
    let bundles = inputs.iter().map(|input| (input.recipe.bundle.clone(), Vec::new())).collect();
    let rendered = Rendered { settings: project.config.settings.clone(), bundles, findings: Vec::new() };
    Staged::new(Some(project), rendered, declared, inputs, context).await
}

impl<'a> Staged<'a> {
    /// `rendered` has a place for each of `inputs`.
    pub(super) async fn new(
        project: Option<&'a Project>,
        mut rendered: Rendered,
        mut apis: ApiSet,
        inputs: Vec<RenderInput>,
        context: &'a RenderContext,
    ) -> Result<Self> {
        let (charts, others) = inputs.into_iter().partition::<Vec<_>, _>(|input| input.recipe.chart().is_some());
        let charts = join_all(charts.into_iter().map(|input| StagedChart::new(project, input, context)));
        let render = async {
            let masked = pinned::render(project, &others, &apis, context).await?;
            let decrypt =
                async |(input, masked): (_, Result<_>)| pinned::decrypted(project, input, masked?, context).await;
            Failure::collect(join_all(others.iter().zip(masked).map(decrypt)).await)
        };
        let (others, charts) = tokio::join!(render, charts);
        let charts = Failure::collect(charts);
        Failure::collect(
            [others.as_ref().err(), charts.as_ref().err()].into_iter().flatten().cloned().map(Err::<(), _>),
        )?;
        for other in others? {
            let position = position_of(&rendered, &other.bundle.name);
            apis.extend(other.defines);
            rendered.findings.extend(other.warnings);
            rendered.bundles[position].1 = other.objects;
        }
        Ok(Self { project, context, rendered, apis, charts: charts? })
    }

    /// The stack as the lock has it, but with its real secrets.
    pub async fn for_no_cluster(&self) -> Result<Rendered> {
        let mut rendered = self.rendered.clone();
        let defined = self
            .check_against_lock(&Vec::from_iter(&self.charts), &vec![None; self.charts.len()], &self.apis, true)
            .await?;
        let render = async |(number, chart): (usize, &StagedChart<'_>)| {
            let sees = apis::seen_by(number, &self.apis, &defined);
            let (pinned, warnings) = (
                chart.pinned(&sees).await?,
                chart.pinned.get().into_iter().flatten().flat_map(|one| one.warnings.clone()),
            );
            let mut objects = pinned.to_vec();
            if chart.has_secrets() {
                objects = chart
                    .render(
                        &Release { apis: chart.prepared.offline_apis(&sees), ..chart.prepared.release.clone() },
                        None,
                        &|| false,
                    )
                    .await?;
                chart.pin(&mut objects, &chart.prepared.release)?;
                generated::mark_secret_fields(&mut objects, pinned);
                chosen::mark(&mut objects, &chart.prepared.release.values, &chart.secrets);
            }
            Ok((objects, Vec::from_iter(warnings)))
        };
        for (chart, (objects, warnings)) in
            self.charts.iter().zip(Failure::collect(join_all(self.charts.iter().enumerate().map(render)).await)?)
        {
            let position = position_of(&rendered, chart.input.name());
            rendered.bundles[position].1 = objects;
            rendered.findings.extend(warnings);
        }
        self.complete(rendered)
    }

    pub async fn for_target(&self, destination: &Destination<'_>) -> Result<Rendered> {
        let mut rendered = self.rendered.clone();
        if destination.is_rehearsal {
            rendered.stand_in_for_assumed_apis();
        }
        let (stored, mut known) = (destination.snapshot().stored.clone(), self.apis.clone());
        // With no lock to keep valid, a chart sees the cluster's APIs from the start.
        if self.project.is_none() {
            known.extend(destination.snapshot().apis.all().map(|resource| resource.api.path()));
        }
        let inputs = Vec::from_iter(self.charts.iter().map(|chart| &chart.input));
        let renamed = renamed::keep_releases(&mut rendered, &inputs, &known, &stored.inventory, self.context).await?;
        let restage = async |input: Option<RenderInput>| match input {
            Some(input) => StagedChart::new(self.project, input, self.context).await.map(Some),
            None => Ok(None),
        };
        let renamed = Failure::collect(join_all(renamed.into_iter().map(restage)).await)?;
        let charts =
            Vec::from_iter(self.charts.iter().zip(&renamed).map(|(chart, renamed)| renamed.as_ref().unwrap_or(chart)));
        let stored = stored_renderings(&charts, destination, &mut rendered.findings).await;
        let defined = self.check_against_lock(&charts, &stored, &known, self.project.is_some()).await?;
        let positions = Vec::from_iter(charts.iter().map(|chart| position_of(&rendered, chart.input.name())));
        for ((chart, stored), position) in charts.iter().zip(&stored).zip(&positions) {
            let pinned = chart.pinned.get().into_iter().flatten().map(|pinned| &pinned.objects);
            rendered.bundles[*position].1 =
                stored.iter().map(|stored| &stored.objects).chain(pinned).next().cloned().unwrap_or_default();
        }

        // A chart may look up what another makes, so it is rendered again until that has stopped changing.
        let mut bases = vec![None; charts.len()];
        for _ in 0..order::MOST_ROUNDS + charts.len() {
            let adapt = async |number: usize| {
                let surroundings = Surroundings {
                    bundles: &rendered.bundles,
                    position: positions[number],
                    only: &destination.options.only,
                };
                let sees = apis::seen_by(number, &known, &defined);
                let (chart, stored, defines) = (charts[number], stored[number].as_ref(), &defined[number]);
                let adapter = Adapter { chart, destination, surroundings, stored, sees, defines };
                if bases[number] == Some(basis(&adapter, &rendered.bundles[positions[number]].0)) {
                    return None;
                }
                Some(adapter.adapt().await.map(|(bundle, objects)| (number, basis(&adapter, &bundle), bundle, objects)))
            };
            let results = Vec::from_iter(join_all((0..charts.len()).map(adapt)).await.into_iter().flatten());
            if results.iter().all(Result::is_err) {
                Failure::collect(results)?;
                let fingerprints = rendered.bundles.iter().flat_map(|(bundle, _)| &bundle.fingerprint);
                rendered
                    .findings
                    .extend(Vec::from_iter(fingerprints.flat_map(|fingerprint| fingerprint.warnings.clone())));
                return self.complete(rendered);
            }
            for (number, basis, bundle, objects) in results.into_iter().flatten() {
                (bases[number], rendered.bundles[positions[number]]) = (Some(basis), (bundle, objects));
            }
        }
        let finding = Finding::error("the charts of this stack change with each other's objects, and never settle");
        Err(finding.hint("set the values that one of them looks up, or that say which installs a CRD").bad_input())
    }

    /// Renders each chart that has no `stored` rendering as the lock has it. It gives the APIs that each chart defines.
    async fn check_against_lock(
        &self,
        charts: &[&StagedChart<'_>],
        stored: &[Option<Rendering>],
        known: &ApiSet,
        must_render: bool,
    ) -> Result<Vec<ApiSet>> {
        let recalled = |stored: &Option<Rendering>| Some(stored.as_ref()?.fingerprint.as_ref()?.defines.clone());
        let due = Vec::from_iter(
            charts
                .iter()
                .zip(stored)
                .filter(|(chart, stored)| stored.is_none() && !chart.pinned.initialized())
                .map(|(chart, _)| *chart),
        );
        let defined = || {
            let pinned = |chart: &StagedChart<'_>| chart.pinned.get()?.as_ref().map(|pinned| pinned.defines.clone());
            Vec::from_iter(
                charts
                    .iter()
                    .zip(stored)
                    .map(|(chart, stored)| recalled(stored).or_else(|| pinned(chart)).unwrap_or_default()),
            )
        };
        let known = known.iter().cloned().chain(defined().into_iter().flatten()).collect();
        let inputs = Vec::from_iter(due.iter().map(|chart| chart.prepared_input()));
        let results = pinned::render(self.project, &inputs, &known, self.context).await?;
        let results = results.into_iter().map(|result| if must_render { result.map(Some) } else { Ok(result.ok()) });
        due.iter().zip(Failure::collect(results)?).for_each(|(chart, pinned)| drop(chart.pinned.set(pinned)));
        Ok(defined())
    }

    fn complete(&self, mut rendered: Rendered) -> Result<Rendered> {
        files::limit_objects(rendered.bundles.iter().map(|(_, objects)| objects.len()).sum())?;
        rendered.settings.secrets.extend(self.secrets());
        Ok(rendered)
    }

    /// The secret values that its charts are given.
    pub fn secrets(&self) -> Vec<String> {
        self.charts.iter().flat_map(|chart| chart.secrets.clone()).collect()
    }

    /// The notes of the charts that [`Self::for_target`] has rendered for a first install.
    pub async fn notes(&self) -> BTreeMap<String, String> {
        let notes = async |chart: &StagedChart<'_>| Some((chart.input.name().to_owned(), chart.notes().await?));
        let all = join_all(self.charts.iter().map(notes)).await;
        all.into_iter().flatten().filter(|(_, notes)| !notes.trim().is_empty()).collect()
    }

    /// With no objects for its charts.
    pub fn outline(&self) -> &Rendered {
        &self.rendered
    }
}

fn position_of(rendered: &Rendered, name: &str) -> usize {
    rendered.bundles.iter().position(|(bundle, _)| bundle.name == name).unwrap_or_default()
}

/// All that a chart has taken from the other bundles.
fn basis(adapter: &Adapter<'_>, bundle: &Bundle) -> Value {
    let snapshot = adapter.destination.snapshot();
    let asked = bundle.fingerprint.iter().flat_map(|fingerprint| &fingerprint.lookups);
    let defined = asked.flat_map(|(lookup, _)| lookups::defined(&snapshot, &adapter.surroundings, lookup));
    json!([
        adapter.capabilities(),
        Vec::from_iter(defined.map(|(_, id, object): (_, _, &Object)| json!([id, object.value()])))
    ])
}

/// For each chart, its stored rendering if that is of the same inputs.
async fn stored_renderings(
    charts: &[&StagedChart<'_>],
    destination: &Destination<'_>,
    findings: &mut Vec<Finding>,
) -> Vec<Option<Rendering>> {
    let found = destination
        .ask(|snapshot| snapshot::all(charts.iter().map(|chart| snapshot.rendering(chart.input.name()))))
        .await;
    let (installed, mut unread) = (destination.snapshot().stored.clone(), Vec::new());
    let usable = charts.iter().zip(found).map(|(chart, found)| match found {
        Observed::Present(stored) => {
            let is_installed = installed.inventory.bundles.contains_key(chart.input.name());
            let fits = stored
                .fingerprint
                .as_ref()
                .is_some_and(|one| one.inputs == chart.inputs && (is_installed || !one.is_upgrade));
            fits.then_some(stored)
        }
        Observed::Absent => None,
        Observed::Unknown(error) => {
            unread.push(format!("{}: {}", chart.input.name(), error.message));
            None
        }
    });
    let usable = usable.collect();
    if !unread.is_empty() && destination.options.purpose == Purpose::Preview {
        let finding =
            Finding::warning(Check::Unreadable, "stored renderings cannot be read, so these charts are rendered anew");
        findings.push(Finding { notes: unread, ..finding }.hint("what they make at random may be shown as a change"));
    }
    usable
}
