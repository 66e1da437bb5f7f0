//! Unpacks someone else's archive so that nothing in it reaches outside its folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use tar::{Archive, EntryType};

const MOST_BYTES: u64 = 4 << 30;

/// Links are made last, so nothing is written through one. Those that lead outside or nowhere are left out,
/// and returned with their targets.
pub fn unpack(archive: impl Read, folder: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    fs::create_dir(folder)?;
    let root = folder.canonicalize()?;
    let mut links: Vec<(PathBuf, PathBuf)> = Vec::new();
    let mut total: u64 = 0;
    for entry in Archive::new(io::BufReader::new(archive)).entries()? {
        let mut entry = entry?;
        let name: PathBuf = entry.path()?.into();
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("the path {} leads outside", name.display())));
        }
        total = total.saturating_add(entry.size());
        if total > MOST_BYTES {
            return Err(io::Error::other(format!("it is larger than {} GiB", MOST_BYTES >> 30)));
        }
        let path = root.join(&name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        match entry.header().entry_type() {
            EntryType::Directory => fs::create_dir_all(path)?,
            EntryType::Regular => drop(io::copy(&mut entry, &mut File::create(path)?)?),
            EntryType::Symlink => links.extend(entry.link_name()?.map(|target| (name, target.into()))),
            _ => {}
        }
    }
    link(&root, links)
}

/// Makes links below `root`, which is canonical, and returns those that lead outside or nowhere.
pub(super) fn link(root: &Path, links: Vec<(PathBuf, PathBuf)>) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let (made, mut left): (Vec<_>, Vec<_>) = links.into_iter().partition(|(path, target)| {
        target.is_relative() && std::os::unix::fs::symlink(target, root.join(path)).is_ok()
    });
    // A link may pass through others, so it can be judged only once all are there.
    let is_sound = |path: &Path| root.join(path).canonicalize().is_ok_and(|target| target.starts_with(root));
    let unsound = Vec::from_iter(made.into_iter().filter(|(path, _)| !is_sound(path)));
    unsound.iter().try_for_each(|(path, _)| fs::remove_file(root.join(path)))?;
    left.extend(unsound);
    Ok(left)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(entries: &[(&str, Option<&str>)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, target) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(0);
            if let Some(target) = target {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name(target).unwrap();
            }
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn nothing_is_written_or_linked_outside() {
        let scratch = tempfile::tempdir().unwrap();
        let entries = [
            ("a", None),
            ("good", Some("a")),
            ("up", Some("..")),
            ("up/b", None),
            ("here", Some(".")),
            ("chain", Some("here/..")),
        ];
        unpack(&archive(&entries)[..], &scratch.path().join("tree")).unwrap();
        assert!(scratch.path().join("tree/good").exists());
        assert!(!scratch.path().join("tree/chain").exists() && !scratch.path().join("b").exists());
        assert!(unpack(&archive(&[("../c", None)])[..], &scratch.path().join("other")).is_err());
        assert!(!scratch.path().join("c").exists());
    }
}
