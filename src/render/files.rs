//! Input with no configuration: each `-f` is one bundle.

use std::path::{Path, PathBuf};

use futures::future::join_all;

use super::apis::{self, ApiSet};
use super::input::RenderInput;
use super::renderers::RenderContext;
use super::target::Staged;
use super::{decrypted, names};
use crate::diagnostic::{Failure, Finding, Result};
use crate::lockfile::Pin;
use crate::manifest::{self, Json, Manifests};
use crate::redact;
use crate::source::blocking;
use crate::source::files::{self, Text};
use crate::stack::definition::Origin;
use crate::stack::recipe::{Chart, Recipe, Renderer};
use crate::stack::{self, Bundle, Rendered, Settings};
use crate::tools::http;

pub async fn stage<'a>(given: &[String], namespace: Option<&str>, context: &'a RenderContext) -> Result<Staged<'a>> {
    let (plain, inputs) = bundles(given, namespace);
    let (mut rendered, mut known) = (Rendered::default(), ApiSet::new());
    let read = Failure::collect(join_all(plain.iter().map(|(_, argument)| read(argument, context))).await)?;
    for ((bundle, argument), manifests) in plain.into_iter().zip(read) {
        if manifests.objects.is_empty() {
            let shown = if argument == "-" { "stdin".into() } else { redact::url(argument) };
            let hint = "check the path or the command that wrote it; a folder is read for .yaml, .yml and .json";
            return Err(Finding::error(format!("{shown} holds no object")).hint(hint).bad_input());
        }
        known.extend(apis::defined_by(&manifests.objects));
        rendered.findings.extend(manifests.warnings);
        rendered.bundles.push((bundle, manifests.objects));
    }
    rendered.bundles.extend(inputs.iter().map(|input| (input.recipe.bundle.clone(), Vec::new())));
    rendered.bundles.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
    Staged::new(None, rendered, known, inputs, context).await
}

/// Those that are read as they are, each with its argument, and those that are rendered.
fn bundles<'a>(given: &'a [String], namespace: Option<&str>) -> (Vec<(Bundle, &'a str)>, Vec<RenderInput>) {
    let mut arguments = Vec::from_iter(given.iter().map(|argument| (identity(argument), argument.as_str())));
    arguments.sort();
    arguments.dedup_by(|later, earlier| later.1 == earlier.1 || (later.0 == earlier.0 && !stack::is_url(later.1)));
    let mut names = names::of(&Vec::from_iter(arguments.iter().map(|(identity, _)| identity.clone())));
    for (position, (_, argument)) in arguments.iter().enumerate() {
        if let Some(name) = chart_name(Path::new(argument)).filter(|name| !names.contains(name)) {
            names[position] = name;
        }
    }
    let (mut plain, mut inputs) = (Vec::new(), Vec::new());
    for (name, (_, argument)) in names.into_iter().zip(arguments) {
        let bundle = Bundle { name, namespace: namespace.map(String::from), ..Bundle::default() };
        match renderer(argument) {
            Some(renderer) => inputs.push(RenderInput::of(
                Origin::Here { version: None },
                Recipe::plain(bundle, renderer),
                Pin::default(),
                apis::kubernetes(&Settings::default()),
            )),
            None => plain.push((bundle, argument)),
        }
    }
    (plain, inputs)
}

/// A chart's own name, if the path ends in none. The folders above it differ from one checkout to the next.
fn chart_name(folder: &Path) -> Option<String> {
    let is_named = folder.file_name().is_some_and(|name| names::is_telling(&names::slug(&name.to_string_lossy())));
    let bytes = (!is_named).then(|| files::read(&folder.join("Chart.yaml")))?.ok()?;
    let chart = manifest::read_values("Chart.yaml", &bytes).ok()?;
    Some(names::slug(chart.first()?["name"].text())).filter(|name| !name.is_empty())
}

fn renderer(argument: &str) -> Option<Renderer> {
    match Path::new(argument) {
        folder if !folder.is_dir() || argument == "-" => None,
        folder if files::kustomization_in(folder).is_some() => Some(Renderer::Kustomize(argument.into())),
        folder if files::is_chart(folder) => Some(Renderer::Helm(Chart { chart: argument.into(), ..Chart::default() })),
        _ => None,
    }
}

/// The same for every spelling of a path.
fn identity(argument: &str) -> String {
    if argument == "-" || argument == "/dev/stdin" {
        "stdin".into()
    } else if argument.starts_with("/dev/fd/") || argument.starts_with("/proc/self/fd/") {
        // A shell's <(command) leads to a pipe with another number each time.
        format!("pipe/{}", argument.rsplit('/').next().unwrap_or(""))
    } else if stack::is_url(argument) {
        redact::url(argument)
    } else {
        Path::new(argument).canonicalize().map_or_else(|_| argument.into(), |path| path.display().to_string())
    }
}

async fn read(argument: &str, context: &RenderContext) -> Result<Manifests> {
    if stack::is_url(argument) {
        let name = redact::url(argument);
        if context.sources.network.offline {
            let hint = "download it first, or name it in a stack file, whose lock pins it in the cache";
            return Err(Finding::error(format!("--offline forbids downloading {name}")).hint(hint).bad_input());
        }
        let bytes = http::get(argument, context.events()).await?;
        return decrypted::parse(vec![Text { name, bytes }], context).await;
    }
    let (path, is_stdin) = (PathBuf::from(argument), argument == "-");
    let texts = blocking(move || {
        if is_stdin {
            let bytes = files::read_bounded(std::io::stdin()).map_err(|error| files::unreadable("stdin", &error))?;
            return Ok(vec![Text { name: "stdin".into(), bytes }]);
        }
        files::texts(&files::list(&path)?, |file| file.display().to_string())
    })
    .await?;
    let empty = Vec::from_iter(texts.iter().filter(|_| !is_stdin).filter_map(Text::emptiness));
    let Manifests { objects, warnings } = decrypted::parse(texts, context).await?;
    Ok(Manifests { objects, warnings: [warnings, empty].concat() })
}
