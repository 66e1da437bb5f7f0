//! The first stage: a stack exactly as its lock has it. Nothing here resolves a tag.

use futures::future::join_all;

use super::apis::{self, ApiSet};
use super::input::{RenderInput, RenderOutput};
use super::project::Project;
use super::release::PreparedChart;
use super::renderers::RenderContext;
use super::stale::{self, Stale};
use super::{images, order, renamed};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::inventory::Inventory;
use crate::lockfile::{Lockfile, Pin, RendererPin};
use crate::manifest::Object;
use crate::source::files;
use crate::stack::definition::{Definition, Origin};
use crate::stack::image_refs::ImageRefs;
use crate::stack::{Rendered, edit};

/// The same for every cluster, and free of secrets: each `valuesFromEnv` is a placeholder.
pub struct Pinned<'a> {
    pub(super) project: &'a Project,
    pub(super) bundles: Vec<PinnedBundle>,
}

pub(super) struct PinnedBundle {
    pub input: RenderInput,
    /// Patched, and with their images pinned.
    pub objects: Vec<Object>,
    pub warnings: Vec<Finding>,
    /// With its objects as helm gave them.
    pub chart: Option<(PreparedChart, Vec<Object>)>,
}

/// Renders every bundle from its pin, or from the cache, and checks the result against the lock.
pub async fn pinned<'a>(project: &'a Project, context: &RenderContext) -> Result<Pinned<'a>> {
    let inputs = inputs(project, project.lock()?)?;
    let declared = apis::declared(&project.config.settings, inputs.iter().map(|input| &input.recipe.bundle));
    let outputs = Failure::collect(order::render_all(&inputs, context, &declared).await?)?;
    let verify = async |(input, (output, saw)): (RenderInput, (RenderOutput, ApiSet))| {
        let RenderOutput { mut objects, mut warnings, hash, chart, .. } = output;
        if hash.as_deref() != input.pin.rendered() {
            verify_as_locked(project, &input, &saw, context).await?;
        }
        let chart = chart.map(|chart| (chart, objects.clone()));
        warnings.extend(pin_objects(project, &input, &mut objects, Strictness::Strict)?);
        Ok(PinnedBundle { input, objects, warnings, chart })
    };
    Ok(Pinned { project, bundles: Failure::collect(join_all(inputs.into_iter().zip(outputs).map(verify)).await)? })
}

/// For an input that does not render as the lock says. That is right only if `-n` is the cause, which `lock` never sees.
async fn verify_as_locked(
    project: &Project,
    input: &RenderInput,
    sees: &ApiSet,
    context: &RenderContext,
) -> Result<()> {
    let unmoved = |definition| RenderInput::within(None, project, definition, input.pin.clone());
    let locked = project.config.bundle(input.name()).map_or_else(|| Ok(input.clone()), unmoved)?;
    if locked.recipe.bundle.namespace != input.recipe.bundle.namespace
        && locked.render(context, sees).await?.hash.as_deref() == input.pin.rendered()
    {
        return Ok(());
    }
    Err(drift(project, &locked, sees, &input.renderer(context).await?)?.blocks())
}

impl Pinned<'_> {
    pub fn into_rendered(self) -> Result<Rendered> {
        files::limit_objects(self.bundles.iter().map(|bundle| bundle.objects.len()).sum())?;
        let mut rendered = Rendered { settings: self.project.config.settings.clone(), ..Rendered::default() };
        for PinnedBundle { input, objects, warnings, .. } in self.bundles {
            rendered.findings.extend(warnings);
            rendered.bundles.push((input.recipe.bundle, objects));
        }
        Ok(rendered)
    }
}

/// Adds a finding for each chart whose release would be renamed with its bundle.
pub async fn keep_releases(
    project: &Project,
    rendered: &mut Rendered,
    inventory: &Inventory,
    context: &RenderContext,
) -> Result<()> {
    let inputs = inputs(project, project.lock()?)?;
    let declared = apis::declared(&project.config.settings, inputs.iter().map(|input| &input.recipe.bundle));
    renamed::keep_releases(rendered, &inputs, &declared, inventory, context).await
}

/// An input for each bundle, or every reason why the lock is stale that shows without fetching.
fn inputs(project: &Project, lock: &Lockfile) -> Result<Vec<RenderInput>> {
    let input = |definition: &Definition| -> Result<RenderInput> {
        let refuse = |stale: Stale| stale.finding(&project.config, &definition.name).blocks();
        let pin = match (lock.bundles.get(&definition.name), &definition.origin) {
            (Some(pin), _) => pin.clone(),
            (None, Origin::Here { .. }) => Pin::default(),
            (None, _) => return Err(refuse(Stale::Unlocked)),
        };
        stale::of_source(definition, &pin.source).map_or(Ok(()), |stale| Err(refuse(stale)))?;
        let input = RenderInput::new(project, definition, pin)?;
        stale::of_files(&input.recipe, &input.pin.source).map_or(Ok(input), |stale| Err(refuse(stale)))
    };
    let removed = lock.bundles.keys().filter(|name| project.config.bundle(name).is_none());
    Failure::collect(
        project
            .config
            .bundles
            .iter()
            .map(input)
            .chain(removed.map(|name| Err(Stale::Removed.finding(&project.config, name).blocks()))),
    )
}

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Strict,
    /// For an older lock: its pins are used as far as they go.
    Lenient,
}

/// Applies patches, then writes in each image's digest and mirror. It gives the warnings about images.
pub fn pin_objects(
    project: &Project,
    input: &RenderInput,
    objects: &mut Vec<Object>,
    strictness: Strictness,
) -> Result<Vec<Finding>> {
    edit::apply(&input.recipe, objects, strictness == Strictness::Lenient)?;
    let refs = ImageRefs::find(objects, &input.recipe.images);
    if let Some(stale) = stale::of_images(&refs, &input.pin).filter(|_| strictness == Strictness::Strict) {
        return Err(stale.finding(&project.config, input.name()).blocks());
    }
    images::rewrite(&refs, objects, &input.pin.images, &project.config.mirrors);
    Ok(images::warnings(&refs, &input.recipe.bundle, objects, &input.pin.images))
}

/// Why the pinned source does not render as it did.
pub fn drift(project: &Project, input: &RenderInput, sees: &ApiSet, now: &RendererPin) -> Result<Finding> {
    let named = |renderer: &RendererPin| {
        renderer.version.as_ref().map_or_else(|| "no renderer".into(), |version| format!("{} {version}", renderer.name))
    };
    let then = input.pin.output.as_ref().and_then(|locked| locked.renderer.as_ref()).unwrap_or(now);
    let renderers = format!("it was locked with {}, and is now rendered with {}", named(then), named(now));
    if input.pin.inputs() != Some(&input.inputs(sees)?) {
        return Ok(
            Stale::Settings { renderers: (then != now).then_some(renderers) }.finding(&project.config, input.name())
        );
    }
    let message = format!("bundle {} renders differently than when it was locked, from the same source", input.name());
    let (lock, finding) =
        (project.config.command("lock"), Finding::blocked(Check::RendererDrift, message).note(renderers));
    Ok(Finding { place: input.recipe.bundle.place.clone(), ..finding }.hint(match then == now {
        true => format!("a remote base may have moved; accept the change with: {lock}"),
        false => format!("put {} first on PATH, or accept the change with: {lock}", named(then)),
    }))
}
