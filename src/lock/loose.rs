//! Input with no configuration: each `-f` is one bundle.

use std::path::{Path, PathBuf};

use futures::future::join_all;

use super::names;
use crate::diagnostic::{Failure, Finding, Result};
use crate::event::Events;
use crate::manifest::Manifests;
use crate::source::files::{self, Text};
use crate::source::{self, address, http};
use crate::stack::{Bundle, Rendered, redact};

pub async fn load(given: &[String], namespace: Option<&str>, offline: bool, events: &Events) -> Result<Rendered> {
    let mut inputs: Vec<(String, &str)> = given.iter().map(|input| (identity(input), input.as_str())).collect();
    inputs.sort();
    inputs.dedup_by(|later, earlier| later.1 == earlier.1 || (later.0 == earlier.0 && !address::is_url(later.1)));
    let names: Vec<String> = names::of(&inputs.iter().map(|(identity, _)| identity.clone()).collect::<Vec<String>>());
    let read: Vec<Manifests> =
        Failure::collect(join_all(inputs.iter().map(|(_, input)| one(input, offline, events))).await)?;
    let objects: usize = read.iter().map(|manifests| manifests.objects.len()).sum();
    files::limit_objects(objects)?;
    let mut rendered = Rendered::default();
    for ((name, manifests), (_, input)) in names.into_iter().zip(read).zip(&inputs) {
        if manifests.objects.is_empty() {
            let shown: String = if *input == "-" { "stdin".into() } else { redact::url(input) };
            let hint: &str = "check the path or the command that wrote it; a folder is read for .yaml, .yml and .json";
            return Err(Finding::error(format!("{shown} holds no object")).hint(hint).bad_input());
        }
        rendered.findings.extend(manifests.warnings);
        let bundle = Bundle { name, namespace: namespace.map(String::from), ..Bundle::default() };
        rendered.bundles.push((bundle, manifests.objects));
    }
    rendered.bundles.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
    Ok(rendered)
}

/// The same for every spelling of a path.
fn identity(input: &str) -> String {
    // A shell's <(command) has another number each time.
    if input == "-" || input == "/dev/stdin" {
        "stdin".into()
    } else if input.starts_with("/dev/fd/") || input.starts_with("/proc/self/fd/") {
        format!("pipe/{}", input.rsplit('/').next().unwrap_or(""))
    } else if address::is_url(input) {
        redact::url(input)
    } else {
        Path::new(input).canonicalize().map_or_else(|_| input.into(), |path| path.display().to_string())
    }
}

async fn one(input: &str, offline: bool, events: &Events) -> Result<Manifests> {
    if address::is_url(input) {
        let name: String = redact::url(input);
        if offline {
            let hint: &str = "download it first, or name it in a stack file, whose lock pins it in the cache";
            return Err(Finding::error(format!("--offline forbids downloading {name}")).hint(hint).bad_input());
        }
        let bytes: Vec<u8> = http::get(input, events).await?;
        return source::blocking(move || files::parse(vec![Text { name, bytes }])).await;
    }
    let path: PathBuf = input.into();
    source::blocking(move || {
        if path == Path::new("-") {
            let bytes: Vec<u8> =
                files::read_bounded(std::io::stdin()).map_err(|error| files::unreadable("stdin", &error))?;
            return files::parse(vec![Text { name: "stdin".into(), bytes }]);
        }
        files::parse(files::texts(&files::list(&path)?, |file| file.display().to_string())?)
    })
    .await
}
