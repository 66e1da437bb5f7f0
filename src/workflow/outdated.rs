//! `lockstep outdated`

use std::path::Path;

use serde::Serialize;

use super::context::Context;
use super::{project, secrets};
use crate::diagnostic::Result;
use crate::lockfile::{Lockfile, short};
use crate::resolve::update::{self, Excluded, HeldBack, LockRequest};
use crate::stack::Rendered;

/// One bundle that has a version or a commit.
#[derive(Serialize)]
pub struct Standing {
    pub bundle: String,
    pub locked: Option<String>,
    /// What `lock update` would take.
    pub available: String,
    pub newest: String,
    /// The versions in between, the newest first.
    pub held: Vec<HeldBack>,
    pub excluded: Option<Excluded>,
}

/// It does all that `lock update` does, but writes nothing.
pub async fn run(
    stack: Option<&Path>,
    bundles: &[String],
    skips_images: bool,
    context: &Context,
) -> Result<Vec<Standing>> {
    let declare = |rendered: &Rendered| secrets::declare(rendered, &context.events);
    let (project, request) = (
        project::open(stack, None)?,
        LockRequest { moving: Some(bundles), promotion: None, skips_images, declare: &declare },
    );
    let mut resolution = context.fetch_in_time(update::resolve(&project, &request, &context.rendering())).await?;
    let mut all = Vec::new();
    for bundle in resolution.lock.bundles.keys().filter(|name| bundles.is_empty() || bundles.contains(name)) {
        let label = |lock: &Lockfile| {
            let source = &lock.bundles.get(bundle)?.source;
            source.label().or_else(|| Some(short(&source.files().first()?.sha256).into()))
        };
        let Some(available) = label(&resolution.lock) else { continue };
        let held = Vec::from_iter(resolution.held.extract_if(.., |held| held.bundle == *bundle));
        let excluded = resolution.excluded.extract_if(.., |excluded| excluded.bundle == *bundle).next();
        let newest = excluded
            .as_ref()
            .map(|one| &one.version)
            .or(held.first().map(|one| &one.version))
            .unwrap_or(&available)
            .clone();
        all.push(Standing {
            bundle: bundle.clone(),
            locked: project.locked.as_ref().and_then(label),
            available,
            newest,
            held,
            excluded,
        });
    }
    Ok(all)
}
