//! Manifests on disk.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use rayon::prelude::*;

use crate::diagnostic::{Check, Failure, Finding, Place, Result};
use crate::manifest::{self, MOST_BYTES, MOST_OBJECTS, Manifests};
use crate::stack::config;
use crate::tools;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// What `lockstep init` writes, which may well lie among manifests.
const OWN_FILES: [&str; 2] = [config::FILE_NAME, config::SCHEMA_NAME];

/// A file's content, and how messages name it.
#[derive(Clone)]
pub struct Text {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub fn unreadable(name: impl std::fmt::Display, error: &io::Error) -> Failure {
    let hint = match error.kind() {
        io::ErrorKind::NotFound => "check the path",
        io::ErrorKind::PermissionDenied => "check its permissions",
        _ => "check that it is a file that you can open",
    };
    Finding::error(format!("cannot read {name}: {error}")).hint(hint).bad_input()
}

/// Stops one byte past the limit, which is enough for the reader to refuse it.
pub fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    File::open(path).and_then(read_bounded).map_err(|error| unreadable(path.display(), &error))
}

/// Whether a file only says where Git LFS keeps its content.
pub fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.len() < 1024 && bytes.starts_with(b"version https://git-lfs.github.com/spec/")
}

pub fn lfs_pointer(name: impl std::fmt::Display) -> Failure {
    Finding::error(format!("{name} is a Git LFS pointer, not the file that it stands for"))
        .hint("in a checkout, run `git lfs pull`; in place of a repository, name a checkout or a published release")
        .bad_input()
}

/// Copies a folder's files, following links, into a folder that a renderer will read and nobody else.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fn descend(from: &Path, to: &Path, above: &mut Vec<PathBuf>) -> io::Result<()> {
        let real = from.canonicalize()?;
        if above.contains(&real) {
            return Ok(());
        }
        above.push(real);
        std::fs::create_dir_all(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            let (from, to) = (from.join(&name), to.join(&name));
            if from.is_dir() && name != ".git" {
                descend(&from, &to, above)?;
            } else if from.is_file() && !to.exists() {
                io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
            }
        }
        above.pop();
        Ok(())
    }
    // In CI the cache and the temporary folder may lie within the project.
    let own = [tools::cache_dir()?, std::env::temp_dir()].into_iter().filter_map(|folder| folder.canonicalize().ok());
    let real = from.canonicalize().ok();
    let mut skipped = Vec::from_iter(own.filter(|folder| Some(folder) != real.as_ref()));
    descend(from, to, &mut skipped).map_err(|error| cannot_copy(from.display(), &error))
}

pub fn cannot_copy(name: impl std::fmt::Display, error: &io::Error) -> Failure {
    let finding = Finding::error(format!("cannot make a working copy of {name}: {error}"));
    finding.hint("check its permissions, and the free space in TMPDIR").failed()
}

/// The file itself, or the YAML and JSON files below a folder in sorted order. Hidden entries are left out.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if path.is_dir() {
        descend(path, &mut BTreeSet::new(), &mut found)?;
    } else {
        found.push(path.into());
    }
    Ok(found)
}

pub fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

pub fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

pub fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The folder or file from which a path or a glob is searched.
pub fn start_of(pattern: &str) -> &str {
    let wild = pattern.find(['*', '?', '[']);
    wild.map_or(pattern, |wild| &pattern[..pattern[..wild].rfind('/').map_or(0, |slash| slash + 1)])
}

/// As [`list`], for a path or a glob below `folder`. `shown` is how messages name it.
pub fn expand(folder: &Path, pattern: &str, shown: &str) -> Result<Vec<PathBuf>> {
    let path = folder.join(pattern);
    let refuse = |cause: &str, hint: &str| Finding::error(format!("{shown} {cause}")).hint(hint).bad_input();
    if kustomization_in(&path).is_some() {
        return Err(refuse("holds a kustomization", "build it with `kustomize` in place of `manifests`"));
    }
    if is_chart(&path) {
        return Err(refuse("holds a chart", "render it with `helm: {chart: ...}` in place of `manifests`"));
    }
    let found = match pattern.find(['*', '?', '[']) {
        _ if path.exists() => list(&path)?,
        None => {
            return Err(refuse("does not exist", "check the path; if it differs by version, say so under `versions`"));
        }
        Some(_) => {
            let (start, rest) = pattern.split_at(start_of(pattern).len());
            let glob = Pattern::new(rest)
                .map_err(|error| refuse(&format!("is no glob: {}", error.msg), "write it like crds/*.yaml"))?;
            let start: PathBuf =
                Some(folder.join(start)).filter(|start| !start.as_os_str().is_empty()).unwrap_or_else(|| ".".into());
            let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
            let matches =
                |file: &PathBuf| file.strip_prefix(&start).is_ok_and(|inside| glob.matches_path_with(inside, options));
            list(&start)?.into_iter().filter(matches).collect()
        }
    };
    if found.is_empty() { Err(refuse("has no YAML or JSON file", "check the path")) } else { Ok(found) }
}

fn descend(folder: &Path, seen: &mut BTreeSet<PathBuf>, found: &mut Vec<PathBuf>) -> Result<()> {
    let failed = |error: io::Error| unreadable(folder.display(), &error);
    // A link may lead back to a folder above it.
    if !seen.insert(folder.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries = folder.read_dir().map_err(failed)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths: Vec<PathBuf> = entries.collect::<io::Result<_>>().map_err(failed)?;
    paths.sort();
    for path in paths {
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            continue;
        }
        if path.is_dir() {
            descend(&path, seen, found)?;
        } else if is_manifest(&path) && !OWN_FILES.iter().any(|own| path.ends_with(own)) {
            found.push(path);
        }
    }
    Ok(())
}

/// Reads the files, each under the name that `name` gives it.
pub fn texts(paths: &[PathBuf], name: impl Fn(&Path) -> String) -> Result<Vec<Text>> {
    let mut total: usize = 0;
    let mut texts = Vec::new();
    for path in paths {
        let name = name(path);
        let bytes = File::open(path).and_then(read_bounded).map_err(|error| unreadable(&name, &error))?;
        if is_lfs_pointer(&bytes) {
            return Err(lfs_pointer(name));
        }
        total += bytes.len();
        if total > MOST_BYTES {
            let finding = Finding::error(format!("the input is larger than {} MiB", MOST_BYTES >> 20));
            return Err(finding.note(format!("the limit was reached at {name}")).hint("split the input").bad_input());
        }
        texts.push(Text { name, bytes });
    }
    Ok(texts)
}

impl Text {
    /// A command that fails leaves the file of its output empty. One with a comment in it is empty on purpose.
    pub fn emptiness(&self) -> Option<Finding> {
        let is_empty = !self.bytes.iter().any(|byte| byte.is_ascii_alphanumeric() || b"#{[".contains(byte));
        let hint = "run again whatever writes it; if it is meant to be empty, put a comment in it";
        let finding = || Finding::warning(Check::EmptyFile, format!("{} is empty", self.name));
        is_empty.then(|| finding().at(Place::file(&*self.name)).hint(hint))
    }
}

/// As [`Text::emptiness`], for a file that a renderer reads. A pipe can be read only once.
pub fn emptiness(path: &Path) -> Option<Finding> {
    let bytes = Some(path).filter(|path| path.is_file()).and_then(|path| read(path).ok())?;
    Text { name: path.display().to_string(), bytes }.emptiness()
}

/// The objects of all the texts, in order.
pub fn parse(texts: Vec<Text>) -> Result<Manifests> {
    let parsed: Vec<Result<Manifests>> =
        texts.into_par_iter().map(|text| manifest::read(&text.name, &text.bytes)).collect();
    let mut all = Manifests::default();
    for manifests in Failure::collect(parsed)? {
        all.objects.extend(manifests.objects);
        all.warnings.extend(manifests.warnings);
    }
    limit_objects(all.objects.len()).map(|()| all)
}

pub fn limit_objects(objects: usize) -> Result<()> {
    if objects <= MOST_OBJECTS {
        return Ok(());
    }
    Err(Finding::error(format!("the input holds more than {MOST_OBJECTS} objects")).hint("split the input").bad_input())
}
