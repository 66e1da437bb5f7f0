//! Writes the pinned sources that a run has read to a folder, each under its hash.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use futures::future::join_all;
use serde::Serialize;

use super::git::{self, Claim};
use super::network::vendored_name;
use super::pack::Scratch;
use super::{Sources, cache};
use crate::diagnostic::{Failure, Finding, Result};
use crate::stack::definition::Remote;

#[derive(Serialize)]
pub struct Vendored {
    /// Within the folder.
    pub file: String,
    /// False if it was there already.
    pub written: bool,
}

/// It removes nothing, so that several stacks can share a folder. What is damaged there is written again.
pub async fn write(sources: &Sources, folder: &Path) -> Result<Vec<Vendored>> {
    let one = async |(hash, remote): (String, Option<Remote>)| {
        let file = vendored_name(&hash, remote.is_some());
        let path = folder.join(&file);
        let is_sound = match remote {
            Some(_) => path.is_file() && Scratch::from_pack(&path, &hash).await?.is_some(),
            None => fs::read(&path).is_ok_and(|bytes| cache::sha256(&bytes) == hash),
        };
        match &remote {
            _ if is_sound => {}
            Some(remote) => {
                let fetched = sources.git.fetch_commit(remote, &hash, Claim::Firm).await?;
                let (scratch, _) = fetched.ok_or_else(|| git::lacks(remote, &hash))?;
                replace(&path, File::open(scratch.pack(&hash).await?))?;
            }
            None => replace(&path, File::open(cache::path("files", &hash)?))?,
        }
        Ok(Vendored { file, written: !is_sound })
    };
    fs::create_dir_all(folder).map_err(|error| unwritable(folder, &error))?;
    let used = sources.network.used().clone();
    Failure::collect(join_all(used.into_iter().map(one)).await)
}

fn replace(path: &Path, content: io::Result<impl Read>) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        io::copy(&mut content?, &mut file)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    let finding = Finding::error(format!("cannot write {}: {error}", path.display()));
    finding.hint("check the folder's permissions and free space").failed()
}
