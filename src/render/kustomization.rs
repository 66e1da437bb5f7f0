//! What kustomizations name, read without running kustomize.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::base;
use super::root::Root;
use crate::diagnostic::{Finding, Result};
use crate::manifest::{self, Json, Step, pointer};
use crate::source::files;
use crate::source::worktree::Read;
use crate::stack::is_url;
use crate::stack::validate::normal;

/// The keys that can name a folder. kustomize itself keeps files within their kustomization's folder.
const FOLDER_KEYS: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];
/// The keys, at any depth, that can name a file or a list of them.
const FILE_KEYS: [&str; 9] = [
    "additionalValuesFiles",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "patchesStrategicMerge",
    "path",
    "valuesFile",
];

pub struct Kustomization {
    /// Canonical, as is its folder.
    pub file: PathBuf,
    pub content: Value,
}

/// A file, a folder or an address that a kustomization names.
pub struct Entry<'a> {
    pub pointer: String,
    /// The `key=` before a generator's file.
    pub prefix: &'a str,
    pub text: &'a str,
    pub may_be_folder: bool,
}

/// kustomize matches keys as Go's JSON decoder does, whatever their case.
fn is_any(key: &str, known: &[&str]) -> bool {
    known.iter().any(|known| known.to_uppercase() == key.to_uppercase())
}

impl Entry<'_> {
    pub fn is_remote(&self, folder: &Path) -> bool {
        if self.may_be_folder {
            base::is_remote(self.text) && !folder.join(self.text).exists()
        } else {
            is_url(self.text)
        }
    }
}

impl Kustomization {
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        self.content.walk(&mut |path, value| {
            let Some(text) = value.as_str().filter(|text| !text.contains('\n')) else { return };
            let may_be_folder = matches!(path, [Step::Key(key), Step::Item(_)] if is_any(key, &FOLDER_KEYS));
            // Values for a chart, or a patch's operations, have keys of their own.
            let ([Step::Key(key), Step::Item(_)]
            | [Step::Key("openapi"), Step::Key(key)]
            | [_, Step::Item(_), Step::Key(key)]
            | [_, Step::Item(_), Step::Key(key), Step::Item(_)]) = path
            else {
                return;
            };
            if may_be_folder || is_any(key, &FILE_KEYS) {
                let named = text.find('=').filter(|_| is_any(key, &["files"]) && !is_url(text));
                let (prefix, text) = text.split_at(named.map_or(0, |equals| equals + 1));
                entries.push(Entry { pointer: pointer(path), prefix, text, may_be_folder });
            }
        });
        entries
    }

    pub fn charts(&self) -> &[Value] {
        self.content["helmCharts"].items()
    }

    /// Where its charts are looked for.
    pub fn chart_home(&self) -> PathBuf {
        normal(&self.folder().join(self.content["helmGlobals"]["chartHome"].text_or("charts")))
    }

    /// Where kustomize looks for one of them.
    pub fn chart_folder(&self, chart: &Value) -> PathBuf {
        let [name, version, repo] = ["name", "version", "repo"].map(|key| chart[key].text());
        let between = if version.is_empty() || repo.is_empty() { String::new() } else { format!("{name}-{version}") };
        normal(&self.chart_home().join(between).join(name))
    }

    /// The paths that it names.
    pub fn paths(&self) -> Vec<PathBuf> {
        let local = self.entries().into_iter().filter(|entry| !entry.is_remote(self.folder()));
        local.map(|entry| self.folder().join(entry.text)).collect()
    }
}

/// The kustomization in a folder, and those that it leads to without fetching. A fetched one may not leave its root.
pub fn reach(folder: &Path, root: &Root) -> Result<Vec<Kustomization>> {
    let shown = root.show(folder);
    let mut pending = vec![folder.canonicalize().map_err(|error| files::unreadable(&shown, &error))?];
    if files::kustomization_in(folder).is_none() {
        let finding = Finding::error(format!("{shown} holds no kustomization.yaml"));
        return Err(finding
            .hint("`kustomize` names the folder that holds it; plain files go under `manifests`")
            .bad_input());
    }
    let (mut seen, mut all) = (BTreeSet::new(), Vec::new());
    while let Some(folder) = pending.pop() {
        let Some(file) = files::kustomization_in(&folder).filter(|_| seen.insert(folder.clone())) else { continue };
        let name = root.show(&file);
        let content = manifest::read_values(&name, &files::read(&file)?)?.into_iter().next().unwrap_or_default();
        let kustomization = Kustomization { file, content };
        let outside = |entry: &str| {
            Finding::error(format!("{name} names `{entry}`, which is outside its repository"))
                .hint("a fetched source may not read this machine's files; use another folder of it")
                .bad_input()
        };
        for entry in kustomization.entries().into_iter().filter(|entry| entry.may_be_folder) {
            let path = folder.join(entry.text);
            let is_file_url = root.shown.is_some() && entry.text.to_lowercase().contains("file://");
            if is_file_url || (path.exists() && root.excludes(&path)) {
                return Err(outside(entry.text));
            }
            pending.extend(path.canonicalize().ok().filter(|path| path.is_dir()));
        }
        if let Some(chart) =
            kustomization.charts().iter().find(|chart| root.excludes(&kustomization.chart_folder(chart)))
        {
            return Err(outside(chart["name"].text()));
        }
        all.push(kustomization);
    }
    Ok(all)
}

/// What a build of a folder reads, as far as that shows from what is there.
pub fn reads(folder: &Path, root: &Path) -> Vec<Read> {
    let root = Root { path: root.into(), shown: Some(String::new()) };
    let mut reads = vec![Read::One(folder.join("kustomization.yaml"))];
    for kustomization in reach(folder, &root).unwrap_or_default() {
        reads.extend(kustomization.paths().into_iter().map(Read::One));
        reads.extend(kustomization.charts().iter().map(|chart| Read::All(kustomization.chart_folder(chart))));
    }
    reads
}
