//! A stack file and the bundle files that it uses, read and validated.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::definition::Definition;
use super::file::{Allow, Entry, StackFile};
use super::image::Mirrors;
use super::validate::{self, KEYS_HINT, ON_CONFLICT, Validator};
use super::{Settings, Waiver, catalog};
use crate::diagnostic::{Failure, Finding, Place, Result};
use crate::manifest::typed::{Document, Lines};

pub const FILE_NAME: &str = "lockstep.yaml";
pub const SCHEMA_NAME: &str = "lockstep.schema.json";
const LOCK_NAME: &str = "lockstep.lock";
const MOST_USES: usize = 8;

/// Gives the bytes of a bundle file.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Result<Vec<u8>>;

pub struct Config {
    pub path: PathBuf,
    pub lockfile: PathBuf,
    pub context: Option<String>,
    pub state_namespace: Option<String>,
    pub settings: Settings,
    pub mirrors: Mirrors,
    /// In the order of the file.
    pub bundles: Vec<Definition>,
}

impl Config {
    pub fn parse(path: &Path, bytes: &[u8], read: Reader<'_>) -> Result<Self> {
        let document = Document::new(&path.display().to_string(), bytes, ON_CONFLICT)?;
        if document.tree.get("apiVersion").is_some() {
            let finding = Finding::error(format!("{} is a manifest, not a stack file", path.display()));
            return Err(finding.hint("name manifests with -f").bad_input());
        }
        let (mut file, lines): (StackFile, Lines) = (document.typed(KEYS_HINT)?, document.lines());
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut validator = Validator { lines: &lines, errors: Vec::new() };
        validator.name(file.name.as_deref(), "/name", "stack name");
        validator.name(file.state_namespace.as_deref(), "/stateNamespace", "namespace");
        for (position, entry) in file.bundles.iter_mut().enumerate() {
            entry.folder = folder.into();
            validator.entry(entry, &document.tree["bundles"][position], &format!("/bundles/{position}"), false);
        }
        let waiver = |(position, Allow { check, object, .. }): (usize, Allow)| Waiver {
            check,
            object,
            place: Some(lines.place(&format!("/allow/{position}"))),
        };
        let allow: Vec<Waiver> = file.allow.into_iter().enumerate().map(waiver).collect();
        let mut mirrors = Mirrors::default();
        for (from, to) in &file.mirrors {
            let hint =
                "write a registry or the start of a name, with no https://, such as quay.io: registry.example.com/quay";
            validator.demand(mirrors.insert(from, to), "/mirrors", format!("`{from}: {to}` is no mirror"), hint);
        }
        validator.finish()?;
        let define = |entry: Entry| Definition::new(layers(entry, read, 0)?);
        let bundles = Failure::collect(file.bundles.into_iter().map(define))?;
        let mut names = BTreeSet::new();
        if let Some(second) = bundles.iter().find(|bundle| !names.insert(&bundle.name)) {
            let finding = Finding::error(format!("two bundles are named {}", second.name));
            return Err(finding.at(second.place.clone()).hint("give one of them another `name`").bad_input());
        }
        let settings = Settings {
            name: file.name,
            has_file: true,
            kubernetes: file.kubernetes.map(|version| version.0.0),
            assumes: file.assumes.into_iter().map(|api| api.0).collect(),
            allow,
            keep_revisions: file.keep_revisions,
            ..Settings::default()
        };
        let lockfile = folder.join(file.lockfile.as_deref().unwrap_or(LOCK_NAME));
        Ok(Self {
            path: path.into(),
            lockfile,
            context: file.context,
            state_namespace: file.state_namespace,
            settings,
            mirrors,
            bundles,
        })
    }

    pub fn bundle(&self, name: &str) -> Option<&Definition> {
        self.bundles.iter().find(|bundle| bundle.name == name)
    }

    /// A command for a hint, with the flag that this stack needs.
    pub fn command(&self, words: &str) -> String {
        match self.path.display().to_string() {
            path if path == FILE_NAME => format!("lockstep {words}"),
            path if path.contains(char::is_whitespace) => format!("lockstep {words} --stack '{path}'"),
            path => format!("lockstep {words} --stack {path}"),
        }
    }
}

/// Whether `use` names a file, not a built-in bundle.
pub fn is_path(base: &str) -> bool {
    base.contains('/') || base.ends_with(".yaml") || base.ends_with(".yml")
}

/// What the entry uses, and then the entry.
fn layers(top: Entry, read: Reader<'_>, depth: usize) -> Result<Vec<Entry>> {
    let Some(base) = &top.base else { return Ok(vec![top]) };
    let place = top.place.clone().unwrap_or_else(|| Place::file(FILE_NAME));
    if depth >= MOST_USES {
        let finding = Finding::error(format!("`use: {base}` is nested more than {MOST_USES} deep"));
        return Err(finding.at(place).hint("check that no bundle file uses itself").bad_input());
    }
    let below = if is_path(base) {
        let path = top.folder.join(base);
        let bytes = read(&path).map_err(|failure| super::placed(failure, &place))?;
        let mut below =
            validate::bundle_file(&path.display().to_string(), &bytes, path.parent().unwrap_or(Path::new("")))?;
        if below.name.is_none() && below.base.is_none() {
            below.name = path.file_stem().map(|stem| stem.to_string_lossy().into());
        }
        below
    } else {
        catalog::base(base).ok_or_else(|| catalog::unknown(base).at(place).bad_input())??
    };
    let mut all = layers(below, read, depth + 1)?;
    all.push(top);
    Ok(all)
}
