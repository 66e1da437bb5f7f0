//! Builds a kustomization, after a look at where it reaches.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::renderers::Renderers;
use crate::diagnostic::{Finding, Result};
use crate::manifest::{self, Json};
use crate::redact;
use crate::source::files;
use crate::stack::{range, validate};
use crate::tools::{Tool, program};

/// The keys that can name a folder. kustomize itself keeps files within their kustomization's folder.
const FOLDER_KEYS: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];

/// What a kustomization lists, in its own folder and in those that it names.
#[derive(Default)]
pub struct Reach {
    pub remote: BTreeSet<String>,
    pub files: BTreeSet<PathBuf>,
}

/// With `root`, it may not leave that folder.
pub fn reach(folder: &Path, root: Option<&Path>, shown: &str) -> Result<Reach> {
    let real = |path: &Path| path.canonicalize().map_err(|error| files::unreadable(shown, &error));
    let (mut pending, root) = (vec![real(folder)?], root.map(real).transpose()?);
    if files::kustomization_in(folder).is_none() {
        let finding = Finding::error(format!("{shown} holds no kustomization.yaml"));
        return Err(finding
            .hint("`kustomize` names the folder that holds it; plain files go under `manifests`")
            .bad_input());
    }
    let (mut seen, mut reach) = (BTreeSet::new(), Reach::default());
    while let Some(folder) = pending.pop() {
        let Some(file) = files::kustomization_in(&folder).filter(|_| seen.insert(folder.clone())) else { continue };
        let name = root.as_ref().and_then(|root| file.strip_prefix(root).ok()).unwrap_or(&file);
        let documents = manifest::read_values(&name.display().to_string(), &files::read(&file)?)?;
        // kustomize matches keys as Go's JSON decoder does, whatever their case.
        let is_folder_key = |key: &str| FOLDER_KEYS.iter().any(|known| known.to_uppercase() == key.to_uppercase());
        let lists = documents.iter().flat_map(Json::entries).filter(|(key, _)| is_folder_key(key));
        for entry in lists.flat_map(|(_, list)| list.texts()).filter(|entry| !entry.contains('\n')) {
            let path = folder.join(entry).canonicalize().ok();
            let is_outside = |root: &PathBuf| {
                entry.to_lowercase().contains("file://") || path.as_ref().is_some_and(|path| !path.starts_with(root))
            };
            if root.as_ref().is_some_and(is_outside) {
                let finding =
                    Finding::error(format!("{} names `{entry}`, which is outside its repository", name.display()));
                return Err(finding
                    .hint("a fetched source may not read this machine's files; use another folder of it")
                    .bad_input());
            }
            match path {
                Some(path) if path.is_file() => drop(reach.files.insert(path)),
                Some(path) => pending.push(path),
                None if is_remote(entry) => drop(reach.remote.insert(redact::url(entry))),
                None => {}
            }
        }
    }
    Ok(reach)
}

fn is_remote(entry: &str) -> bool {
    entry.contains("://")
        || entry.starts_with("github.com")
        || entry.split('/').next().is_some_and(|start| start.contains('@'))
}

/// Whether a remote base names neither a commit nor a release.
pub fn floats(base: &str) -> bool {
    let is_release = |word: &str| {
        word.matches('.').count() >= 2
            && word.rsplit_once('v').map_or(Some(word), |(_, rest)| Some(rest)).and_then(range::version).is_some()
    };
    !base.split(['/', '?', '&', '=']).any(|word| is_release(word) || (word.len() >= 40 && validate::is_commit(word)))
}

impl Renderers {
    pub(super) async fn kustomize(&self, folder: &Path, remote: &BTreeSet<String>, shown: &str) -> Result<Vec<u8>> {
        remote.iter().try_for_each(|base| self.network.require_online(base))?;
        let tool = self.path(Tool::Kustomize).await?;
        let _permit = program::processor().await;
        program::run(program::command(tool).args(["build", "."]).current_dir(folder), &[]).await?.map_err(|said| {
            let finding = Finding::error(format!("kustomize cannot build {shown}")).note(said);
            finding.hint("correct the kustomization, or put the kustomize that it was written for on PATH").bad_input()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::floats;

    #[test]
    fn a_base_floats_unless_it_names_a_commit_or_a_release() {
        for fixed in
            ["?ref=v1.2.3", "?ref=api/v0.1.0", &format!("?ref={}", "a".repeat(40)), "/releases/download/1.2.3/all.yaml"]
        {
            assert!(!floats(&format!("https://example.com/team/op{fixed}")), "{fixed}");
        }
        for moving in ["//config", "?ref=main", "?ref=release-1.2", "?ref=v1.2", "/releases/latest/download/all.yaml"] {
            assert!(floats(&format!("http://127.0.0.1/team/op{moving}")), "{moving}");
        }
    }
}
