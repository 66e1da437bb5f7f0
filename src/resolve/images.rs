//! Gives a bundle's images their digests, and pairs those that it lists.

use futures::future::join_all;
use semver::Version;

use super::pairing;
use crate::diagnostic::{Check, Exit, Failure, Finding, Result};
use crate::lockfile::{ImagePin, Pairing, Pin, short};
use crate::render::apis::ApiSet;
use crate::render::input::{RenderInput, RenderOutput};
use crate::render::{RenderContext, images};
use crate::stack::image;
use crate::stack::image_refs::{ImageRef, ImageRefs};

pub struct ImagePinner<'a> {
    pub context: &'a RenderContext,
    pub old: Option<&'a Pin>,
    /// Whether `old` is of the release that is being pinned.
    pub is_same_release: bool,
    /// Whether tags that are pinned already are looked up again.
    pub refreshes: bool,
    pub skips_images: bool,
}

impl ImagePinner<'_> {
    /// The pins without which a lock is stale.
    pub async fn pin_all(
        &self,
        refs: &ImageRefs,
        (input, output): (&RenderInput, &RenderOutput),
        sees: &ApiSet,
        warnings: &mut Vec<Finding>,
    ) -> Result<Vec<ImagePin>> {
        let mut pins = Vec::new();
        let pinning = refs.wanted.iter().map(|wanted| self.pin_image(wanted, input, output, sees));
        let mut images = join_all(pinning).await;
        // A registry that cannot be reached says nothing about the candidate, so that failure decides.
        images.sort_by_key(|image| image.as_ref().err().map(|failure| failure.exit == Exit::Blocked));
        for (wanted, (mut image, warning)) in refs.wanted.iter().zip(Failure::collect(images)?) {
            let had_tag = self.old_image(wanted).is_some_and(|old| !old.is_bare());
            image.tag = image.tag.filter(|_| !image.unpinned || had_tag || !refs.is_bare(wanted));
            pins.push(ImagePin { in_text: false, ..image });
            warnings.extend(warning);
        }
        Ok(pins)
    }

    /// A release that names an image by a moving tag may get one from any later commit, so that is paired as if it were listed.
    pub async fn pair_moving(
        &self,
        pins: &[ImagePin],
        (input, output): (&RenderInput, &RenderOutput),
        sees: &ApiSet,
    ) -> Result<Vec<Finding>> {
        let Some(version) = input.pin.source.version().filter(|_| !input.is_local()) else { return Ok(Vec::new()) };
        let is_known = |pin: &ImagePin| {
            let is_same = |old: &ImagePin| (old.tagged(), &old.digest) == (pin.tagged(), &pin.digest);
            self.is_same_release && self.old.is_some_and(|old| old.images.iter().any(is_same))
        };
        let is_moving = |pin: &&ImagePin| {
            pin.pairing.is_none() && !pin.as_written && pin.tag.as_deref().is_some_and(image::is_moving)
        };
        let pair = async |pin: &ImagePin| {
            let (mut paired, bundle) = (pin.clone(), input.name());
            let outcome = match self.skips_images {
                true => Ok(None),
                false => pairing::pair(&mut paired, input, output, sees, self.context).await,
            };
            if paired.pairing == Some(Pairing::Matched) {
                return Ok(None);
            }
            let names = format!("{bundle} {version} names {}, a tag that moves", pin.tagged());
            let line = format!("{{name: {}, tag: \"{}\"}}", pin.name, self.release_tag(&pin.name, version).await);
            let hint = format!("to run the release's own image, add this to the bundle's `images`: {line}");
            let mut notes = match outcome {
                Ok(doubt) => Vec::from_iter(doubt.map(|doubt| doubt.message)),
                Err(mut failure) => {
                    for finding in
                        failure.findings.iter_mut().filter(|finding| finding.check == Some(Check::ImagePairing))
                    {
                        finding.notes.insert(0, names.clone());
                        finding.hint = Some(hint.clone());
                    }
                    return Err(failure);
                }
            };
            notes.push(match &paired.revision {
                Some(commit) => {
                    format!("it was built from {}, where CRDs, RBAC and webhooks are the same", short(commit))
                }
                None => "nothing shows that it was built from this release".into(),
            });
            let place = input.recipe.bundle.place.clone();
            Ok(Some(Finding { notes, place, ..Finding::warning(Check::ImagePairing, names).hint(hint) }))
        };
        let pairing = pins.iter().filter(is_moving).filter(|pin| !is_known(pin)).map(pair);
        Ok(Failure::collect(join_all(pairing).await)?.into_iter().flatten().collect())
    }

    /// How an image's tags spell a version.
    async fn release_tag(&self, name: &str, version: &Version) -> &'static str {
        let (registry, tag) = (&self.context.sources.registry, version.to_string().replace('+', "_"));
        let is_plain = !self.skips_images && registry.digest(name, &tag).await.is_ok_and(|digest| digest.is_some());
        if is_plain { "{version}" } else { "v{version}" }
    }

    pub async fn has_same_images(&self, old: &Pin) -> bool {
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
            None => self.skips_images || (!image.unpinned && image.pairing != Some(Pairing::Unchecked)),
        };
        join_all(old.images.iter().map(is_same)).await.into_iter().all(|is_same| is_same)
    }

    fn old_image(&self, wanted: &ImageRef) -> Option<&ImagePin> {
        self.old?.images.iter().find(|old| images::is_pin_of(old, wanted))
    }

    /// Such an image is a guess, so one that its registry does not give stays as written, unless it was pinned before.
    pub async fn pin_text_images(
        &self,
        refs: &ImageRefs,
        pins: &mut Vec<ImagePin>,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let is_new = |wanted: &&ImageRef| !pins.iter().any(|pin| images::is_pin_of(pin, wanted));
        let pinning = refs
            .in_text
            .iter()
            .filter(is_new)
            .map(async |wanted| (wanted, self.pin_digest(wanted, self.old_image(wanted)).await));
        for (wanted, pinned) in join_all(pinning).await {
            match pinned {
                Ok(pin) => pins.push(pin),
                Err(failure) if self.old_image(wanted).is_some_and(|old| old.digest.is_some()) => return Err(failure),
                Err(failure) => warnings.extend(failure.findings.into_iter().map(|cause| {
                    let finding = Finding::warning(
                        Check::ImageInText,
                        format!("{} stays as written: {}", wanted.image, cause.message),
                    );
                    let hint = "if it is no image, list it under the bundle's `images` with `pin: false`";
                    Finding { notes: cause.notes, ..finding }.hint(hint)
                })),
            }
        }
        for pin in pins.iter_mut() {
            pin.in_text = refs.in_text.iter().any(|wanted| images::is_pin_of(pin, wanted));
        }
        pins.sort_by(|one, other| (&one.name, &one.tag).cmp(&(&other.name, &other.tag)));
        Ok(())
    }

    async fn pin_digest(&self, wanted: &ImageRef, old: Option<&ImagePin>) -> Result<ImagePin> {
        let (name, tag) = (wanted.image.name.clone(), wanted.image.tag.clone());
        let kept = old.filter(|_| !self.refreshes || self.skips_images).and_then(|old| old.digest.clone());
        let digest = match (wanted.image.digest.clone().or(kept), &tag) {
            (None, Some(tag)) if !self.skips_images => {
                let found = self.context.sources.registry.digest(&name, tag).await.map_err(without_registry)?;
                Some(found.ok_or_else(|| pairing::missing(&wanted.image.to_string()).blocks())?)
            }
            (digest, _) => digest,
        };
        let (unpinned, as_written) = (digest.is_none(), wanted.image.digest.is_some());
        Ok(ImagePin { name, tag, digest, unpinned, as_written, in_text: false, pairing: None, revision: None })
    }

    async fn pin_image(
        &self,
        wanted: &ImageRef,
        input: &RenderInput,
        output: &RenderOutput,
        sees: &ApiSet,
    ) -> Result<(ImagePin, Option<Finding>)> {
        // A listed image goes with its commit, even if its tag stays the same.
        let old = self.old_image(wanted).filter(|_| self.is_same_release || !wanted.is_listed);
        let mut image = self.pin_digest(wanted, old).await?;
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
