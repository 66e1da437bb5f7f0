//! Turns one candidate source into a whole pin: fetched, rendered, its images resolved and paired.

use futures::future::join_all;

use super::candidates::Candidate;
use super::pairing;
use crate::diagnostic::{Check, Exit, Failure, Finding, Result};
use crate::lockfile::{ChartPin, FilePin, ImagePin, OutputPin, Pairing, Pin, SourcePin};
use crate::redact;
use crate::render::apis::{self, ApiSet};
use crate::render::input::{RenderInput, RenderOutput};
use crate::render::{Project, RenderContext, drift, generated, stale};
use crate::source::charts::Address;
use crate::stack::definition::Definition;
use crate::stack::edit;
use crate::stack::image_refs::{ImageRef, ImageRefs};
use crate::tools::http;

/// A failure that blocks means that the candidate is of no use, and another may be.
pub struct Builder<'a> {
    pub project: &'a Project,
    pub context: &'a RenderContext,
    pub definition: &'a Definition,
    pub old: Option<&'a Pin>,
    /// Whether tags and URLs that are pinned already are looked up again.
    pub refreshes: bool,
    pub skips_images: bool,
}

pub struct Built {
    pub pin: Pin,
    pub apis: ApiSet,
    pub warnings: Vec<Finding>,
}

fn is_same_release(one: &SourcePin, other: &SourcePin) -> bool {
    (one.address(), one.version(), one.commit()) == (other.address(), other.version(), other.commit())
}

impl Builder<'_> {
    pub async fn build(&self, candidate: &Candidate, sees: &ApiSet) -> Result<Built> {
        let mut input = RenderInput::new(self.project, self.definition, Pin::of(self.pin_source(candidate).await?))?;
        self.pin_files(&mut input).await?;
        let inputs = (!input.is_local()).then(|| input.inputs(sees)).transpose()?;
        let unmoved = self.old.filter(|old| old.source == input.pin.source);
        if let Some(old) = unmoved.filter(|old| inputs.is_some() && old.inputs() == inputs.as_deref()) {
            if self.refreshes && self.has_same_images(old).await {
                return Ok(Built { pin: old.clone(), apis: old.apis(), warnings: Vec::new() });
            }
            input.pin = old.clone();
        }
        let mut output = input.render(self.context, sees).await?;
        let mut warnings = std::mem::take(&mut output.warnings);
        let mut objects = output.objects.clone();
        edit::apply(&input.recipe, &mut objects, false)?;
        let refs = ImageRefs::find(&objects, &input.recipe.images);
        warnings.extend(refs.warnings(&input.recipe.bundle, &objects));
        let mut pin = Pin::of(input.pin.source.clone());
        let pinning = refs.wanted.iter().map(|wanted| self.pin_image(wanted, &input, &output, sees));
        let mut images = join_all(pinning).await;
        // A registry that cannot be reached says nothing about the candidate, so that failure decides.
        images.sort_by_key(|image| image.as_ref().err().map(|failure| failure.exit == Exit::Blocked));
        for (image, warning) in Failure::collect(images)? {
            pin.images.push(image);
            warnings.extend(warning);
        }
        let apis = apis::defined_by(&output.objects);
        let Some(rendered) = output.hash else { return Ok(Built { pin, apis, warnings }) };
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
        Ok(Built { pin: Pin { output: Some(new), ..pin }, apis, warnings })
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
            let url = redact::url(address);
            let files = old.filter(|_| !self.refreshes).map(SourcePin::files).unwrap_or_default();
            if let Some(file) = files.get(position).into_iter().chain(files).find(|file| file.url == url) {
                return Ok(file.clone());
            }
            match self.context.sources.downloads.fetch(address).await? {
                Some(sha256) => Ok(FilePin { url, sha256 }),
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

    async fn has_same_images(&self, old: &Pin) -> bool {
        let is_same = async |image: &ImagePin| match image
            .tag
            .as_deref()
            .filter(|_| !image.as_written && !self.skips_images)
        {
            Some(tag) => {
                image.digest.is_some()
                    && image.pairing != Some(Pairing::Unchecked)
                    && self.context.sources.registry.digest(&image.name, tag).await.is_ok_and(|now| now == image.digest)
            }
            None => self.skips_images || image.pairing != Some(Pairing::Unchecked),
        };
        join_all(old.images.iter().map(is_same)).await.into_iter().all(|is_same| is_same)
    }

    async fn pin_image(
        &self,
        wanted: &ImageRef,
        input: &RenderInput,
        output: &RenderOutput,
        sees: &ApiSet,
    ) -> Result<(ImagePin, Option<Finding>)> {
        let is_same_release = self.old.is_some_and(|old| is_same_release(&old.source, &input.pin.source));
        // A listed image goes with its commit, even if its tag stays the same.
        let old = (self.old.iter().flat_map(|old| &old.images))
            .find(|old| stale::is_pin_of(old, wanted) && (is_same_release || !wanted.is_listed));
        let (name, tag) = (wanted.image.name.clone(), wanted.image.tag.clone());
        let kept = old.filter(|_| !self.refreshes || self.skips_images).and_then(|old| old.digest.clone());
        let digest = match (wanted.image.digest.clone().or(kept), &tag) {
            (None, Some(tag)) if !self.skips_images => {
                let found = self.context.sources.registry.digest(&name, tag).await.map_err(without_registry)?;
                Some(found.ok_or_else(|| pairing::missing(&wanted.image.to_string()).blocks())?)
            }
            (digest, _) => digest,
        };
        let as_written = wanted.image.digest.is_some();
        let mut image =
            ImagePin { name, tag, unpinned: digest.is_none(), digest, as_written, pairing: None, revision: None };
        if !wanted.is_listed {
            return Ok((image, None));
        }
        let still_holds = |old: &&ImagePin| match old.pairing {
            None | Some(Pairing::Unchecked) => false,
            // Compatibility is a fact about what is rendered.
            Some(Pairing::Compatible) => self.old.is_some_and(|old| old.rendered() == output.hash.as_deref()),
            Some(Pairing::Matched | Pairing::Unknown) => true,
        };
        if let Some(old) = old.filter(|old| old.digest == image.digest).filter(still_holds) {
            return Ok((old.clone(), None));
        }
        if self.skips_images {
            let pairing = if image.unpinned { Pairing::Unknown } else { Pairing::Unchecked };
            return Ok((ImagePin { pairing: Some(pairing), ..image }, None));
        }
        let warning = pairing::pair(&mut image, input, output, sees, self.context).await?;
        Ok((image, warning))
    }
}

fn without_registry(mut failure: Failure) -> Failure {
    for hint in failure.findings.iter_mut().filter_map(|finding| finding.hint.as_mut()) {
        *hint += "; --skip-images locks without digests, and `pin: false` under `images` leaves one image out";
    }
    failure
}
