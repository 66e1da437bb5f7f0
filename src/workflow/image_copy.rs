//! `lockstep images --copy`

use futures::{StreamExt, stream};
use serde::Serialize;

use super::context::Context;
use super::images::{self, ListedImage};
use super::input::Input;
use crate::diagnostic::{Check, Failure, Finding, Result, abridge};
use crate::source::registry::{Copied, Copier};
use crate::stack::image::full_name;

const MOST_AT_ONCE: usize = 4;

#[derive(Serialize)]
pub struct MirroredImage {
    #[serde(flatten)]
    pub listed: ListedImage,
    #[serde(flatten)]
    pub outcome: Copied,
}

/// One image that fails does not stop the others.
pub async fn run(input: &Input, context: &Context) -> Result<Vec<MirroredImage>> {
    let Some(config) = input.config().filter(|config| !config.mirrors.is_empty()) else {
        let hint = "say where in a stack file, such as mirrors: {quay.io: registry.example.com/quay}";
        return Err(Finding::error("there are no `mirrors` to copy the images to").hint(hint).bad_input());
    };
    if context.offline {
        return Err(Finding::error("--copy needs the registries").hint("leave out --offline").bad_input());
    }
    let is_mirrored = |one: &ListedImage| full_name(&one.image.name) != full_name(&one.source.name);
    let mut all = images::run(input, false, context).await?;
    all.dedup_by(|later, earlier| later.image == earlier.image);
    let (mirrored, others) = all.into_iter().partition::<Vec<_>, _>(is_mirrored);
    let unpinned = Vec::from_iter(mirrored.iter().filter(|one| one.source.digest.is_none()).map(|one| &one.source));
    if !unpinned.is_empty() {
        let finding =
            Finding::blocked(Check::StaleLock, format!("the lock has no digest for {}", abridge(unpinned, 3)));
        return Err(finding.hint(format!("run this without --skip-images: {}", config.command("lock"))).blocks());
    }
    for one in others {
        let (cause, hint) = match one.is_only_listed {
            true => {
                ("it stands in text that lockstep does not rewrite", "copy it yourself, and set its new name there")
            }
            false => ("no mirror covers it", "unless the cluster can reach it, add its registry to `mirrors`"),
        };
        context
            .events
            .warn(Finding::warning(Check::NotMirrored, format!("{} is not copied: {cause}", one.image)).hint(hint));
    }
    let sources = context.sources();
    let copier = Copier::new(&sources.registry);
    let copy = async |listed: ListedImage| {
        let ListedImage { source, image, .. } = &listed;
        let (from, to) = (full_name(&source.name), full_name(&image.name));
        let outcome = copier.copy(&from, &to, source.digest.as_deref().unwrap_or(""), source.tag.as_deref()).await?;
        Ok(MirroredImage { listed, outcome })
    };
    let copying = stream::iter(mirrored).map(copy).buffered(MOST_AT_ONCE).collect::<Vec<_>>();
    let stopped = |mut failure: Failure| {
        failure.findings.dedup();
        failure.noting("what has been copied stays, and the next run goes on from there")
    };
    context.in_time(async { Failure::collect(copying.await) }).await.map_err(stopped)
}
