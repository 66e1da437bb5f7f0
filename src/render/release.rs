//! Renders a chart: its values, its secrets, and what it generates.

use std::time::Duration;

use serde_json::{Value, json};

use super::apis::{self};
use super::chart::Contents;
use super::generated::{self, Generated};
use super::helm::Release;
use super::renderers::Renderers;
use crate::diagnostic::{Check, Failure, Finding, Place, Result, abridge};
use crate::manifest::discovery::Discovery;
use crate::manifest::hook::{self, ReleaseAction};
use crate::manifest::{self, Id, Json, Manifests, Object};
use crate::source::blocking;
use crate::source::files::{self};
use crate::stack::recipe::{Chart, Values};

/// Stands for each secret value in the rendering that the lock knows. It passes as a name and as base64.
const PLACEHOLDER: &str = "lockstepplaceholder0";

/// A chart that is ready to render.
pub struct PreparedChart {
    /// With placeholders for the secrets.
    pub release: Release,
    /// How messages name the output.
    pub name: String,
    pub(super) contents: Contents,
}

/// The files and inline values as one map, as helm would merge them, with placeholders for the secrets.
pub fn values(chart: &Chart) -> Result<Value> {
    let mut all = json!({});
    for values in &chart.values {
        match values {
            Values::Inline(values) => merge(&mut all, values),
            Values::File(path) => {
                let name = path.display().to_string();
                for document in manifest::read_values(&name, &files::read(path)?)? {
                    if !document.is_object() {
                        return Err(Finding::error("this is not a map of values")
                            .at(Place::file(name))
                            .hint("write it as a chart's values.yaml")
                            .bad_input());
                    }
                    merge(&mut all, &document);
                }
            }
        }
    }
    chart.secrets.keys().for_each(|path| set(&mut all, path, PLACEHOLDER));
    Ok(all)
}

/// A null stays, since it tells helm to drop one of the chart's defaults.
fn merge(below: &mut Value, above: &Value) {
    if !below.is_object() || !above.is_object() {
        return *below = above.clone();
    }
    above.entries().for_each(|(key, value)| merge(&mut below[key], value));
}

/// As in `helm --set`, a dot parts keys and `\.` is a dot within one.
fn set(values: &mut Value, path: &str, value: &str) {
    let keys: Vec<String> = path.replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect();
    values.set(&keys.iter().map(String::as_str).collect::<Vec<&str>>(), value.into());
}

impl PreparedChart {
    /// Helm installs `crds/` before it renders, so the chart sees those too.
    pub async fn new(mut release: Release, name: String, shown: String) -> Result<Self> {
        blocking(move || {
            let mut contents = Contents::read(&release.chart, &shown)?;
            release.chart = release.chart.canonicalize().map_err(|error| files::unreadable(&shown, &error))?;
            let crds = std::mem::take(&mut contents.crds);
            if contents.text.contains("APIVersions") {
                // What cannot be read here is reported with helm's output.
                release.apis.extend(apis::defined_by(&files::parse(crds).unwrap_or_default().objects));
            }
            release.apis.extend(apis::built_in(&release.kubernetes));
            Ok(Self { release, name, contents })
        })
        .await
    }

    /// The objects with their generated values marked, and helm's output.
    /// `known` is from the lock. Unless that has no such value, a chart that reads the clock is rendered again a second later.
    pub async fn render(
        &self,
        renderers: &Renderers,
        release: &Release,
        known: Option<&Generated>,
    ) -> Result<(Manifests, Vec<u8>)> {
        // Another time zone shows up a date, which a wait could not.
        let elsewhere = Release { time_zone: "Pacific/Kiritimati", ..release.clone() };
        let (output, again) = if known.is_none_or(|known| !known.is_empty()) && self.contents.reads_the_clock() {
            let output = self.run(renderers, release).await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
            (output, self.run(renderers, &elsewhere).await?)
        } else {
            tokio::try_join!(self.run(renderers, release), self.run(renderers, &elsewhere))?
        };
        let (name, known) = (self.name.clone(), known.cloned().unwrap_or_default());
        blocking(move || {
            let mut manifests = parse(&name, &output)?;
            let again = if again == output { manifests.objects.clone() } else { parse(&name, &again)?.objects };
            generated::mark(&mut manifests.objects, &again, &known).map_err(Finding::bad_input)?;
            Ok((manifests, output))
        })
        .await
    }

    async fn run(&self, renderers: &Renderers, release: &Release) -> Result<Vec<u8>> {
        renderers.helm(release).await?.map_err(|said| {
            let hint = match said.contains("missing in charts/") {
                true => {
                    "run `helm dependency build` on a chart of your own; for someone else's, use the published chart"
                }
                false => "check the bundle's values, and the stack's `kubernetes` and `assumes`",
            };
            Finding::error(format!("cannot render {}", self.name))
                .note(said.replace("\nUse --debug flag to render out invalid YAML", ""))
                .hint(hint)
                .bad_input()
        })
    }

    /// The objects with the real secrets, and those secrets. None if there are none to put in.
    pub async fn with_secrets(
        &self,
        renderers: &Renderers,
        chart: &Chart,
        known: &Generated,
    ) -> Result<Option<(Vec<Object>, Vec<String>)>> {
        let (mut release, mut secrets) = (self.release.clone(), Vec::new());
        for (path, variable) in &chart.secrets {
            // CI systems give a secret that does not exist as an empty variable.
            match std::env::var(variable).ok().filter(|secret| !secret.is_empty()) {
                Some(secret) => {
                    set(&mut release.values, path, &secret);
                    secrets.push(secret);
                }
                None => {
                    let finding =
                        Finding::error(format!("the environment variable {variable} is not set, or is empty"));
                    return Err(finding
                        .note(format!("`valuesFromEnv` takes {path} from it"))
                        .hint(format!("export {variable}"))
                        .bad_input());
                }
            }
        }
        if secrets.is_empty() {
            return Ok(None);
        }
        // The cause could quote any part of a value, in any encoding.
        let (manifests, _) = self.render(renderers, &release, Some(known)).await.map_err(|_: Failure| {
            let finding = Finding::error(format!(
                "cannot render {} with the values of {}",
                self.name,
                abridge(chart.secrets.values(), 5)
            ));
            let finding =
                finding.note("it renders with placeholders; the cause is not shown, since it could quote a secret");
            finding.hint("look in them for a line break, a quote or a form that the chart refuses").bad_input()
        })?;
        Ok(Some((manifests.objects, secrets)))
    }

    /// Says so if the chart would render differently for APIs that the cluster serves and the stack does not name.
    pub async fn overlooked(&self, renderers: &Renderers, cluster: &Discovery, objects: &[Object]) -> Option<Finding> {
        let (own, text) = (apis::defined_by(objects), &self.contents.text);
        let served = cluster
            .all()
            .map(|resource| &resource.api)
            .filter(|api| manifest::builtin::find(&api.group, &api.kind).is_none());
        let unseen =
            served.filter(|api| api.is_well_formed() && !apis::has(&self.release.apis, api) && !apis::has(&own, api));
        let mut asked: Vec<&manifest::Gvk> =
            unseen.filter(|api| !api.group.is_empty() && text.contains(&api.api_version())).collect();
        if asked.is_empty() || !text.contains("APIVersions") {
            return None;
        }
        let mut release = self.release.clone();
        release.apis.extend(asked.iter().map(|api| api.path()));
        let (other, _) = self.render(renderers, &release, Some(&generated::of(objects))).await.ok()?;
        if generated::hash(&other.objects) == generated::hash(objects) {
            return None;
        }
        let added: Vec<&Id> = other
            .objects
            .iter()
            .map(|object| &object.id)
            .filter(|id| objects.iter().all(|object| object.id != **id))
            .collect();
        asked.sort_by_key(|api| (added.iter().all(|id| id.kind != api.kind), !text.contains(&api.kind)));
        let finding = Finding::warning(
            Check::ChartCapabilities,
            format!("{} would differ if it saw APIs that only this cluster has", self.name),
        );
        let finding =
            if added.is_empty() { finding } else { finding.note(format!("it would add {}", abridge(added, 3))) };
        Some(finding.hint(format!(
            "to show them to it, list them under `assumes` and lock again: {}",
            abridge(asked.iter().map(|api| api.path()), 3)
        )))
    }
}

/// Test and delete hooks are dropped here, since they are never applied and tend to have random names.
pub fn parse(name: &str, output: &[u8]) -> Result<Manifests> {
    let mut manifests = manifest::read(name, output)?;
    let runs = |object: &Object| {
        [ReleaseAction::Install, ReleaseAction::Upgrade].into_iter().any(|action| hook::phase(object, action).is_some())
    };
    manifests.objects.retain(|object| !hook::is_hook(object) || runs(object));
    Ok(manifests)
}
