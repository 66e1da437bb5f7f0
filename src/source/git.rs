//! Repositories, through the user's own git, so that their credentials and settings work.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::gaps::{self, Gap};
use super::git_command::{git, is_out_of_space, is_transient, local, unreachable};
use super::git_settings::{self, Settings};
use super::network::not_as_locked;
use super::pack::Scratch;
use super::refs::{self, Refs};
use super::{Memo, Network, blocking, cache, git_login, seal, unpack};
use crate::diagnostic::{Failure, Finding, Result, abridge, nearest};
use crate::lockfile::short;
use crate::redact;
use crate::stack::definition::Remote;
use crate::stack::validate;
use crate::tools;
use crate::tools::program::{self, Completed};
use crate::tools::retry::{Fault, retry};

const LISTING_TIMEOUT: Duration = Duration::from_secs(120);

/// With these, an archive holds each file as it was committed, whatever the attributes and the machine.
const ATTRIBUTES: &str = "* -export-ignore -export-subst -text -eol -filter -ident -working-tree-encoding\n";

/// The files of a commit, in the cache. No link in it leads outside.
#[derive(Clone)]
pub struct Tree {
    pub commit: String,
    pub root: PathBuf,
}

/// For git, and for keys in the cache, which runs in other folders share.
pub fn address(remote: &Remote) -> String {
    let path = std::path::absolute(&remote.address).ok().filter(|_| remote.is_path);
    path.map_or_else(|| remote.address.clone(), |path| path.display().to_string())
}

/// How likely a repository is to have a commit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Firm,
    /// The server's word that it has none is taken, and no history is fetched to make sure.
    Doubtful,
}

pub struct Git {
    network: Network,
    refs: Memo<(String, &'static str), Arc<Refs>>,
    trees: Memo<(String, String, Claim), Option<Tree>>,
    settings: Memo<(), Settings>,
    /// By commit.
    damaged: Memo<String, bool>,
    vendored: Memo<String, Tree>,
}

impl Git {
    pub(super) fn new(network: &Network) -> Self {
        Self {
            network: network.clone(),
            refs: Memo::default(),
            trees: Memo::default(),
            settings: Memo::default(),
            damaged: Memo::default(),
            vendored: Memo::default(),
        }
    }

    pub async fn tags(&self, remote: &Remote) -> Result<Arc<Refs>> {
        self.list(remote, "--tags").await
    }

    pub async fn tags_and_branches(&self, remote: &Remote) -> Result<Arc<Refs>> {
        self.list(remote, "--tags --heads").await
    }

    /// The full name and commit of a tag or branch. As in git, a tag comes first.
    pub async fn resolve(&self, remote: &Remote, name: &str) -> Result<Option<(String, String)>> {
        // Hosts keep a ref for each pull request, so the whole list is asked for only when it is needed.
        let is_other = name == "HEAD" || name.starts_with("refs/");
        let refs = if is_other { self.list(remote, "").await? } else { self.tags_and_branches(remote).await? };
        let spellings = [name.into(), format!("refs/tags/{name}"), format!("refs/heads/{name}")];
        Ok(spellings.into_iter().find_map(|full| refs.get(&full).cloned().map(|commit| (full, commit))))
    }

    /// The commit that a branch, a tag or a hash names, and the tag if it is one.
    pub async fn commit(&self, remote: &Remote, name: &str) -> Result<(String, Option<String>)> {
        let is_hash = validate::is_commit(name);
        if is_hash && matches!(name.len(), 40 | 64) {
            return self.find_tree(remote, &name.to_lowercase()).await?.map(|tree| (tree.commit, None)).ok_or_else(
                || {
                    let finding = Finding::error(format!("{} has no commit {name}", remote.shown));
                    finding.hint("check the hash, and that it has been pushed to this repository").bad_input()
                },
            );
        }
        if let Some((full, commit)) = self.resolve(remote, name).await? {
            return Ok((commit, full.strip_prefix("refs/tags/").map(String::from)));
        }
        if is_hash && let Some(tree) = self.find_tree(remote, &name.to_lowercase()).await? {
            return Ok((tree.commit, None));
        }
        let refs = self.tags_and_branches(remote).await.unwrap_or_default();
        let names = refs.keys().filter_map(|full| full.splitn(3, '/').nth(2));
        let hint = match nearest(name, names.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("correct `ref`; it has {}", abridge(names, 6)),
        };
        Err(Finding::error(format!("{} has no branch, tag or commit `{name}`", remote.shown)).hint(hint).bad_input())
    }

    async fn list(&self, remote: &Remote, flags: &'static str) -> Result<Arc<Refs>> {
        let address = address(remote);
        let list = async {
            self.network.require_online(&format!("the tags and branches of {}", remote.shown))?;
            let _task = self.network.events.task(format!("asking {}", remote.shown));
            let arguments: Vec<&str> =
                ["ls-remote"].into_iter().chain(flags.split_whitespace()).chain(["--", &address]).collect();
            let ended = tokio::time::timeout(LISTING_TIMEOUT, self.run_remote(remote, None, &arguments)).await;
            let ended: Completed = ended.unwrap_or_else(|_| Ok(Err("it did not answer in time".into())))?;
            Ok(Arc::new(refs::parse(&String::from_utf8_lossy(&ended.map_err(|said| unreachable(remote, said))?))))
        };
        self.refs.get((address.clone(), flags), list).await
    }

    /// Runs git against the remote, again if the fault is transient.
    async fn run_remote(&self, remote: &Remote, repository: Option<&Path>, arguments: &[&str]) -> Result<Completed> {
        let settings = match repository {
            Some(repository) => self.settings.get((), settings_for(repository)).await?,
            None => Settings::new(),
        };
        let once = || async {
            let _permit = self.network.permit().await;
            let (mut command, address) = (git(repository), address(remote));
            git_settings::give(&mut command, &settings);
            let plain = git_login::take(&mut command, &address);
            command.args(arguments.iter().map(|argument| if *argument == address { &plain } else { *argument }));
            match program::run(&mut command, &[]).await {
                Ok(Err(said)) if is_transient(&said) => Err(Fault::Transient(said)),
                ended => Ok(ended),
            }
        };
        retry(&remote.shown, &self.network.events, once).await.map_err(|fault| unreachable(remote, fault.cause()))?
    }

    /// Whether the cache held a damaged tree of this commit when this run first looked. That reads all its files.
    pub async fn was_damaged(&self, commit: &str) -> Result<bool> {
        let name = commit.to_owned();
        self.damaged.get(commit.into(), blocking(move || seal::is_damaged(&name))).await
    }

    /// As [`Git::tree`], for a caller that checks what it reads against the lock.
    pub async fn unverified_tree(&self, remote: &Remote, commit: &str) -> Result<Tree> {
        self.network.used().insert(commit.into(), Some(remote.clone()));
        let root = cache::path("git", commit)?;
        if root.is_dir() { Ok(Tree { commit: commit.into(), root }) } else { self.tree(remote, commit).await }
    }

    /// The tree of a commit that the repository is known to have. It may have been cached from a mirror.
    pub async fn tree(&self, remote: &Remote, commit: &str) -> Result<Tree> {
        self.network.used().insert(commit.into(), Some(remote.clone()));
        let root = cache::path("git", commit)?;
        if !self.was_damaged(commit).await? && root.is_dir() {
            return Ok(Tree { commit: commit.into(), root });
        }
        let Some(pack) = self.network.vendored(commit, true) else {
            return self.find_tree(remote, commit).await?.ok_or_else(|| lacks(remote, commit));
        };
        let unpack = async {
            let scratch = Scratch::from_pack(&pack, commit).await?.ok_or_else(|| not_as_locked(&pack))?;
            export(scratch, commit.into()).await
        };
        self.vendored.get(commit.into(), unpack).await
    }

    /// None if this repository lacks the commit, whatever the cache has from others.
    /// `commit` is a hash in lower case, whole or shortened.
    pub async fn find_tree(&self, remote: &Remote, commit: &str) -> Result<Option<Tree>> {
        self.seek_tree(remote, commit, Claim::Firm).await
    }

    pub async fn seek_tree(&self, remote: &Remote, commit: &str, claim: Claim) -> Result<Option<Tree>> {
        self.trees.get((address(remote), commit.into(), claim), self.fetch(remote, commit, claim)).await
    }

    /// What a commit has and its tree lacks. An older lockstep may have cached the tree with no word of that. It is
    /// then fetched again if it has submodules, or if the lock does not vouch for it.
    pub(super) async fn gaps(&self, remote: &Remote, tree: &Tree, is_vouched: bool) -> Result<Vec<Gap>> {
        let matters = !is_vouched || tree.root.join(".gitmodules").exists();
        if gaps::stored(&tree.commit).is_none() && matters && !self.network.offline {
            self.find_tree(remote, &tree.commit).await?;
        }
        Ok(gaps::stored(&tree.commit).unwrap_or_default())
    }

    async fn fetch(&self, remote: &Remote, commit: &str, claim: Claim) -> Result<Option<Tree>> {
        let root = cache::path("git", commit)?;
        if root.is_dir()
            && (self.network.offline || gaps::stored(commit).is_some())
            && cache::path("origins", &origin(remote, commit))?.exists()
            && !self.was_damaged(commit).await?
        {
            return Ok(Some(Tree { commit: commit.into(), root }));
        }
        let Some((scratch, commit)) = self.fetch_commit(remote, commit, claim).await? else { return Ok(None) };
        let _permit = program::processor().await;
        cache::store("origins", &origin(remote, &commit), &[])?;
        export(scratch, commit).await.map(Some)
    }

    /// A repository that holds the commit, and its whole hash.
    pub(super) async fn fetch_commit(
        &self,
        remote: &Remote,
        commit: &str,
        claim: Claim,
    ) -> Result<Option<(Scratch, String)>> {
        let what = format!("{} at {}", remote.shown, short(commit));
        self.network.require_online(&what)?;
        let _task = self.network.events.task(format!("fetching {what}"));
        let (scratch, address) = (Scratch::new(commit).await?, address(remote));
        let repository = scratch.repository.clone();
        let shallow = ["fetch", "--quiet", "--no-tags", "--depth=1", "--", &address, commit];
        let is_whole = matches!(commit.len(), 40 | 64);
        let needs_history = !is_whole
            || match self.run_remote(remote, Some(&repository), &shallow).await? {
                Err(said) if is_out_of_space(&said) => return Err(unreachable(remote, said)),
                Err(said) if claim == Claim::Doubtful && said.contains("not our ref") => return Ok(None),
                ended => ended.is_err(),
            };
        // Not every server hands out a commit by its hash, and none does by a shortened one.
        if needs_history {
            let all = ["fetch", "--quiet", "--", &address, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
            self.run_remote(remote, Some(&repository), &all).await?.map_err(|said| unreachable(remote, said))?;
        }
        let found =
            program::run(git(Some(&repository)).args(["rev-parse", "--verify", &format!("{commit}^{{commit}}")]), &[])
                .await?;
        Ok(found.ok().map(|found| (scratch, String::from_utf8_lossy(&found).trim().into())))
    }
}

pub(super) fn lacks(remote: &Remote, commit: &str) -> Failure {
    Finding::error(format!("{} has no commit {commit}", remote.shown))
        .hint("if its history was rewritten, move the pin by naming its bundle: lockstep lock update BUNDLE")
        .bad_input()
}

/// The name of the empty entry which says that a repository had a commit.
fn origin(remote: &Remote, commit: &str) -> String {
    format!("{commit}-{}", cache::sha256(redact::url(&address(remote)).as_bytes()))
}

async fn settings_for(repository: &Path) -> Result<Settings> {
    let list = async |repository: Option<&Path>| -> Result<String> {
        let listing = program::run(git(repository).args(git_settings::LIST), &[]).await?;
        Ok(String::from_utf8_lossy(&listing.unwrap_or_default()).into())
    };
    let (here, there) = tokio::try_join!(list(None), list(Some(repository)))?;
    Ok(git_settings::lacking(&here, &there))
}

async fn export(Scratch { folder: scratch, repository }: Scratch, commit: String) -> Result<Tree> {
    let (archive, files) = (scratch.path().join("archive"), scratch.path().join("files"));
    let info = repository.join("info");
    std::fs::create_dir_all(&info)
        .and_then(|()| std::fs::write(info.join("attributes"), ATTRIBUTES))
        .map_err(cache::unwritable)?;
    local(git(Some(&repository)).args(["archive", "--format=tar", "--output"]).arg(&archive).arg(&commit)).await?;
    let blob = format!("--blob={commit}:.gitmodules");
    let modules =
        program::run(git(Some(&repository)).args(["config", "--no-includes", "--null", "--list", &blob]), &[]).await?;
    let mut found = Vec::new();
    if let Ok(modules) = modules {
        let entries = local(git(Some(&repository)).args(["ls-tree", "-r", "-z", &commit])).await?;
        found = gaps::submodules(&String::from_utf8_lossy(&modules), &String::from_utf8_lossy(&entries));
    }
    blocking(move || {
        let links =
            std::fs::File::open(archive).and_then(|archive| unpack::unpack(archive, &files)).map_err(|error| {
                if tools::is_out_of_space(&error) {
                    return cache::unwritable(error);
                }
                let finding = Finding::error(format!("cannot unpack commit {}: {error}", short(&commit)));
                finding.hint("check the repository").bad_input()
            })?;
        found.extend(links.into_iter().map(|(path, target)| Gap::Link { path, target }));
        gaps::store(&commit, &found)?;
        let root = cache::path("git", &commit)?;
        seal::publish(&files, &commit, scratch.path()).map(|()| Tree { commit, root })
    })
    .await
}
