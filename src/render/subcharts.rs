//! Gives a chart in a folder the dependencies that `helm dependency build` would, in a copy.

use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use futures::future::join_all;

use super::renderers::RenderContext;
use super::root::Root;
use crate::diagnostic::{Check, Failure, Finding, Place, Result};
use crate::manifest::typed::Document;
use crate::source::charts::{self, Address};
use crate::source::dependencies::Dependencies;
use crate::source::worktree::Read;
use crate::source::{blocking, files};
use crate::stack::constraint;
use crate::stack::validate::normal;
use crate::tools::{Tool, program};

const MOST_DEPTH: usize = 16;

/// An item of a chart's `dependencies`.
#[derive(serde::Deserialize, Default)]
#[serde(default)]
struct Declared {
    name: String,
    version: String,
    repository: String,
}

#[derive(serde::Deserialize, Default)]
#[serde(default)]
struct Metadata {
    name: String,
    version: String,
    dependencies: Option<Vec<Declared>>,
}

/// None if it cannot be read, which helm will explain.
fn metadata(bytes: &[u8]) -> Option<Metadata> {
    serde_yaml::from_slice(bytes).ok()
}

fn metadata_in(file: &Path) -> Option<Metadata> {
    metadata(&files::read(file).ok()?)
}

/// The file that declares a chart's dependencies, and those. A chart of `apiVersion: v1` has a file for them.
fn declared(chart: &Path) -> (PathBuf, Vec<Declared>) {
    let read = |name: &str| Some((chart.join(name), metadata_in(&chart.join(name))?.dependencies?));
    read("requirements.yaml").or_else(|| read("Chart.yaml")).unwrap_or_default()
}

impl Declared {
    fn folder(&self, chart: &Path) -> Option<PathBuf> {
        Some(normal(&chart.join(self.repository.strip_prefix("file://")?)))
    }
}

/// The chart, and the folders that it depends on.
pub fn reads(chart: &Path) -> Vec<Read> {
    let mut folders = vec![normal(chart)];
    for position in 0.. {
        let Some(chart) = folders.get(position).cloned() else { break };
        let missing =
            declared(&chart).1.into_iter().filter(|one| vendored(&chart).iter().all(|(_, own)| own.name != one.name));
        let new =
            Vec::from_iter(missing.filter_map(|one| one.folder(&chart)).filter(|folder| !folders.contains(folder)));
        folders.extend(new);
    }
    folders.into_iter().map(Read::All).collect()
}

/// What is in a chart's `charts/`.
fn vendored(chart: &Path) -> Vec<(PathBuf, Metadata)> {
    let packed = |archive: &Path| {
        let mut archive = tar::Archive::new(GzDecoder::new(std::fs::File::open(archive).ok()?));
        let is_own = |path: &Path| path.components().count() == 2 && path.ends_with("Chart.yaml");
        let entry = archive
            .entries()
            .ok()?
            .map_while(std::io::Result::ok)
            .find(|entry| entry.path().is_ok_and(|path| is_own(&path)))?;
        metadata(&files::read_bounded(entry).ok()?)
    };
    let paths = chart.join("charts").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .filter_map(|path| Some((path.clone(), metadata_in(&path.join("Chart.yaml")).or_else(|| packed(&path))?)))
        .collect()
}

pub struct Subcharts<'a> {
    pub context: &'a RenderContext,
    pub dependencies: &'a Dependencies<'a>,
    pub root: &'a Root,
    pub bundle: &'a str,
    /// The version that the lock asks for.
    pub helm: Option<&'a semver::Version>,
}

impl Subcharts<'_> {
    /// The chart itself if it lacks nothing, or else a copy that lasts as long as the context.
    pub async fn complete(&self, chart: &Path, depth: usize) -> Result<PathBuf> {
        let (file, declared) = declared(chart);
        let vendored = if declared.is_empty() { Vec::new() } else { vendored(chart) };
        // What the lock has counts, also on a machine where helm has left an archive.
        let is_pinned = |one: &Declared| {
            charts::repository_url(&one.repository)
                .is_ok_and(|repo| self.dependencies.has_chart(Address { repo: &repo, chart: &one.name }))
        };
        let is_due =
            |(_, one): &(usize, &Declared)| vendored.iter().all(|(_, own)| own.name != one.name) || is_pinned(one);
        let due = Vec::from_iter(declared.iter().enumerate().filter(is_due));
        if due.is_empty() {
            return Ok(chart.into());
        }
        let getting = due.iter().map(async |(position, one)| {
            let archive = Box::pin(self.archive(chart, &file, one, depth)).await;
            archive.map_err(|failure| self.blame(failure, &file, *position, &one.name))
        });
        let mut archives = Failure::collect(join_all(getting).await)?;
        archives.sort();
        archives.dedup();
        let replaced = vendored.into_iter().filter(|(_, own)| due.iter().any(|(_, one)| one.name == own.name));
        let replaced = Vec::from_iter(replaced.filter_map(|(path, _)| Some(path.file_name()?.to_owned())));
        let (chart, copy) = (chart.to_owned(), self.context.scratch()?);
        blocking(move || {
            files::copy(&chart, &copy)?;
            let folder = copy.join("charts");
            let fill = || {
                std::fs::create_dir_all(&folder)?;
                for path in replaced.iter().map(|name| folder.join(name)) {
                    std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path))?;
                }
                archives.iter().try_for_each(|(name, archive)| std::fs::copy(archive, folder.join(name)).map(drop))
            };
            fill().map(|()| copy).map_err(|error| files::cannot_copy(chart.display(), &error))
        })
        .await
    }

    /// A dependency's archive, and the name that helm would give it.
    async fn archive(&self, chart: &Path, file: &Path, one: &Declared, depth: usize) -> Result<(String, PathBuf)> {
        let refuse = |cause: String, hint: &str| Finding::error(cause).hint(hint).bad_input();
        let name = |version: &str| format!("{}-{version}.tgz", one.name).replace('/', "-");
        if let Some(folder) = one.folder(chart) {
            let shown = self.root.show(&folder);
            if self.root.excludes(&folder) {
                let hint = "a fetched source may not read this machine's files; use its published chart";
                return Err(refuse(format!("`{}` is outside its repository", one.repository), hint));
            }
            let Some(Metadata { version, .. }) =
                metadata_in(&folder.join("Chart.yaml")).filter(|own| own.name == one.name)
            else {
                return Err(refuse(
                    format!("{shown} holds no chart of that name"),
                    "correct its `name` or its `repository`",
                ));
            };
            if !one.version.is_empty() && !constraint::allows(&one.version, &version) {
                return Err(refuse(
                    format!("{shown} has version {version}, which does not meet `{}`", one.version),
                    "correct its `version`",
                ));
            }
            if depth == MOST_DEPTH {
                return Err(refuse(format!("{shown} depends on itself"), "take one of the dependencies out"));
            }
            return Ok((name(&version), self.package(&self.complete(&folder, depth + 1).await?, &shown).await?));
        }
        if one.repository.is_empty() {
            return Err(refuse(
                "it has no `repository`, and is not in charts/".into(),
                "put it there, or add its `repository`",
            ));
        }
        let (repo, lock) = (charts::repository_url(&one.repository)?, file.with_extension("lock"));
        let constraint = match metadata_in(&lock).and_then(|lock| lock.dependencies) {
            Some(locked) => {
                let is_there = |url: &str| charts::repository_url(url).is_ok_and(|url| url == repo);
                let fits = |locked: &Declared| {
                    locked.name == one.name
                        && is_there(&locked.repository)
                        && constraint::allows(&one.version, &locked.version)
                };
                let newest = locked
                    .into_iter()
                    .filter(fits)
                    .map(|locked| locked.version)
                    .max_by_key(|version| constraint::version(version));
                newest.ok_or_else(|| {
                    let cause = format!(
                        "{} is out of step: it has no version that meets `{}`",
                        self.root.show(&lock),
                        one.version
                    );
                    refuse(cause, "run `helm dependency update` on the chart")
                })?
            }
            None => one.version.clone(),
        };
        let (version, archive) =
            self.dependencies.chart(Address { repo: &repo, chart: &one.name }, &constraint).await?;
        Ok((name(&version), archive))
    }

    /// helm does it, so that the folder's own `.helmignore` counts.
    async fn package(&self, chart: &Path, shown: &str) -> Result<PathBuf> {
        let (folder, helm) = (self.context.scratch()?, self.context.renderers.path(Tool::Helm, self.helm).await?);
        let _permit = program::processor().await;
        let mut command = program::command(helm);
        command.arg("package").arg("--destination").arg(&folder).arg("--").arg(chart);
        let said = program::run(&mut command, &[]).await?.err();
        folder.read_dir().into_iter().flatten().flatten().next().map(|entry| entry.path()).ok_or_else(|| {
            let finding =
                Finding { notes: Vec::from_iter(said), ..Finding::error(format!("helm cannot package {shown}")) };
            finding.hint("correct that chart").bad_input()
        })
    }

    /// Names the bundle and the line, unless a chart further down has done so.
    fn blame(&self, mut failure: Failure, file: &Path, position: usize, name: &str) -> Failure {
        let shown = self.root.show(file);
        let document = files::read(file).and_then(|bytes| Document::new(&shown, &bytes, ""));
        let place = document
            .map_or_else(|_| Place::file(&*shown), |one| one.lines().place(&format!("/dependencies/{position}")));
        for finding in failure.findings.iter_mut().filter(|finding| finding.place.is_none()) {
            finding.message = match finding.check {
                Some(Check::StaleLock) => format!("{} for bundle {}", finding.message, self.bundle),
                _ => format!("bundle {} cannot get its dependency {name}: {}", self.bundle, finding.message),
            };
            finding.place = Some(place.clone());
        }
        failure
    }
}
