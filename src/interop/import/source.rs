//! Where another tool takes something from.

use std::path::PathBuf;

use crate::stack::append::Keys;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Local(PathBuf),
    /// `selector` is `version`, `ref` or `commit`, with its value.
    Git {
        url: String,
        selector: (&'static str, String),
        path: String,
    },
    Repository {
        repo: String,
        chart: String,
        version: Option<String>,
    },
}

impl Source {
    /// The keys of an entry that say where it is, but for its path or its chart.
    pub fn keys(&self) -> Keys {
        match self {
            Self::Local(_) => Vec::new(),
            Self::Git { url, selector: (key, value), .. } => {
                vec![("git", url.as_str().into()), (key, value.as_str().into())]
            }
            Self::Repository { version, .. } => {
                version.iter().map(|version| ("version", version.as_str().into())).collect()
            }
        }
    }

    /// `./a/b/` is `a/b`, and the root is `.`.
    pub fn git(url: &str, selector: (&'static str, &str), path: &str) -> Self {
        let parts = Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part)));
        let path = if parts.is_empty() { ".".into() } else { parts.join("/") };
        Self::Git { url: url.into(), selector: (selector.0, selector.1.into()), path }
    }

    pub fn repository(repo: &str, chart: &str, version: &str) -> Self {
        let version = Some(version.to_owned()).filter(|version| !["", "*"].contains(&version.as_str()));
        Self::Repository { repo: repo.trim_end_matches('/').into(), chart: chart.into(), version }
    }

    /// From a whole `oci://` address.
    pub fn in_registry(address: &str, version: &str) -> Self {
        let (repo, chart) = address.trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        let (chart, tag) = chart.split_once(':').unwrap_or((chart, version));
        Self::repository(repo, chart, tag)
    }
}
