//! What a commit has and its unpacked tree lacks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cache;
use crate::diagnostic::Result;
use crate::lockfile::is_whole_commit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Gap {
    /// `url` is as `.gitmodules` has it.
    Submodule { path: PathBuf, url: String, commit: String },
    /// It leads outside the tree, or to nothing in it.
    Link { path: PathBuf, target: PathBuf },
}

impl Gap {
    pub fn path(&self) -> &Path {
        let (Self::Submodule { path, .. } | Self::Link { path, .. }) = self;
        path
    }
}

/// Those that a recursive clone would fetch, from `git config --null --list` and `git ls-tree -r -z`.
pub fn submodules(modules: &str, entries: &str) -> Vec<Gap> {
    let settings = BTreeMap::from_iter(modules.split('\0').filter_map(|setting| setting.split_once('\n')));
    let submodule = |entry: &str| {
        let (commit, path) = entry.strip_prefix("160000 commit ")?.split_once('\t')?;
        let section = settings.iter().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| *value == path))?;
        let setting = |name: &str| settings.get(&*format!("{section}.{name}")).copied();
        let url = setting("url").filter(|_| setting("update") != Some("none") && is_whole_commit(commit))?;
        Some(Gap::Submodule { path: path.into(), url: url.into(), commit: commit.into() })
    };
    entries.split('\0').filter_map(submodule).collect()
}

pub fn stored(commit: &str) -> Option<Vec<Gap>> {
    serde_json::from_slice(&std::fs::read(cache::path("gaps", commit).ok()?).ok()?).ok()
}

/// One whose path is no text is left out, as no stack can name it.
pub fn store(commit: &str, gaps: &[Gap]) -> Result<()> {
    let gaps = serde_json::Value::from_iter(gaps.iter().filter_map(|gap| serde_json::to_value(gap).ok()));
    cache::store("gaps", commit, gaps.to_string().as_bytes())
}
