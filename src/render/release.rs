//! Renders a chart: its objects, what it generates, and its notes.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::{Value, json};

use super::apis::{self, ApiSet};
use super::chart::Contents;
use super::complaint;
use super::decrypted::read_output;
use super::generated::{self, Generated};
use super::helm::{Product, Release};
use super::renderers::{Outputs, Renderers};
use super::spelt;
use super::stub::Finder;
use crate::diagnostic::{Finding, Result};
use crate::lockfile::DependencyPin;
use crate::manifest::sops::PLACEHOLDER;
use crate::manifest::{Manifests, Object, hook};
use crate::redact::HIDDEN;
use crate::source::{blocking, cache, files};
use crate::tools::program::Completed;

/// A chart that is ready to render.
pub struct PreparedChart {
    /// For a first install, with placeholders for the secrets and with no APIs.
    pub release: Release,
    /// JSON pointers to those placeholders.
    placeholders: Vec<String>,
    pub bundle: String,
    /// The APIs of its `crds/`. Helm installs those before it renders, so the chart sees them.
    pub(super) crds: ApiSet,
    /// The same of its subcharts. They show only on a cluster, since locks were made without them.
    pub(super) inner_crds: ApiSet,
    /// The kinds that its templates spell out.
    kinds: ApiSet,
    pub(super) contents: Contents,
    /// The pins of the dependencies that went into it.
    pub dependencies: Vec<DependencyPin>,
    /// The hash of an output that two runs have agreed on.
    steady: OnceLock<String>,
}

impl PreparedChart {
    pub async fn new(mut release: Release, placeholders: Vec<String>, bundle: String, shown: String) -> Result<Self> {
        blocking(move || {
            let mut contents = Contents::read(&release.chart, &shown)?;
            contents.api_mentions.read(&release.values.to_string());
            release.chart = release.chart.canonicalize().map_err(|error| files::unreadable(&shown, &error))?;
            let (crds, inner) = (std::mem::take(&mut contents.crds), std::mem::take(&mut contents.inner_crds));
            let mut prepared = Self {
                release,
                placeholders,
                bundle,
                crds: ApiSet::new(),
                inner_crds: ApiSet::new(),
                kinds: spelt::kinds(&contents.text),
                contents,
                dependencies: Vec::new(),
                steady: OnceLock::new(),
            };
            if prepared.asks_a_cluster() {
                // What cannot be read here is reported with helm's output.
                prepared.crds = apis::defined_by(&files::parse(crds).unwrap_or_default().objects);
                let each = inner.into_iter().map(|file| files::parse(vec![file]).unwrap_or_default().objects);
                prepared.inner_crds = each.flat_map(|objects| apis::defined_by(&objects)).collect();
            }
            Ok(prepared)
        })
        .await
    }

    /// A guess at the APIs that it defines, for when it has not been rendered yet.
    pub fn likely_apis(&self) -> ApiSet {
        spelt::crds(&self.contents.text).into_iter().chain(self.crds.union(&self.inner_crds).cloned()).collect()
    }

    /// How messages name the output.
    pub fn name(&self) -> String {
        format!("helm output of {}", self.bundle)
    }

    /// Whether the chart has one of these words, or its values, which it may take for templates.
    pub fn mentions(&self, words: &[&str]) -> bool {
        let values = self.release.values.to_string();
        words.iter().any(|word| self.contents.words.contains(word) || values.contains(word))
    }

    pub fn asks_a_cluster(&self) -> bool {
        self.mentions(&["APIVersions", "lookup"])
    }

    /// Those of these APIs that could change what it renders. Only `on_cluster` do its lookups find anything.
    pub fn relevant<'a>(&self, apis: &'a ApiSet, on_cluster: bool) -> Vec<&'a String> {
        let mentions = &self.contents.api_mentions;
        apis.iter().filter(|api| mentions.may_ask_for(api) || (on_cluster && mentions.may_look_up(api))).collect()
    }

    /// `sees` are those of the stack.
    pub fn offline_apis(&self, sees: &ApiSet) -> ApiSet {
        apis::built_in(&self.release.kubernetes).chain(sees.union(&self.crds).cloned()).collect()
    }

    /// The objects as the lock knows them, with their generated values marked, and helm's output. `known` is from the
    /// lock.
    pub async fn render(
        &self,
        renderers: &Renderers,
        sees: &ApiSet,
        known: Option<&Generated>,
    ) -> Result<(Manifests, Vec<u8>)> {
        let release = Release { apis: self.offline_apis(sees), ..self.release.clone() };
        let Release { helm, name, namespace, kubernetes, apis, values, .. } = &release;
        let apis = self.asks_a_cluster().then_some(apis);
        let key = json!([self.contents.digest(), helm, name, namespace, kubernetes, apis, values]);
        let waits = known.is_none_or(|known| !known.is_empty());
        let outputs = renderers.once(key, self.run_twice(renderers, &release, None, waits)).await?;
        let [output, again] = outputs.map_err(|said| {
            let mut failure = complaint::open(&self.bundle, &said);
            let note = "the chart has lookups, and must also render while they find nothing, as they do for the lock";
            failure
                .findings
                .iter_mut()
                .filter(|_| self.mentions(&["lookup"]))
                .for_each(|one| one.notes.push(note.into()));
            failure
        })?;
        let (name, known) = (self.name(), known.cloned().unwrap_or_default());
        blocking(move || {
            let mut manifests = parse(&name, &output)?;
            let again = if again == output { manifests.objects.clone() } else { parse(&name, &again)?.objects };
            generated::mark(&mut manifests.objects, &again, &known).map_err(Finding::bad_input)?;
            Ok((manifests, output))
        })
        .await
    }

    /// All the objects, with their generated values marked; or what helm said.
    pub async fn render_all(
        &self,
        renderers: &Renderers,
        release: &Release,
        finder: Option<Finder<'_>>,
    ) -> Result<std::result::Result<Vec<Object>, String>> {
        let ([output, again], name) = match self.run_twice(renderers, release, finder, true).await? {
            Ok(outputs) => (outputs, self.name()),
            Err(said) => return Ok(Err(said)),
        };
        blocking(move || {
            let read = |output: &[u8]| -> Result<(Vec<_>, Vec<_>)> {
                Ok(read_output(&name, output)?.objects.into_iter().partition(hook::runs_only_on_demand))
            };
            let (mut hooks, mut objects) = read(&output)?;
            if again != output {
                let (other_hooks, others) = read(&again)?;
                generated::mark(&mut objects, &others, &Generated::new()).map_err(Finding::bad_input)?;
                // What is wrong with a hook that may never run is no reason to refuse the chart.
                let _ = generated::mark(&mut hooks, &other_hooks, &Generated::new());
            }
            Ok(Ok([objects, hooks].concat()))
        })
        .await
    }

    /// All the objects, with no lookup answered and nothing marked.
    pub async fn render_once(&self, renderers: &Renderers, release: &Release) -> Result<Vec<Object>> {
        let output = self.run(renderers, release, None).await?.map_err(|said| complaint::open(&self.bundle, &said))?;
        let name = self.name();
        blocking(move || Ok(read_output(&name, &output)?.objects)).await
    }

    /// What the chart makes besides the objects that the lock knows: on an upgrade, and as hooks for a delete or a
    /// rollback. A chart that refuses an upgrade without its cluster shows no more than its hooks.
    pub async fn extras(&self, renderers: &Renderers, sees: &ApiSet) -> Vec<Object> {
        let text = &self.contents.text;
        let has_hooks =
            ["pre-delete", "post-delete", "-rollback"].iter().any(|event| text.to_lowercase().contains(event));
        let render = async |is_upgrade: bool, is_wanted: bool| {
            let release = Release { apis: self.offline_apis(sees), is_upgrade, ..self.release.clone() };
            if is_wanted { self.render_once(renderers, &release).await.unwrap_or_default() } else { Vec::new() }
        };
        let (first, later) =
            tokio::join!(render(false, has_hooks), render(true, self.mentions(&["IsInstall", "IsUpgrade"])));
        let is_test = |object: &Object| {
            let events = object.annotation("helm.sh/hook").unwrap_or("").to_lowercase();
            hook::runs_only_on_demand(object) && !events.contains("-delete") && !events.contains("-rollback")
        };
        first.into_iter().filter(hook::runs_only_on_demand).chain(later).filter(|object| !is_test(object)).collect()
    }

    /// With no secret in them. A word that is random, or made from a placeholder, would not be the one that is
    /// installed, so it is hidden.
    pub async fn notes(&self, renderers: &Renderers, release: &Release, has_random: bool) -> Option<String> {
        let render = async |release: &Release| {
            let output =
                renderers.helm_with_stub(release, Product::Release, self.kinds.clone(), None).await.ok()?.ok()?;
            Some(serde_json::from_slice::<Value>(&output).ok()?["info"]["notes"].as_str()?.to_owned())
        };
        self.contents.has_notes.then_some(())?;
        let values = release.values.to_string().replace(PLACEHOLDER, &format!("other{PLACEHOLDER}"));
        let other = Release { values: serde_json::from_str(&values).ok()?, ..release.clone() };
        let may_differ = has_random || other.values != release.values;
        let (notes, again) =
            tokio::join!(render(release), async { if may_differ { render(&other).await } else { None } });
        let (notes, words) = (notes?, HashSet::<_>::from_iter(again.iter().flat_map(|again| again.split_whitespace())));
        let shown = |piece: &str| match piece.trim_end() {
            word if again.is_none() || word.is_empty() || words.contains(word) => piece.to_owned(),
            word => piece.replace(word, HIDDEN),
        };
        Some(notes.split_inclusive(char::is_whitespace).map(shown).collect::<String>().replace(PLACEHOLDER, HIDDEN))
    }

    /// Once is enough for an output that two runs have agreed on before. A chart that reads the clock is rendered again
    /// in another year, and if it `waits`, in another second.
    async fn run_twice(
        &self,
        renderers: &Renderers,
        release: &Release,
        finder: Option<Finder<'_>>,
        waits: bool,
    ) -> Result<Outputs> {
        let other = Release { is_far_ahead: self.contents.reads_the_clock(), ..release.clone() };
        let (steady, waits) = (self.steady.get(), waits && other.is_far_ahead);
        let (output, again) = if steady.is_none() && !waits {
            tokio::try_join!(self.run(renderers, release, finder), self.run(renderers, &other, finder))?
        } else {
            let output = self.run(renderers, release, finder).await?;
            if output.as_ref().map_or(true, |output| steady == Some(&cache::sha256(output))) {
                return Ok(output.map(|output| [output.clone(), output]));
            }
            if waits {
                let passed = Duration::from_nanos(jiff::Timestamp::now().subsec_nanosecond().unsigned_abs().into());
                tokio::time::sleep(Duration::from_secs(1).saturating_sub(passed)).await;
            }
            (output, self.run(renderers, &other, finder).await?)
        };
        if let Some(output) = output.as_ref().ok().filter(|_| output == again) {
            self.steady.get_or_init(|| cache::sha256(output));
        }
        Ok(output.and_then(|output| Ok([output, again?])))
    }

    /// A placeholder need not meet the chart's schema. All other values must.
    async fn run(&self, renderers: &Renderers, release: &Release, finder: Option<Finder<'_>>) -> Result<Completed> {
        let is_kept = |pointer: &&String| release.values.pointer(pointer) == self.release.values.pointer(pointer);
        match self.run_helm(renderers, release, finder).await? {
            Err(said) if complaint::is_only_about(&said, &Vec::from_iter(self.placeholders.iter().filter(is_kept))) => {
                let again =
                    self.run_helm(renderers, &Release { skips_schema: true, ..release.clone() }, finder).await?;
                Ok(again.map_err(|now| if now.contains("unknown flag") { said } else { now }))
            }
            completed => Ok(completed),
        }
    }

    async fn run_helm(
        &self,
        renderers: &Renderers,
        release: &Release,
        finder: Option<Finder<'_>>,
    ) -> Result<Completed> {
        if !self.mentions(&["APIVersions"]) && (finder.is_none() || !self.asks_a_cluster()) {
            return renderers.helm(release).await;
        }
        let completed = renderers.helm_with_stub(release, Product::Manifests, self.kinds.clone(), finder).await?;
        // Helm has then read its own output, and lockstep can say better where that is wrong.
        if completed
            .as_ref()
            .is_err_and(|said| said.contains("unable to build") || said.contains("to continue with install"))
            && let Ok(output) = renderers.helm(release).await?
        {
            read_output(&self.name(), &output)?;
        }
        Ok(completed)
    }
}

/// Without the hooks that run only on demand: they tend to have random names, and the lock's hash leaves them out.
pub fn parse(name: &str, output: &[u8]) -> Result<Manifests> {
    let mut manifests = read_output(name, output)?;
    manifests.objects.retain(|object| !hook::runs_only_on_demand(object));
    Ok(manifests)
}
