//! The first stage: a stack exactly as its lock has it. Nothing here resolves a tag.

use futures::future::join_all;
use semver::Version;

use super::apis::{self, ApiSet};
use super::helm::Release;
use super::input::{RenderInput, RenderOutput};
use super::project::Project;
use super::renderers::RenderContext;
use super::stale::{self, Stale};
use super::{generated, images, order};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{Lockfile, Pin, RendererPin};
use crate::manifest::Object;
use crate::source::files;
use crate::stack::definition::{Definition, Origin};
use crate::stack::image_refs::ImageRefs;
use crate::stack::recipe::Renderer;
use crate::stack::{Bundle, Rendered, edit};

/// The same for every cluster, and free of secrets: each of those is a placeholder.
pub(super) struct PinnedBundle {
    pub bundle: Bundle,
    /// Patched, and with their images pinned.
    pub objects: Vec<Object>,
    pub warnings: Vec<Finding>,
    /// A chart's CRDs, as helm gave them.
    pub crds: Vec<Object>,
    pub defines: ApiSet,
    /// Whether its manifests or its kustomization have encrypted files.
    is_masked: bool,
}

/// Renders every bundle from its pin, or from the cache, and checks the result against the lock.
pub async fn pinned(project: &Project, context: &RenderContext) -> Result<Rendered> {
    let inputs = inputs(project, project.lock()?)?;
    let declared = apis::declared(&project.config.settings, inputs.iter().map(|input| &input.recipe.bundle));
    let bundles = Failure::collect(render(Some(project), &inputs, &declared, context).await?)?;
    files::limit_objects(bundles.iter().map(|bundle| bundle.objects.len()).sum())?;
    let mut rendered = Rendered { settings: project.config.settings.clone(), ..Rendered::default() };
    for PinnedBundle { bundle, objects, warnings, .. } in bundles {
        rendered.findings.extend(warnings);
        rendered.bundles.push((bundle, objects));
    }
    Ok(rendered)
}

/// Some of a stack's bundles. `known` are the APIs of the rest. With `-f` there is no `project`, and so no lock.
pub(super) async fn render(
    project: Option<&Project>,
    inputs: &[RenderInput],
    known: &ApiSet,
    context: &RenderContext,
) -> Result<Vec<Result<PinnedBundle>>> {
    let verify = async |(input, output): (&RenderInput, Result<(RenderOutput, ApiSet)>)| {
        let (mut output, saw) = output?;
        let (mut objects, mut warnings) = (std::mem::take(&mut output.objects), std::mem::take(&mut output.warnings));
        let crds = objects.iter().filter(|object| object.id.is_crd() && output.chart.is_some()).cloned().collect();
        let defines = apis::defined_by(&objects);
        if let Some(project) = project {
            if output.hash.as_deref() != input.pin.rendered() {
                verify_as_locked(project, input, &saw, context).await?;
            }
            edit::apply(&input.recipe, &mut objects, false)?;
            let (rules, refs) = (&input.recipe.images, ImageRefs::find(&objects, &input.recipe.images));
            let mut stale = stale::of_images(&refs, &input.pin);
            // An older lock lacks the images of a chart's extras, and is none the worse until they are needed.
            if matches!(stale, Some(Stale::UnusedImages(_))) {
                let all = [objects.clone(), input.extras(&output, &saw, context).await?].concat();
                stale = stale::of_unused_images(&ImageRefs::find(&all, rules), &input.pin);
            }
            stale.map_or(Ok(()), |stale| Err(stale.finding(&project.config, input.name()).blocks()))?;
            images::rewrite(&refs, &mut objects, &input.pin.images, &project.config.mirrors);
            warnings.extend(images::warnings(&refs, &input.recipe.bundle, &objects, &input.pin.images));
        }
        Ok(PinnedBundle {
            bundle: input.recipe.bundle.clone(),
            objects,
            warnings,
            crds,
            defines,
            is_masked: output.is_masked,
        })
    };
    Ok(join_all(inputs.iter().zip(order::render_all(inputs, context, known).await?).map(verify)).await)
}

/// A bundle that is no chart, with the real values of its encrypted files.
pub(super) async fn decrypted(
    project: Option<&Project>,
    input: &RenderInput,
    masked: PinnedBundle,
    context: &RenderContext,
) -> Result<PinnedBundle> {
    if !masked.is_masked {
        return Ok(masked);
    }
    let mut objects = RenderInput { decrypts: true, ..input.clone() }.render(context, &ApiSet::new()).await?.objects;
    if let Some(project) = project {
        edit::apply(&input.recipe, &mut objects, false)?;
        pin_images(project, input, &mut objects, &input.kubernetes)?;
    }
    generated::mark_secret_fields(&mut objects, &masked.objects);
    Ok(PinnedBundle { objects, ..masked })
}

/// For an input that does not render as the lock says. That is right only if `-n` is the cause, which `lock` never
/// sees.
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

/// An input for each bundle, or every reason why the lock is stale that shows without fetching.
pub(super) fn inputs(project: &Project, lock: &Lockfile) -> Result<Vec<RenderInput>> {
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

/// Applies patches, digests and mirrors as far as they go.
pub fn pin_leniently(project: &Project, input: &RenderInput, objects: &mut Vec<Object>) -> Result<()> {
    edit::apply(&input.recipe, objects, true)?;
    images::rewrite(
        &ImageRefs::find(objects, &input.recipe.images),
        objects,
        &input.pin.images,
        &project.config.mirrors,
    );
    Ok(())
}

/// For a chart's objects on one cluster, which may lack the target of a patch, and may have an image that the lock
/// lacks.
pub(super) fn pin_for_target(
    project: &Project,
    input: &RenderInput,
    objects: &mut Vec<Object>,
    release: &Release,
) -> Result<()> {
    let mut recipe = input.recipe.clone();
    recipe.edits.retain(|one| objects.iter().any(|object| edit::is_target(&input.recipe, one, object)));
    edit::apply(&recipe, objects, false)?;
    pin_images(project, input, objects, &release.kubernetes)
}

fn pin_images(project: &Project, input: &RenderInput, objects: &mut [Object], kubernetes: &Version) -> Result<()> {
    let (refs, pins) = (ImageRefs::find(objects, &input.recipe.images), &input.pin.images);
    let missing = refs
        .wanted
        .iter()
        .filter(|wanted| wanted.image.digest.is_none() && !pins.iter().any(|pin| images::is_pin_of(pin, wanted)));
    let missing = Vec::from_iter(missing.map(|wanted| wanted.image.to_string()));
    // A bundle that was locked with `--skip-images` has no digest to miss.
    if !missing.is_empty() && !pins.iter().any(|pin| pin.unpinned) {
        let stale = Stale::TargetImages { images: missing, kubernetes: kubernetes.clone() };
        return Err(stale.finding(&project.config, input.name()).blocks());
    }
    images::rewrite(&refs, objects, pins, &project.config.mirrors);
    Ok(())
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
    let (name, lock) = (input.name(), project.config.command("lock"));
    let finding = if then == now {
        let cause = "its source, its settings and its renderer are the same, so an older lockstep rendered it wrongly";
        let is_kustomized = matches!(input.recipe.renderer, Renderer::Kustomize(_));
        Finding::blocked(
            Check::RendererDrift,
            format!("the corrected rendering of bundle {name} differs from the locked one"),
        )
        .note(format!("{cause}{}", if is_kustomized { ", or a remote base has moved" } else { "" }))
        .hint(format!("run: {lock}"))
    } else {
        Finding::blocked(
            Check::RendererDrift,
            format!("bundle {name} renders differently than when it was locked, from the same source"),
        )
        .note(renderers)
        .hint(format!("put {} first on PATH, or accept the change with: {lock}", named(then)))
    };
    Ok(Finding { place: input.recipe.bundle.place.clone(), ..finding })
}
