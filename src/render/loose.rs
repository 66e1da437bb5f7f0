//! Input with no configuration: each `-f` is one bundle.

use std::path::{Path, PathBuf};

use futures::future::join_all;

use super::apis::{self, ApiSet};
use super::names;
use super::produce::{self, Job};
use crate::diagnostic::{Failure, Finding, Result};
use crate::lockfile::Pin;
use crate::manifest::Manifests;
use crate::manifest::apis::Apis;
use crate::source::files::{self, Text};
use crate::source::{Sources, blocking, chart, kustomize};
use crate::stack::definition::Origin;
use crate::stack::recipe::{Chart, Recipe, Renderer};
use crate::stack::{self, Bundle, Rendered, redact};
use crate::tools::http;

/// With no lock to keep valid, a chart sees the cluster's APIs too.
pub async fn load(
    given: &[String],
    namespace: Option<&str>,
    sources: &Sources,
    cluster: Option<&Apis>,
) -> Result<Rendered> {
    let mut inputs: Vec<(String, &str)> = given.iter().map(|input| (identity(input), input.as_str())).collect();
    inputs.sort();
    inputs.dedup_by(|later, earlier| later.1 == earlier.1 || (later.0 == earlier.0 && !stack::is_url(later.1)));
    let names: Vec<String> = names::of(&inputs.iter().map(|(identity, _)| identity.clone()).collect::<Vec<String>>());
    let mut rendered = Rendered::default();
    let (mut plain, mut jobs): (Vec<(Bundle, &str)>, Vec<Job>) = Default::default();
    for (name, (_, input)) in names.into_iter().zip(inputs) {
        let bundle = Bundle { name, namespace: namespace.map(String::from), ..Bundle::default() };
        match renderer(input) {
            Some(renderer) => {
                let recipe: Recipe = Recipe::plain(bundle, renderer);
                jobs.push(Job::of(
                    Origin::Here { version: None },
                    recipe,
                    Pin::default(),
                    apis::kubernetes(&rendered.settings),
                ));
            }
            None => plain.push((bundle, input)),
        }
    }
    let mut known: ApiSet = cluster.iter().flat_map(|apis| apis.all()).map(|resource| resource.api.path()).collect();
    let read: Vec<Manifests> = Failure::collect(join_all(plain.iter().map(|(_, input)| read(input, sources))).await)?;
    for ((bundle, input), manifests) in plain.into_iter().zip(read) {
        if manifests.objects.is_empty() {
            let shown: String = if input == "-" { "stdin".into() } else { redact::url(input) };
            let hint: &str = "check the path or the command that wrote it; a folder is read for .yaml, .yml and .json";
            return Err(Finding::error(format!("{shown} holds no object")).hint(hint).bad_input());
        }
        known.extend(apis::defined_by(&manifests.objects));
        rendered.findings.extend(manifests.warnings);
        rendered.bundles.push((bundle, manifests.objects));
    }
    let products = Failure::collect(produce::each(&jobs, sources, &known).await?)?;
    for (job, (product, _)) in jobs.into_iter().zip(products) {
        rendered.findings.extend(product.warnings);
        rendered.bundles.push((job.recipe.bundle, product.objects));
    }
    files::limit_objects(rendered.bundles.iter().map(|(_, objects)| objects.len()).sum())?;
    rendered.bundles.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
    Ok(rendered)
}

fn renderer(input: &str) -> Option<Renderer> {
    match Path::new(input) {
        folder if !folder.is_dir() || input == "-" => None,
        folder if kustomize::file_in(folder).is_some() => Some(Renderer::Kustomize(input.into())),
        folder if chart::is_chart(folder) => Some(Renderer::Helm(Chart { chart: input.into(), ..Chart::default() })),
        _ => None,
    }
}

/// The same for every spelling of a path.
fn identity(input: &str) -> String {
    if input == "-" || input == "/dev/stdin" {
        "stdin".into()
    } else if input.starts_with("/dev/fd/") || input.starts_with("/proc/self/fd/") {
        // A shell's <(command) leads to a pipe with another number each time.
        format!("pipe/{}", input.rsplit('/').next().unwrap_or(""))
    } else if stack::is_url(input) {
        redact::url(input)
    } else {
        Path::new(input).canonicalize().map_or_else(|_| input.into(), |path| path.display().to_string())
    }
}

async fn read(input: &str, sources: &Sources) -> Result<Manifests> {
    if stack::is_url(input) {
        let name: String = redact::url(input);
        if sources.offline {
            let hint: &str = "download it first, or name it in a stack file, whose lock pins it in the cache";
            return Err(Finding::error(format!("--offline forbids downloading {name}")).hint(hint).bad_input());
        }
        let bytes: Vec<u8> = http::get(input, &sources.events).await?;
        return blocking(move || files::parse(vec![Text { name, bytes }])).await;
    }
    let path: PathBuf = input.into();
    blocking(move || {
        if path == Path::new("-") {
            let bytes: Vec<u8> =
                files::read_bounded(std::io::stdin()).map_err(|error| files::unreadable("stdin", &error))?;
            return files::parse(vec![Text { name: "stdin".into(), bytes }]);
        }
        files::parse(files::texts(&files::list(&path)?, |file| file.display().to_string())?)
    })
    .await
}
