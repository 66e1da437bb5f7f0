//! The files of what is to be imported.

use std::fs::File;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use tempfile::TempDir;

use crate::diagnostic::{Finding, Result};
use crate::interop::import::Source;
use crate::source::charts::Address;
use crate::source::{Sources, files, unpack};
use crate::stack::definition::Remote;
use crate::stack::range::{Range, TagPattern};

pub struct Fetched {
    /// Nothing outside it is read.
    root: PathBuf,
    /// The chart, the kustomization or the manifests.
    pub folder: PathBuf,
    /// The tag that a range in git stands for.
    pub tag: Option<String>,
    pub commit: Option<String>,
    _unpacked: Option<TempDir>,
}

impl Fetched {
    pub async fn new(source: &Source, sources: &Sources) -> Result<Self> {
        let whole = |root: PathBuf| Self { folder: root.clone(), root, tag: None, commit: None, _unpacked: None };
        match source {
            Source::Local(path) if path.is_file() => Self::of_archive(path),
            Source::Local(path) => {
                path.canonicalize().map(whole).map_err(|error| files::unreadable(path.display(), &error))
            }
            Source::Repository { repo, chart, version } => {
                let address = Address { repo, chart };
                let version = sources.charts.newest(address, version.as_deref().unwrap_or("*")).await?;
                let sha256 = sources.charts.sha256(address, &version, None).await?;
                Self::of_archive(&sources.charts.archive(address, &version, &sha256).await?)
            }
            Source::Git { url, selector: (key, value), path } => {
                let remote = Remote::new(url, Path::new(""));
                let tag = if *key == "version" { Some(newest_tag(&remote, value, sources).await?) } else { None };
                let (commit, _) = sources.git.commit(&remote, tag.as_ref().unwrap_or(value)).await?;
                let root = sources.git.tree(&remote, &commit).await?.root;
                let fetched =
                    Self { tag, commit: Some(commit.to_string()), ..whole(root.canonicalize().unwrap_or(root)) };
                let missing = || Finding::error(format!("{} has no folder {path}", remote.shown)).bad_input();
                Ok(Self { folder: fetched.path(path).ok_or_else(missing)?, ..fetched })
            }
        }
    }

    fn of_archive(archive: &Path) -> Result<Self> {
        let open = || {
            let folder = tempfile::tempdir()?;
            let root = folder.path().canonicalize()?.join("chart");
            unpack::unpack(GzDecoder::new(File::open(archive)?), &root)?;
            let root =
                root.read_dir()?.flatten().map(|entry| entry.path()).find(|path| files::is_chart(path)).unwrap_or(root);
            std::io::Result::Ok(Self { folder: root.clone(), root, tag: None, commit: None, _unpacked: Some(folder) })
        };
        open().map_err(|error| files::unreadable(archive.display(), &error))
    }

    /// A path from the folder; or with a leading slash, from the root. None if nothing is there, or it leads outside.
    fn path(&self, written: &str) -> Option<PathBuf> {
        let path = written.strip_prefix('/').map_or_else(|| self.folder.join(written), |rest| self.root.join(rest));
        path.canonicalize().ok().filter(|path| path.starts_with(&self.root))
    }

    pub fn read(&self, written: &str) -> Option<Vec<u8>> {
        files::read(&self.path(written)?).ok()
    }

    /// Whether this is the file of the chart's own defaults.
    pub fn is_defaults(&self, written: &str) -> bool {
        self.path(written).is_some_and(|path| Some(path) == self.path("values.yaml"))
    }
}

async fn newest_tag(remote: &Remote, range: &str, sources: &Sources) -> Result<String> {
    let (refs, range) =
        (sources.git.tags(remote).await?, range.parse::<Range>().map_err(|cause| Finding::error(cause).bad_input())?);
    let tags = refs.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
    let tags = tags.filter_map(|tag| Some((TagPattern::default().version_of(tag)?, tag)));
    let newest = tags.filter(|(version, _)| range.allows(version)).max().map(|(_, tag)| tag.to_owned());
    newest.ok_or_else(|| {
        Finding::error(format!("{} has no tag in the range {}", remote.shown, range.as_constraint())).bad_input()
    })
}
