//! Turns one candidate source into a whole pin: fetched, rendered, its images resolved and paired.

use futures::future::join_all;
use semver::Version;

use super::candidates::Candidate;
use super::images::ImagePinner;
use super::trial::Content;
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{ChartPin, FilePin, OutputPin, Pin, SourcePin};
use crate::manifest::{Object, hook};
use crate::redact;
use crate::render::apis::{self, ApiSet};
use crate::render::input::RenderInput;
use crate::render::{Project, RenderContext, drift, generated, images};
use crate::source::charts::Address;
use crate::source::downloads::query_hash;
use crate::stack::definition::Definition;
use crate::stack::image_refs::ImageRefs;
use crate::stack::{edit, range};
use crate::tools::http;

/// A failure that blocks means that the candidate is of no use, and another may be.
pub struct Builder<'a> {
    pub project: &'a Project,
    pub context: &'a RenderContext,
    pub definition: &'a Definition,
    pub old: Option<&'a Pin>,
    /// Whether tags and URLs that are pinned already are looked up again.
    pub refreshes: bool,
    /// Whether the command names the bundle. It is then rendered even if nothing has moved.
    pub is_named: bool,
    pub skips_images: bool,
}

pub struct Built {
    pub pin: Pin,
    pub apis: ApiSet,
    pub warnings: Vec<Finding>,
    /// With its patched objects. None if the old pin was taken without rendering it.
    pub content: Option<Content>,
}

fn is_same_release(one: &SourcePin, other: &SourcePin) -> bool {
    (one.address(), one.version(), one.commit()) == (other.address(), other.version(), other.commit())
}

impl Builder<'_> {
    pub async fn build(&self, candidate: &Candidate, sees: &ApiSet) -> Result<Built> {
        let mut input = RenderInput::new(self.project, self.definition, Pin::of(self.pin_source(candidate).await?))?;
        input.relock = None;
        self.pin_files(&mut input).await?;
        let pinner = ImagePinner {
            context: self.context,
            old: self.old,
            is_same_release: self.old.is_some_and(|old| is_same_release(&old.source, &input.pin.source)),
            refreshes: self.refreshes,
            skips_images: self.skips_images,
        };
        let inputs = (!input.is_local()).then(|| input.inputs(sees)).transpose()?;
        let unmoved = self.old.filter(|old| old.source == input.pin.source);
        if let Some(old) = unmoved.filter(|old| inputs.is_some() && old.inputs() == inputs.as_deref()) {
            if self.refreshes && !self.is_named && old.dependencies.is_empty() && pinner.has_same_images(old).await {
                return Ok(Built { pin: old.clone(), apis: old.apis(), warnings: Vec::new(), content: None });
            }
            input.pin = old.clone();
        }
        // A new release starts afresh, as its ranges may allow what is newer.
        let kept = self.old.filter(|_| !self.refreshes && pinner.is_same_release);
        input.pin.dependencies = kept.map(|old| old.dependencies.clone()).unwrap_or_default();
        if self.refreshes && self.old.is_some_and(|old| !old.dependencies.is_empty()) {
            input.pin.output = None;
        }
        input.renderer_version = self.renderer_version(&input, unmoved.is_some()).await;
        let mut output = input.render(self.context, sees).await?;
        let mut warnings = std::mem::take(&mut output.warnings);
        let mut objects = output.objects.clone();
        edit::apply(&input.recipe, &mut objects, false)?;
        let mut extras = input.extras(&output, sees, self.context).await?;
        // A hook that an older lockstep dropped is no reason to change the lock of an unchanged bundle.
        if input.pin.rendered().is_some() && input.pin.rendered() == output.hash.as_deref() && !self.refreshes {
            let is_locked = |wanted| input.pin.images.iter().any(|pin| images::is_pin_of(pin, &wanted));
            let wanted = |hook: &Object| ImageRefs::find(std::slice::from_ref(hook), &input.recipe.images).wanted;
            extras.retain(|extra| !hook::runs_only_on_demand(extra) || wanted(extra).into_iter().all(is_locked));
        }
        objects.extend(extras);
        let refs = ImageRefs::find(&objects, &input.recipe.images);
        let mut pin = Pin { dependencies: output.dependencies.clone(), ..Pin::of(input.pin.source.clone()) };
        pin.images = pinner.pin_all(&refs, (&input, &output), sees, &mut warnings).await?;
        // What a newer lockstep finds in an unchanged bundle waits for its update, so that no pod restarts for it.
        let settled = unmoved
            .filter(|old| !self.refreshes && old.images == pin.images && old.rendered() == output.hash.as_deref());
        if settled.is_none() {
            pinner.pin_text_images(&refs, &mut pin.images, &mut warnings).await?;
        }
        if settled.is_some_and(|old| old.output.is_some() && old.dependencies.is_empty()) {
            pin.dependencies.clear();
        }
        warnings.extend(images::warnings(&refs, &input.recipe.bundle, &objects, &pin.images));
        warnings.extend(pinner.pair_moving(&pin.images, (&input, &output), sees).await?);
        let (apis, mut installed) = (apis::defined_by(&output.objects), output.objects.clone());
        edit::apply(&input.recipe, &mut installed, true)?;
        let content = Some((input.recipe.bundle.clone(), installed));
        let Some(rendered) = output.hash else { return Ok(Built { pin, apis, warnings, content }) };
        let mut new = OutputPin {
            renderer: None,
            inputs: None,
            rendered,
            generated: generated::of(&output.objects),
            apis: apis.clone(),
        };
        // Hints alone are no reason to rewrite a lock.
        let locked = unmoved.filter(|old| old.images == pin.images).and_then(|old| old.output.as_ref());
        match locked.filter(|old| OutputPin { renderer: None, inputs: None, ..(*old).clone() } == new) {
            Some(old) => new = old.clone(),
            None => (new.renderer, new.inputs) = (Some(input.renderer(self.context).await?), inputs),
        }
        if let Some(renderer) =
            new.renderer.as_ref().filter(|_| input.pin.rendered().is_some_and(|old| old != new.rendered))
        {
            let drift = drift(self.project, &input, sees, renderer)?;
            let warning = Finding {
                notes: drift.notes,
                place: drift.place,
                ..Finding::warning(Check::RendererDrift, drift.message)
            };
            warnings.push(
                warning.hint("the lock now has the new output: review it with `lockstep diff` before you install"),
            );
        }
        Ok(Built { pin: Pin { output: Some(new), ..pin }, apis, warnings, content })
    }

    /// The old pin's, so that the lock does not depend on who writes it. An update takes this machine's if that is newer.
    async fn renderer_version(&self, input: &RenderInput, is_unmoved: bool) -> Option<Version> {
        let locked = input.renderer_version_in(self.old?)?;
        if !self.refreshes || (is_unmoved && !self.is_named) {
            return Some(locked);
        }
        let own = RenderInput { renderer_version: None, ..input.clone() }.renderer(self.context).await;
        let own = own.ok().and_then(|own| range::version(&own.version?));
        own.is_none_or(|own| own <= locked).then_some(locked)
    }

    async fn pin_source(&self, candidate: &Candidate) -> Result<SourcePin> {
        let (address, version, tag) = match candidate {
            Candidate::Git(git) => return Ok(SourcePin::Git(git.clone())),
            Candidate::Local => return Ok(SourcePin::default()),
            Candidate::Chart { repo, chart, version, tag } => (Address { repo, chart }, version, tag),
        };
        let chart = address.shown();
        let known = match self.old.map(|old| &old.source) {
            Some(SourcePin::Chart(old)) if old.chart == chart && old.version == *version => Some(old.sha256.as_str()),
            _ => None,
        };
        let sha256 = match known {
            Some(known) if !self.refreshes => known.into(),
            known => self.context.sources.charts.sha256(address, tag, known).await?,
        };
        Ok(SourcePin::Chart(ChartPin { chart, version: version.clone(), tag: tag.clone(), sha256, files: Vec::new() }))
    }

    /// Fills in the sha256 of each URL.
    async fn pin_files(&self, input: &mut RenderInput) -> Result<()> {
        if let SourcePin::Local(local) = &mut input.pin.source {
            local.version = input.recipe.urls().next().and(input.recipe.bundle.version.clone());
        }
        let old = self.old.map(|old| &old.source).filter(|old| is_same_release(old, &input.pin.source));
        let pin_file = async |(position, address): (usize, &String)| -> Result<FilePin> {
            let (url, query) = (redact::url(address), query_hash(address));
            let files = old.filter(|_| !self.refreshes).map(SourcePin::files).unwrap_or_default();
            if let Some(file) =
                files.get(position).into_iter().chain(files).find(|file| file.url == url && file.query == query)
            {
                return Ok(file.clone());
            }
            match self.context.sources.downloads.fetch(address).await? {
                Some(sha256) => Ok(FilePin { url, query, sha256 }),
                None if input.is_local() => Err(http::missing(address).bad_input()),
                // A release's files tend to appear some time after its tag.
                None => Err(Finding::blocked(Check::ReleaseMissing, format!("there is no file at {url}"))
                    .hint("check the URL under `manifests`")
                    .blocks()),
            }
        };
        *input.pin.source.files_mut() =
            Failure::collect(join_all(input.recipe.urls().enumerate().map(pin_file)).await)?;
        Ok(())
    }
}
