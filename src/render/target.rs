//! The second stage: a stack for one cluster, with its real secrets. Nothing here is cached or reaches the lock.

use futures::future::join_all;

use super::generated;
use super::pinned::{Pinned, PinnedBundle, Strictness, pin_objects};
use super::project::Project;
use super::renderers::RenderContext;
use crate::diagnostic::{Failure, Finding, Result};
use crate::manifest::discovery::Discovery;
use crate::stack::Rendered;

/// What is known of the cluster that a stack is rendered for.
#[derive(Clone, Copy, Default)]
pub struct ReleaseContext<'a> {
    /// With a lock these never change the objects: they only show where a chart would have used more.
    pub apis: Option<&'a Discovery>,
}

pub async fn for_target(
    mut pinned: Pinned<'_>,
    target: ReleaseContext<'_>,
    context: &RenderContext,
) -> Result<Rendered> {
    let adapting = pinned.bundles.iter_mut().map(|bundle| adapt(pinned.project, bundle, target, context));
    let secrets = Failure::collect(join_all(adapting).await)?;
    for (bundle, secrets) in pinned.bundles.iter_mut().zip(&secrets) {
        bundle
            .chart
            .iter()
            .for_each(|(chart, _)| super::chosen::mark(&mut bundle.objects, &chart.release.values, secrets));
    }
    let mut rendered = pinned.into_rendered()?;
    rendered.settings.secrets.extend(secrets.concat());
    Ok(rendered)
}

/// Renders a chart again if it has secret values, and gives those.
async fn adapt(
    project: &Project,
    bundle: &mut PinnedBundle,
    target: ReleaseContext<'_>,
    context: &RenderContext,
) -> Result<Vec<String>> {
    let input = &bundle.input;
    let (Some((prepared, with_placeholders)), Some(chart)) = (&bundle.chart, input.recipe.chart()) else {
        return Ok(Vec::new());
    };
    if let Some(apis) = target.apis
        && let Some(finding) = prepared.overlooked(&context.renderers, apis, with_placeholders).await
    {
        bundle.warnings.push(Finding { place: input.recipe.bundle.place.clone(), ..finding });
    }
    let real = prepared.with_secrets(&context.renderers, chart, &generated::of(with_placeholders)).await;
    let Some((mut objects, secrets)) = real.map_err(|failure| input.blame(failure))? else { return Ok(Vec::new()) };
    // The first stage has given the warnings about images, and its own cannot quote a secret.
    pin_objects(project, input, &mut objects, Strictness::Strict)?;
    generated::mark_secret_fields(&mut objects, &bundle.objects);
    bundle.objects = objects;
    Ok(secrets)
}
