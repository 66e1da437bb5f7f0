//! A commit's name says nothing of the files that were unpacked for it, so each cached tree has a seal: their hash.

use std::io::{self, BufRead};
use std::path::Path;

use ring::digest::{Context, SHA256};

use super::cache;
use crate::diagnostic::Result;

/// Whether the cached tree is other than it was unpacked. One with no seal may be, and one that is not there is not.
pub fn is_damaged(commit: &str) -> Result<bool> {
    let (root, seal) = (cache::path("git", commit)?, std::fs::read(cache::path("seals", commit)?).ok());
    Ok(root.exists() && seal.is_none_or(|seal| hash(&root).ok() != Some(seal)))
}

/// Seals a tree that has just been unpacked, and moves it into the cache. A damaged one goes to `scratch`.
pub fn publish(files: &Path, commit: &str, scratch: &Path) -> Result<()> {
    let root = cache::path("git", commit)?;
    cache::store("seals", commit, &hash(files).map_err(cache::unwritable)?)?;
    // Another run may be reading a sound one, or may have taken this one away.
    if is_damaged(commit)?
        && let Err(error) = std::fs::rename(&root, scratch.join("damaged"))
        && error.kind() != io::ErrorKind::NotFound
    {
        return Err(cache::unwritable(error));
    }
    cache::publish(files, &root)
}

/// Of each file's path and content, and each link's target. CI caches need not keep empty folders, modes or times.
fn hash(root: &Path) -> io::Result<Vec<u8>> {
    let (mut all, mut pending) = (Context::new(&SHA256), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let kind = path.symlink_metadata()?.file_type();
        if kind.is_dir() {
            let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            entries.sort();
            pending.extend(entries);
            continue;
        }
        all.update(path.strip_prefix(root).unwrap_or(&path).as_os_str().as_encoded_bytes());
        all.update(&[0, kind.is_symlink().into()]);
        if kind.is_symlink() {
            all.update(path.read_link()?.as_os_str().as_encoded_bytes());
        } else {
            let mut file = io::BufReader::new(std::fs::File::open(&path)?);
            while let chunk @ [_, ..] = file.fill_buf()? {
                all.update(chunk);
                let length = chunk.len();
                file.consume(length);
            }
        }
        all.update(&[0]);
    }
    Ok(hex::encode(all.finish()).into())
}
