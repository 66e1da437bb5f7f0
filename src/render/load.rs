//! A stack at its lock. Nothing here resolves a tag.

use futures::future::join_all;

use super::apis::{self, ApiSet};
use super::generated;
use super::produce::{self, Job, Product};
use super::release::{self, Secrets};
use super::stale::{self, Stale};
use crate::diagnostic::{Failure, Finding, Result};
use crate::lockfile::{Lockfile, Pin, RendererPin};
use crate::manifest::Object;
use crate::manifest::apis::Apis;
use crate::source::{Sources, files};
use crate::stack::definition::{Definition, Origin};
use crate::stack::image::Image;
use crate::stack::mentions::Mentions;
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
    let jobs: Vec<Job> = jobs(project, lock)?;
    let declared: ApiSet = apis::declared(&project.config.settings, jobs.iter().map(|job| &job.recipe.bundle));
    let products: Vec<(Product, ApiSet)> = Failure::collect(produce::each(&jobs, sources, &declared).await?)?;
    let complete = async |(job, (mut product, saw)): (&Job, (Product, ApiSet))| -> Result<(Product, Vec<String>)> {
        if product.hash != job.pin.rendered {
            return Err(drift(project, job, &saw, &job.renderer(sources).await?)?.blocks());
        }
        let mut used: Vec<String> = Vec::new();
        if let (Some(prepared), Some(chart)) = (&product.chart, job.recipe.chart()) {
            if let Some(cluster) = cluster {
                let finding: Option<Finding> = prepared.overlooked(sources, cluster, &product.objects).await;
                product
                    .warnings
                    .extend(finding.map(|finding| Finding { place: job.recipe.bundle.place.clone(), ..finding }));
            }
            let real = prepared.with_secrets(sources, chart, secrets, &generated::of(&product.objects)).await;
            if let Some((objects, secrets)) = real.map_err(|failure| job.blame(failure))? {
                used = [secrets, release::derived_words(&product.objects, &objects)].concat();
                product.objects = objects;
            }
        }
        let warnings: Vec<Finding> = pin_objects(project, job, &mut product.objects, Strictness::Strict)?;
        product.warnings.extend(warnings);
        Ok((product, used))
    };
    let products: Vec<(Product, Vec<String>)> =
        Failure::collect(join_all(jobs.iter().zip(products).map(complete)).await)?;
    files::limit_objects(products.iter().map(|(product, _)| product.objects.len()).sum())?;
    let mut rendered = Rendered { settings: project.config.settings.clone(), ..Rendered::default() };
    for (job, (product, secrets)) in jobs.into_iter().zip(products) {
        rendered.settings.secrets.extend(secrets);
        rendered.findings.extend(product.warnings);
        rendered.bundles.push((job.recipe.bundle, product.objects));
    }
    Ok(rendered)
}

/// A job for each bundle, or every reason why the lock is stale that shows without fetching.
fn jobs(project: &Project, lock: &Lockfile) -> Result<Vec<Job>> {
    let job = |definition: &Definition| -> Result<Job> {
        let refuse = |stale: Stale| stale.finding(project, &definition.name).blocks();
        let pin: Pin = match (lock.bundles.get(&definition.name), &definition.origin) {
            (Some(pin), _) => pin.clone(),
            (None, Origin::Here { .. }) => Pin::default(),
            (None, _) => return Err(refuse(Stale::Unlocked)),
        };
        stale::of_source(definition, &pin).map_or(Ok(()), |stale| Err(refuse(stale)))?;
        let job: Job = Job::new(project, definition, pin)?;
        stale::of_files(&job.recipe, &job.pin).map_or(Ok(job), |stale| Err(refuse(stale)))
    };
    let removed = lock.bundles.keys().filter(|name| project.bundle(name).is_none());
    Failure::collect(
        project
            .config
            .bundles
            .iter()
            .map(job)
            .chain(removed.map(|name| Err(Stale::Removed.finding(project, name).blocks()))),
    )
}

/// Applies patches, then writes in each image's digest and mirror. It gives the warnings about images.
pub fn pin_objects(
    project: &Project,
    job: &Job,
    objects: &mut Vec<Object>,
    strictness: Strictness,
) -> Result<Vec<Finding>> {
    edit::apply(&job.recipe, objects, strictness == Strictness::Lenient)?;
    let mentions: Mentions = Mentions::find(objects, &job.recipe.images);
    if let Some(stale) = stale::of_images(&mentions, &job.pin).filter(|_| strictness == Strictness::Strict) {
        return Err(stale.finding(project, job.name()).blocks());
    }
    mentions.rewrite(objects, |wanted, name| {
        let pin = job.pin.images.iter().find(|pin| stale::is_pin_of(pin, wanted));
        let digest: Option<String> = pin.and_then(|pin| pin.digest.clone()).or(wanted.image.digest.clone());
        Image { name: project.config.mirrors.apply(name), tag: wanted.image.tag.clone(), digest }
    });
    Ok(mentions.warnings(&job.recipe.bundle, objects))
}

/// Why the pinned source does not render as it did.
pub fn drift(project: &Project, job: &Job, sees: &ApiSet, now: &RendererPin) -> Result<Finding> {
    let named = |renderer: &RendererPin| {
        renderer.version.as_ref().map_or_else(|| "no renderer".into(), |version| format!("{} {version}", renderer.name))
    };
    let then: &RendererPin = job.pin.renderer.as_ref().unwrap_or(now);
    let renderers: String = format!("it was locked with {}, and is now rendered with {}", named(then), named(now));
    if job.pin.inputs != Some(job.inputs(sees)?) {
        return Ok(Stale::Settings { renderers: (then != now).then_some(renderers) }.finding(project, job.name()));
    }
    let message: String =
        format!("bundle {} renders differently than when it was locked, from the same source", job.name());
    let (lock, finding): (String, Finding) =
        (project.config.command("lock"), Finding::blocked("renderer-drift", message).note(renderers));
    Ok(Finding { place: job.recipe.bundle.place.clone(), ..finding }.hint(match then == now {
        true => format!(
            "a remote base may have moved, or the cache is damaged: delete the cache, or accept the change with: {lock}"
        ),
        false => format!("put {} first on PATH, or accept the change with: {lock}", named(then)),
    }))
}
