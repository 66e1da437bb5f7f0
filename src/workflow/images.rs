//! `lockstep images`

use futures::future::join_all;
use serde::Serialize;

use super::context::Context;
use super::input::Input;
use super::lock;
use crate::check;
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{Pairing, short};
use crate::source::Sources;
use crate::stack::Rendered;
use crate::stack::image::{self, Image};
use crate::stack::image_refs::{ImageRefs, PLACEHOLDER};

#[derive(Serialize)]
pub struct ListedImage {
    /// As the cluster will pull it.
    #[serde(serialize_with = "as_text")]
    pub image: Image,
    /// Before `mirrors`.
    #[serde(serialize_with = "as_text")]
    pub source: Image,
    pub bundle: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairing: Option<Pairing>,
    /// It stands in text that is left as it is, with no pin and no mirror.
    #[serde(rename = "onlyListed", skip_serializing_if = "std::ops::Not::not")]
    pub is_only_listed: bool,
}

fn as_text<S: serde::Serializer>(image: &Image, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(image)
}

/// With `asks_registries`, an image that its registry no longer has means that the lock is out of date.
pub async fn run(input: &Input, asks_registries: bool, context: &Context) -> Result<Vec<ListedImage>> {
    let rendered = input.pinned(context).await?;
    let mut images = list(input, &rendered);
    let mut findings = rendered.findings.clone();
    let stack = input.assemble_offline(rendered)?;
    images.retain(|image| stack.bundles.iter().any(|bundle| bundle.name == image.bundle && !bundle.is_omitted));
    if asks_registries {
        findings.extend(context.fetch_in_time(verify(&images, &context.sources())).await?);
    }
    context.warn(&check::verdict(findings, &stack.settings.allow).map_err(lock::out_of_date)?);
    Ok(images)
}

/// Sorted. `rendered` is what `input` loads, which shows that its lock is not stale.
fn list(input: &Input, rendered: &Rendered) -> Vec<ListedImage> {
    let mut all = Vec::new();
    for (bundle, objects) in &rendered.bundles {
        let listed = |image, source, pairing, is_only_listed| ListedImage {
            image,
            source,
            bundle: bundle.name.clone(),
            pairing,
            is_only_listed,
        };
        let (mut own, mut rules) = (Vec::new(), Vec::new());
        if let Some(project) = input.project() {
            let pins = project.locked.iter().filter_map(|lock| lock.bundles.get(&bundle.name));
            for pin in pins.flat_map(|pin| &pin.images).filter(|pin| pin.name != image::full_name(PLACEHOLDER)) {
                let source = Image { name: pin.name.clone(), tag: pin.tag.clone(), digest: pin.digest.clone() };
                let image = Image { name: project.config.mirrors.apply(&pin.name), ..source.clone() };
                own.push(listed(image, source, pin.pairing, false));
            }
            rules.extend(
                project.config.bundle(&bundle.name).into_iter().flat_map(|one| one.images(bundle.version.as_ref())),
            );
            rules.retain(|rule| rule.pin == Some(false));
        } else {
            let found = ImageRefs::find(objects, &[]).wanted.into_iter();
            own.extend(found.map(|wanted| listed(wanted.image.clone(), wanted.image, None, false)));
        }
        for image in ImageRefs::elsewhere(objects, &rules) {
            if own.iter().all(|known| known.image.clone().in_full() != image) {
                own.push(listed(image.clone(), image, None, true));
            }
        }
        all.extend(own);
    }
    all.sort_by(|one, other| (&one.image, &one.bundle).cmp(&(&other.image, &other.bundle)));
    all
}

/// A blocking finding for each image that cannot be pulled, and a warning for each tag that has left its digest.
async fn verify(images: &[ListedImage], sources: &Sources) -> Result<Vec<Finding>> {
    let verify = async |ListedImage { image, bundle, .. }: &ListedImage| -> Result<Option<Finding>> {
        let name = image::full_name(&image.name);
        let tagged = match image.tag.as_deref().or(image.digest.is_none().then_some("latest")) {
            Some(tag) => sources.registry.digest(&name, tag).await?,
            None => None,
        };
        let exists = match &image.digest {
            Some(digest) => tagged.as_ref() == Some(digest) || sources.registry.digest(&name, digest).await?.is_some(),
            None => tagged.is_some(),
        };
        if !exists {
            let finding = Finding::blocked(
                Check::ImageMissing,
                format!("its registry has no image {image}, which bundle {bundle} uses"),
            );
            return Ok(Some(
                finding
                    .hint("for a mirror, run `lockstep images --copy`; otherwise move the pin: lockstep lock update"),
            ));
        }
        let Some((tag, digest)) = image.tag.as_ref().zip(image.digest.as_ref()).filter(|_| tagged != image.digest)
        else {
            return Ok(None);
        };
        let now = tagged.as_ref().map_or_else(|| "is gone".into(), |now| format!("has moved to {}", short(now)));
        let finding = Finding::warning(Check::MovedTag, format!("the image tag {}:{tag} {now}", image.name));
        Ok(Some(
            finding.hint(format!(
                "the pinned {} is still there, but a registry may clean up what has no tag",
                short(digest)
            )),
        ))
    };
    let locked = images.iter().filter(|listed| !listed.is_only_listed);
    Ok(Failure::collect(join_all(locked.map(verify)).await)?.into_iter().flatten().collect())
}
