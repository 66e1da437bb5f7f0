//! A stack at its lock. Nothing here resolves a tag.

use futures::future::join_all;

use super::apis::{self, ApiSet};
use super::generated;
use super::input::{self, RenderInput, RenderOutput};
use super::release::{self, Secrets};
use super::stale::{self, Stale};
use crate::diagnostic::{Failure, Finding, Result};
use crate::lockfile::{Lockfile, Pin, RendererPin};
use crate::manifest::Object;
use crate::manifest::apis::Apis;
use crate::source::{Sources, files};
use crate::stack::definition::{Definition, Origin};
use crate::stack::image::Image;
use crate::stack::image_refs::ImageRefs;
use crate::stack::{Rendered, edit};
use crate::workflow::project::Project;

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Strict,
    /// For an older lock: its pins are used as far as they go.
    Lenient,
}

pub async fn load(
    project: &Project,
    lock: &Lockfile,
    sources: &Sources,
    cluster: Option<&Apis>,
    secrets: Secrets,
) -> Result<Rendered> {
    let inputs: Vec<RenderInput> = inputs(project, lock)?;
    let declared: ApiSet = apis::declared(&project.config.settings, inputs.iter().map(|input| &input.recipe.bundle));
    let outputs: Vec<(RenderOutput, ApiSet)> = Failure::collect(input::each(&inputs, sources, &declared).await?)?;
    let complete = async |(input, (mut output, saw)): (&RenderInput, (RenderOutput, ApiSet))| -> Result<(RenderOutput, Vec<String>)> {
        if output.hash != input.pin.rendered {
            return Err(drift(project, input, &saw, &input.renderer(sources).await?)?.blocks());
        }
        let mut used: Vec<String> = Vec::new();
        if let (Some(prepared), Some(chart)) = (&output.chart, input.recipe.chart()) {
            if let Some(cluster) = cluster {
                let finding: Option<Finding> = prepared.overlooked(sources, cluster, &output.objects).await;
                output
                    .warnings
                    .extend(finding.map(|finding| Finding { place: input.recipe.bundle.place.clone(), ..finding }));
            }
            let real = prepared.with_secrets(sources, chart, secrets, &generated::of(&output.objects)).await;
            if let Some((objects, secrets)) = real.map_err(|failure| input.blame(failure))? {
                used = [secrets, release::derived_words(&output.objects, &objects)].concat();
                output.objects = objects;
            }
        }
        let warnings: Vec<Finding> = pin_objects(project, input, &mut output.objects, Strictness::Strict)?;
        output.warnings.extend(warnings);
        Ok((output, used))
    };
    let outputs: Vec<(RenderOutput, Vec<String>)> =
        Failure::collect(join_all(inputs.iter().zip(outputs).map(complete)).await)?;
    files::limit_objects(outputs.iter().map(|(output, _)| output.objects.len()).sum())?;
    let mut rendered = Rendered { settings: project.config.settings.clone(), ..Rendered::default() };
    for (input, (output, secrets)) in inputs.into_iter().zip(outputs) {
        rendered.settings.secrets.extend(secrets);
        rendered.findings.extend(output.warnings);
        rendered.bundles.push((input.recipe.bundle, output.objects));
    }
    Ok(rendered)
}

/// An input for each bundle, or every reason why the lock is stale that shows without fetching.
fn inputs(project: &Project, lock: &Lockfile) -> Result<Vec<RenderInput>> {
    let input = |definition: &Definition| -> Result<RenderInput> {
        let refuse = |stale: Stale| stale.finding(project, &definition.name).blocks();
        let pin: Pin = match (lock.bundles.get(&definition.name), &definition.origin) {
            (Some(pin), _) => pin.clone(),
            (None, Origin::Here { .. }) => Pin::default(),
            (None, _) => return Err(refuse(Stale::Unlocked)),
        };
        stale::of_source(definition, &pin).map_or(Ok(()), |stale| Err(refuse(stale)))?;
        let input: RenderInput = RenderInput::new(project, definition, pin)?;
        stale::of_files(&input.recipe, &input.pin).map_or(Ok(input), |stale| Err(refuse(stale)))
    };
    let removed = lock.bundles.keys().filter(|name| project.bundle(name).is_none());
    Failure::collect(
        project
            .config
            .bundles
            .iter()
            .map(input)
            .chain(removed.map(|name| Err(Stale::Removed.finding(project, name).blocks()))),
    )
}

/// Applies patches, then writes in each image's digest and mirror. It gives the warnings about images.
pub fn pin_objects(
    project: &Project,
    input: &RenderInput,
    objects: &mut Vec<Object>,
    strictness: Strictness,
) -> Result<Vec<Finding>> {
    edit::apply(&input.recipe, objects, strictness == Strictness::Lenient)?;
    let refs: ImageRefs = ImageRefs::find(objects, &input.recipe.images);
    if let Some(stale) = stale::of_images(&refs, &input.pin).filter(|_| strictness == Strictness::Strict) {
        return Err(stale.finding(project, input.name()).blocks());
    }
    refs.rewrite(objects, |wanted, name| {
        let pin = input.pin.images.iter().find(|pin| stale::is_pin_of(pin, wanted));
        let digest: Option<String> = pin.and_then(|pin| pin.digest.clone()).or(wanted.image.digest.clone());
        Image { name: project.config.mirrors.apply(name), tag: wanted.image.tag.clone(), digest }
    });
    Ok(refs.warnings(&input.recipe.bundle, objects))
}

/// Why the pinned source does not render as it did.
pub fn drift(project: &Project, input: &RenderInput, sees: &ApiSet, now: &RendererPin) -> Result<Finding> {
    let named = |renderer: &RendererPin| {
        renderer.version.as_ref().map_or_else(|| "no renderer".into(), |version| format!("{} {version}", renderer.name))
    };
    let then: &RendererPin = input.pin.renderer.as_ref().unwrap_or(now);
    let renderers: String = format!("it was locked with {}, and is now rendered with {}", named(then), named(now));
    if input.pin.inputs != Some(input.inputs(sees)?) {
        return Ok(Stale::Settings { renderers: (then != now).then_some(renderers) }.finding(project, input.name()));
    }
    let message: String =
        format!("bundle {} renders differently than when it was locked, from the same source", input.name());
    let (lock, finding): (String, Finding) =
        (project.config.command("lock"), Finding::blocked("renderer-drift", message).note(renderers));
    Ok(Finding { place: input.recipe.bundle.place.clone(), ..finding }.hint(match then == now {
        true => format!(
            "a remote base may have moved, or the cache is damaged: delete the cache, or accept the change with: {lock}"
        ),
        false => format!("put {} first on PATH, or accept the change with: {lock}", named(then)),
    }))
}
