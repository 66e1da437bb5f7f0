//! Who makes a revision, when, and from which commit.

use std::path::Path;

use crate::cluster::Cluster;
use crate::inventory::Origin;
use crate::tools::program;

/// `folder` is that of the stack file. What cannot be found out is left empty, and stops nothing.
pub async fn now(cluster: &Cluster, folder: Option<&Path>) -> Origin {
    let git = async |words: &[&str]| git(folder?, words).await;
    let (user, commit, changes) = tokio::join!(
        cluster.user_name(),
        git(&["rev-parse", "--verify", "HEAD"]),
        git(&["status", "--porcelain", "--", "."]),
    );
    Origin {
        time: format!("{:.0}", jiff::Timestamp::now()),
        user: user.ok().or_else(|| std::env::var("USER").ok()).unwrap_or_default(),
        modified: commit.is_some() && changes.is_some_and(|changes| !changes.is_empty()),
        commit: commit.map(|commit| commit.trim().into()),
    }
}

/// What git prints in a folder. None if it fails.
pub async fn git(folder: &Path, words: &[&str]) -> Option<String> {
    let mut command = program::command("git");
    command.arg("--no-optional-locks").arg("-C").arg(Path::new(".").join(folder)).args(words);
    String::from_utf8(program::run(&mut command, &[]).await.ok()?.ok()?).ok()
}
