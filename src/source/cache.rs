//! The cache of sources. An entry is named by its content and appears by one rename, so runs need no lock,
//! and a kill leaves nothing but scratch.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest;
use ring::rand::{SecureRandom, SystemRandom};
use tempfile::TempDir;

use crate::diagnostic::{Failure, Finding, Result};
use crate::tools;

/// Scratch this old belongs to no running process.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

pub(super) fn unwritable(error: io::Error) -> Failure {
    let finding = Finding::error(format!("cannot write to the cache: {error}"));
    finding.hint(tools::retry::NO_SPACE).failed()
}

/// Where an entry is, or would be.
pub(super) fn path(section: &str, name: &str) -> Result<PathBuf> {
    static PURGE: Once = Once::new();
    let sources = tools::cache_dir()?.join("sources");
    // lockstep 0.1.0 keeps renderings there in clear.
    PURGE.call_once(|| drop(std::fs::remove_dir_all(sources.join("rendered"))));
    Ok(sources.join(section).join(name))
}

/// A folder on the cache's file system that is removed when it is dropped.
pub(super) fn scratch() -> Result<TempDir> {
    static SWEEP: Once = Once::new();
    let folder = path("scratch", "")?;
    std::fs::create_dir_all(&folder).map_err(unwritable)?;
    SWEEP.call_once(|| {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED))
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    });
    TempDir::new_in(folder).map_err(unwritable)
}

/// Moves a finished file or folder into place. Another run may have been first, with the same content.
pub(super) fn publish(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(unwritable)?;
    std::fs::rename(from, to).or_else(|error| if to.is_dir() { Ok(()) } else { Err(unwritable(error)) })
}

pub(super) fn store(section: &str, name: &str, bytes: &[u8]) -> Result<()> {
    let folder = scratch()?;
    // An ordinary file, whose mode the umask decides: a cache may be filled by one user and read by another.
    let file = folder.path().join("entry");
    std::fs::write(&file, bytes).map_err(unwritable)?;
    publish(&file, &path(section, name)?)
}

/// Keeps a download, and gives its sha256.
pub(super) fn store_file(bytes: &[u8]) -> Result<String> {
    let name = sha256(bytes);
    store("files", &name, bytes).map(|()| name)
}

/// A download, unless it is missing or damaged.
pub(super) fn file(name: &str) -> Result<Option<Vec<u8>>> {
    Ok(std::fs::read(path("files", name)?).ok().filter(|bytes| sha256(bytes) == name))
}

/// A rendering may hold any secret of its values, and CI systems upload the cache. So it is encrypted with a key
/// that only its inputs give. This is the entry's name, and that key.
fn name_and_key(inputs: &str) -> Option<(String, LessSafeKey)> {
    let hash = digest::digest(&digest::SHA512, inputs.as_bytes());
    let (name, key) = hash.as_ref().split_at(CHACHA20_POLY1305.key_len());
    Some((hex::encode(name), LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).ok()?)))
}

/// A renderer's earlier output. The caller checks it against the lock.
pub fn rendering(inputs: &str) -> Option<Vec<u8>> {
    let (name, key) = name_and_key(inputs)?;
    let mut entry = std::fs::read(path("renderings", &name).ok()?).ok()?;
    let (nonce, sealed) = entry.split_first_chunk_mut()?;
    Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?.into())
}

/// `inputs` must hold the values themselves: their hash is in the lock, for anyone to read.
/// It only saves time, so a cache that cannot be written is no error.
pub fn store_rendering(inputs: &str, output: &[u8]) -> Option<()> {
    let (name, key) = name_and_key(inputs)?;
    let (mut nonce, mut sealed) = ([0; NONCE_LEN], output.to_vec());
    SystemRandom::new().fill(&mut nonce).ok()?;
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed).ok()?;
    store("renderings", &name, &[&nonce[..], &sealed].concat()).ok()
}
