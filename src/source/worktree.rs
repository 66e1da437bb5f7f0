//! A commit's files, with the submodules that a bundle reads. The others are never fetched: they tend to be large, or private.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use tempfile::TempDir;

use super::gaps::Gap;
use super::git::{self, Git, Tree};
use super::{blocking, cache, files, unpack};
use crate::diagnostic::{Failure, Finding, Result};
use crate::redact;
use crate::stack::definition::Remote;
use crate::stack::validate::normal;

/// Submodules may hold each other.
const MOST_ROUNDS: usize = 32;

/// A path that a renderer reads, whether or not it is there.
pub enum Read {
    /// The file, or the folder without what is in it.
    One(PathBuf),
    /// The manifests below a folder, or those that a glob from there matches.
    Manifests(PathBuf, Option<Pattern>),
    /// Everything below a folder.
    All(PathBuf),
}

pub struct Worktree {
    pub root: PathBuf,
    /// Holds `root`, once that is a copy with submodules in it.
    pub copy: Option<TempDir>,
}

impl Git {
    /// `reads` is asked again after each submodule, since files in one may name further paths.
    pub async fn worktree(
        &self,
        remote: &Remote,
        tree: Tree,
        is_vouched: bool,
        reads: impl Fn(&Path) -> Vec<Read>,
    ) -> Result<Worktree> {
        let mut gaps =
            Vec::from_iter(self.gaps(remote, &tree, is_vouched).await?.into_iter().map(|gap| (remote.clone(), gap)));
        let mut worktree = Worktree { root: tree.root.canonicalize().map_err(cache::unwritable)?, copy: None };
        for _ in 0..MOST_ROUNDS {
            if gaps.is_empty() {
                return Ok(worktree);
            }
            let (root, reads) = (worktree.root.clone(), reads(&worktree.root));
            let is_read = |gap: &Gap| reads.iter().any(|read| read.covers(&root.join(gap.path()), gap));
            let targets = Vec::from_iter(gaps.iter().filter_map(|(_, gap)| match gap {
                Gap::Link { path, target } if is_read(gap) => Some(normal(&path.with_file_name(target))),
                _ => None,
            }));
            let is_needed = |gap: &Gap| is_read(gap) || targets.iter().any(|target| target.starts_with(gap.path()));
            let needed = gaps.extract_if(.., |(_, gap)| matches!(gap, Gap::Submodule { .. }) && is_needed(gap));
            let needed = Vec::from_iter(needed);
            if needed.is_empty() {
                let lost =
                    gaps.iter().find(|(_, gap)| reads.iter().any(|read| read.needs(&root.join(gap.path()), gap)));
                return lost.map_or(Ok(worktree), |(owner, gap)| Err(lost_link(owner, gap)));
            }
            if worktree.copy.is_none() {
                let copy = cache::scratch()?;
                worktree.root = copy.path().canonicalize().map_err(cache::unwritable)?.join("files");
                worktree.copy = Some(copy);
                mirror(root, worktree.root.clone()).await?;
            }
            for (parent, gap) in needed {
                gaps.extend(self.insert(&parent, &gap, &worktree.root).await?);
            }
            let links = gaps.iter().filter_map(|(_, gap)| match gap {
                Gap::Link { path, target } => Some((path.clone(), target.clone())),
                Gap::Submodule { .. } => None,
            });
            let left = unpack::link(&worktree.root, links.collect()).map_err(cache::unwritable)?;
            gaps.retain(|(_, gap)| {
                matches!(gap, Gap::Submodule { .. }) || left.iter().any(|(path, _)| path == gap.path())
            });
        }
        let finding =
            Finding::error(format!("the submodules of {} are nested more than {MOST_ROUNDS} deep", remote.shown));
        Err(finding.hint("name a folder that does not reach so far").bad_input())
    }

    /// Puts a submodule's files below `root`, and gives its own gaps.
    async fn insert(&self, parent: &Remote, gap: &Gap, root: &Path) -> Result<Vec<(Remote, Gap)>> {
        let Gap::Submodule { path: folder, url, commit } = gap else { return Ok(Vec::new()) };
        let inserting = async {
            let remote = locate(parent, url)?;
            let tree = self.tree(&remote, commit).await?;
            mirror(tree.root.clone(), root.join(folder)).await?;
            let mut inner = self.gaps(&remote, &tree, false).await?;
            for Gap::Submodule { path, .. } | Gap::Link { path, .. } in &mut inner {
                *path = folder.join(&path);
            }
            Ok(inner.into_iter().map(|gap| (remote.clone(), gap)).collect())
        };
        let note = format!("it is the submodule {} of {}", folder.display(), parent.shown);
        inserting.await.map_err(|failure: Failure| failure.noting(&note))
    }
}

impl Read {
    /// Of an entry of `manifests`.
    pub fn manifests(root: &Path, pattern: &str) -> Self {
        let (start, glob) = pattern.split_at(files::start_of(pattern).len());
        Self::Manifests(root.join(start), Pattern::new(glob).ok().filter(|_| !glob.is_empty()))
    }

    /// Whether something at `path` could matter.
    fn covers(&self, path: &Path, gap: &Gap) -> bool {
        let (Self::One(read) | Self::Manifests(read, _) | Self::All(read)) = self;
        let is_hidden = |part: Component<'_>| part.as_os_str().as_encoded_bytes().starts_with(b".");
        match (self, path.strip_prefix(normal(read))) {
            _ if normal(read).starts_with(path) => true,
            (Self::Manifests(_, glob), Ok(below)) => {
                let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
                let is_within = match matches!(gap, Gap::Submodule { .. }) || below.extension().is_none() {
                    true => glob.as_ref().is_none_or(|glob| glob.as_str().contains('/')),
                    false => {
                        files::is_manifest(below)
                            && glob.as_ref().is_none_or(|glob| glob.matches_path_with(below, options))
                    }
                };
                is_within && !below.components().any(is_hidden)
            }
            (Self::All(_), Ok(_)) => true,
            _ => false,
        }
    }

    /// Whether the bundle would be wrong without it. kubectl too passes over a link that is not named as a manifest.
    fn needs(&self, path: &Path, gap: &Gap) -> bool {
        let is_other =
            matches!(self, Self::Manifests(read, _) if !normal(read).starts_with(path) && !files::is_manifest(path));
        self.covers(path, gap) && !is_other
    }
}

fn lost_link(owner: &Remote, gap: &Gap) -> Failure {
    let target = if let Gap::Link { target, .. } = gap { target.display().to_string() } else { String::new() };
    Finding::error(format!(
        "{} in {} is a link to {target}, which is not in that repository",
        gap.path().display(),
        owner.shown
    ))
    .hint("a fetched source may not read this machine's files; name the files or folders beside it")
    .bad_input()
}

/// A relative address starts at the parent's, as if that were a folder.
fn locate(parent: &Remote, url: &str) -> Result<Remote> {
    let is_local = |remote: &Remote| remote.is_path || remote.address.starts_with("file://");
    let (mut base, mut rest) = (git::address(parent).trim_end_matches('/').to_owned(), url);
    while let Some(after) = rest.strip_prefix("./").or(rest.strip_prefix("../")) {
        if rest.starts_with("../") {
            base.truncate(base.rfind('/').or(base.rfind(':').map(|colon| colon + 1)).unwrap_or(0));
        }
        rest = after;
    }
    let slash = if base.ends_with(':') { "" } else { "/" };
    let remote = Remote::new(&if rest == url { url.into() } else { format!("{base}{slash}{rest}") }, Path::new(""));
    let names_helper = remote.address.split(['/', '[']).next().is_some_and(|start| start.contains("::"));
    if names_helper || (is_local(&remote) && !is_local(parent)) {
        let finding = Finding::error(format!("`{}` is not the address of another host", redact::url(url)));
        return Err(finding
            .hint("a fetched source may not read this machine's files; use another folder of it")
            .bad_input());
    }
    Ok(remote)
}

/// Links each file into another folder of the cache, or copies it where that cannot be done.
async fn mirror(from: PathBuf, to: PathBuf) -> Result<()> {
    fn descend(from: &Path, to: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(to)?;
        for entry in from.read_dir()? {
            let entry = entry?;
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            match entry.file_type()? {
                kind if kind.is_dir() => descend(&from, &to)?,
                kind if kind.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, to)?,
                _ => std::fs::hard_link(&from, &to).or_else(|_| std::fs::copy(&from, &to).map(drop))?,
            }
        }
        Ok(())
    }
    blocking(move || descend(&from, &to).map_err(cache::unwritable)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodules_address_is_read_as_git_reads_it() {
        for (parent, url, expected) in [
            ("https://example.com/team/a.git", "../b.git", Some("https://example.com/team/b.git")),
            ("https://example.com/team/a/", "../../other/b", Some("https://example.com/other/b")),
            ("https://example.com/team/a", "./b", Some("https://example.com/team/a/b")),
            ("git@example.com:a.git", "../b.git", Some("git@example.com:b.git")),
            ("/srv/a", "/srv/b", Some("/srv/b")),
            ("https://example.com/a", "/srv/b", None),
            ("https://example.com/a", "file:///srv/b", None),
            ("https://example.com/a", "helper::b", None),
        ] {
            let found = locate(&Remote::new(parent, Path::new("")), url).ok().map(|remote| remote.address);
            assert_eq!(found.as_deref(), expected, "{url}");
        }
    }
}
