//! A chart that has been fetched and given its secrets, and that may not need helm at all.

use std::cell::RefCell;
use std::sync::Arc;

use regex::Regex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::apis::ApiSet;
use super::complaint;
use super::helm::Release;
use super::input::RenderInput;
use super::pinned::{self, PinnedBundle};
use super::project::Project;
use super::release::PreparedChart;
use super::renderers::RenderContext;
use super::stub::Finder;
use super::values::{self, Private};
use crate::diagnostic::{Failure, Finding, Result, abridge};
use crate::manifest::{Json, Object, Step, hook, write};
use crate::source::cache;

pub struct StagedChart<'a> {
    /// None with `-f`.
    project: Option<&'a Project>,
    context: &'a RenderContext,
    pub input: RenderInput,
    pub prepared: Arc<PreparedChart>,
    /// With the real secrets.
    values: Value,
    pub secrets: Vec<String>,
    /// The variables and the files that its secrets came from.
    origins: Vec<String>,
    /// See [`crate::stack::Fingerprint::inputs`].
    pub inputs: String,
    /// As the lock has it. None for a chart of `-f` that renders only for a cluster.
    pub pinned: OnceCell<Option<PinnedBundle>>,
    /// What its notes are rendered from, and whether it makes anything at random.
    first_install: RefCell<Option<(Release, bool)>>,
}

impl<'a> StagedChart<'a> {
    pub async fn new(project: Option<&'a Project>, input: RenderInput, context: &'a RenderContext) -> Result<Self> {
        let chart = input.recipe.chart().cloned().unwrap_or_default();
        let prepared = input.prepare(context, &chart).await.map_err(|failure| input.blame(failure))?;
        let Private { values, secrets, origins } =
            values::private(&chart, context).await.map_err(|failure| input.blame(failure))?;
        let mirrored = |name: &str| project.map(|project| project.config.mirrors.apply(name));
        let images = Vec::from_iter(input.pin.images.iter().map(|pin| json!([pin, mirrored(&pin.name)])));
        let recipe = input.recipe.fingerprint();
        // The path of a chart that is given with `-f` depends on the working directory.
        let recipe = if project.is_some() { recipe } else { json!(input.recipe.bundle.namespace) };
        let all =
            json!([prepared.contents.digest(), prepared.release.name, values, recipe, input.pin.rendered(), images]);
        let inputs = cache::sha256(write::json(&all).as_bytes());
        let (pinned, first_install) = Default::default();
        Ok(Self { project, context, input, prepared, values, secrets, origins, inputs, pinned, first_install })
    }

    pub fn has_secrets(&self) -> bool {
        !self.origins.is_empty()
    }

    pub fn has_lock(&self) -> bool {
        self.project.is_some()
    }

    /// To render it as the lock has it, without reading it again.
    pub fn prepared_input(&self) -> RenderInput {
        RenderInput { prepared: Some(self.prepared.clone()), ..self.input.clone() }
    }

    /// Checks it against the lock, once.
    async fn locked(&self, sees: &ApiSet) -> Result<Option<&PinnedBundle>> {
        let render =
            async || match pinned::render(self.project, &[self.prepared_input()], sees, self.context).await?.pop() {
                Some(Err(failure)) if self.project.is_some() => Err(failure),
                other => Ok(other.and_then(Result::ok)),
            };
        Ok(self.pinned.get_or_try_init(render).await?.as_ref())
    }

    /// Its objects in the rendering that the lock knows.
    pub async fn pinned(&self, sees: &ApiSet) -> Result<&[Object]> {
        Ok(self.locked(sees).await?.map_or(&[], |pinned| &pinned.objects))
    }

    /// Its CRDs there, as helm gave them.
    pub async fn crds(&self, sees: &ApiSet) -> Result<&[Object]> {
        Ok(self.locked(sees).await?.map_or(&[], |pinned| &pinned.crds))
    }

    /// With the real secrets, and with the hooks that run on demand. `has_found` says whether a lookup found anything.
    pub async fn render(
        &self,
        release: &Release,
        finder: Option<Finder<'_>>,
        has_found: &dyn Fn() -> bool,
    ) -> Result<Vec<Object>> {
        let (release, name) = (Release { values: self.values.clone(), ..release.clone() }, self.input.name());
        let _task = self.context.events().task(format!("rendering {name} for the cluster"));
        let rendered = self.prepared.render_all(&self.context.renderers, &release, finder).await;
        let origins = abridge(&self.origins, 5);
        let given = match (self.has_secrets(), has_found()) {
            (false, false) => None,
            (false, true) => Some("what its lookups found".into()),
            (true, false) => Some(format!("the values of {origins}")),
            (true, true) => Some(format!("the values of {origins} and what its lookups found")),
        };
        let failure = match (rendered, given) {
            (Ok(Ok(objects)), _) if objects.iter().all(hook::runs_only_on_demand) => self.input.emptiness(),
            (Ok(Ok(objects)), _) => return Ok(objects),
            (Ok(Err(said)), None) => complaint::open(name, &said),
            (Err(failure), None) => failure,
            (said, Some(given)) => complaint::guarded(
                name,
                &said.ok().and_then(|said| said.err()).unwrap_or_default(),
                &self.prepared.contents.text,
                &given,
            ),
        };
        Err(self.input.blame(failure))
    }

    /// Applies patches and image pins. It gives the warnings of the rendering that the lock knows, which cannot quote a
    /// secret.
    pub fn pin(&self, objects: &mut Vec<Object>, release: &Release) -> Result<Vec<Finding>> {
        if let Some(project) = self.project {
            let mut hooks = Vec::from_iter(objects.extract_if(.., |object| hook::runs_only_on_demand(object)));
            pinned::pin_for_target(project, &self.input, objects, release)?;
            pinned::pin_leniently(project, &self.input, &mut hooks)?;
            objects.extend(hooks);
        }
        Ok(self.pinned.get().into_iter().flatten().flat_map(|pinned| pinned.warnings.clone()).collect())
    }

    /// The objects with placeholders, and with no lookup answered. None if the chart does not render so.
    pub async fn public(&self, release: &Release) -> Option<Vec<Object>> {
        let render = async |release: &Release| self.prepared.render_once(&self.context.renderers, release).await.ok();
        let mut objects = match render(release).await {
            None if release.is_upgrade => render(&Release { is_upgrade: false, ..release.clone() }).await,
            objects => objects,
        }?;
        let pin = |project| pinned::pin_leniently(project, &self.input, &mut objects);
        self.project.map(pin).transpose().map_err(|_: Failure| ()).ok()?;
        Some(objects)
    }

    /// Says what its notes are rendered from, if it is about to be installed for the first time.
    pub fn expect_notes(&self, release: Option<Release>, objects: &[Object]) {
        let has_random = objects.iter().any(|object| !object.generated.is_empty());
        self.first_install.replace(release.map(|release| (release, has_random)));
    }

    pub async fn notes(&self) -> Option<String> {
        let (release, has_random) = self.first_install.take()?;
        self.prepared.notes(&self.context.renderers, &release, has_random).await
    }

    /// What the chart may have salted or encrypted with, the likeliest first.
    pub fn passwords(&self) -> Vec<String> {
        if !self.prepared.mentions(&["htpasswd", "bcrypt", "encryptAES", "sha1sum", "sha256sum", "sha512sum"]) {
            return Vec::new();
        }
        let (mut likely, mut others) = (self.secrets.clone(), Vec::new());
        self.values.walk(&mut |path, value| {
            let is_likely = matches!(path.last(), Some(Step::Key(key)) if key.to_lowercase().contains("pass"));
            if is_likely { &mut likely } else { &mut others }.extend(value.as_str().map(String::from));
        });
        let default = r#"(?im)^ *\w*pass\w*: +["']?([^\s"'{}]+)"#;
        let literal = r#"(?:htpasswd +\S+|bcrypt|encryptAES) +"([^"]+)""#;
        for pattern in [literal, default].into_iter().flat_map(Regex::new) {
            likely.extend(pattern.captures_iter(&self.prepared.contents.text).map(|found| found[1].into()));
        }
        [likely, others].concat()
    }
}
