//! A stack file with all that it extends and uses, read and validated.

use std::path::{Path, PathBuf};

use super::definition::Definition;
use super::image::Mirrors;
use super::layers::{self, Layer, Reader, folder_of};
pub use super::layers::{FILE_NAME, is_path};
use super::{Settings, Waiver};
use crate::diagnostic::{Failure, Result};

pub const SCHEMA_NAME: &str = "lockstep.schema.json";
const LOCK_NAME: &str = "lockstep.lock";

#[derive(Clone)]
pub struct Config {
    pub path: PathBuf,
    pub lockfile: PathBuf,
    pub context: Option<String>,
    pub state_namespace: Option<String>,
    pub settings: Settings,
    pub mirrors: Mirrors,
    /// In the order of the files.
    pub bundles: Vec<Definition>,
}

impl Config {
    pub fn parse(path: &Path, bytes: &[u8], read: Reader<'_>) -> Result<Self> {
        let files = layers::files(path, bytes, read)?;
        let mut config = Self {
            path: path.into(),
            lockfile: PathBuf::new(),
            context: None,
            state_namespace: None,
            settings: Settings { has_file: true, ..Settings::default() },
            mirrors: Mirrors::default(),
            bundles: Failure::collect(layers::bundles(&files, read)?.into_iter().map(Definition::new))?,
        };
        // Of two mirrors for one registry, the first counts.
        for (from, to) in files.iter().rev().flat_map(|layer| &layer.file.mirrors) {
            config.mirrors.insert(from, to);
        }
        files.into_iter().for_each(|layer| config.overlay(layer));
        Ok(config)
    }

    fn overlay(&mut self, Layer { path, file, lines }: Layer) {
        // Environments that share a folder must not share a lock.
        let usual = if file.extends.is_some() { path.with_extension("lock") } else { path.with_file_name(LOCK_NAME) };
        self.lockfile = file.lockfile.map_or(usual, |name| folder_of(&path).join(name));
        self.context = file.context;
        self.state_namespace = file.state_namespace.or(self.state_namespace.take());
        let settings = &mut self.settings;
        settings.name = file.name.or(settings.name.take());
        settings.kubernetes = file.kubernetes.map(|version| version.0.0).or(settings.kubernetes.take());
        settings.keep_revisions = file.keep_revisions.or(settings.keep_revisions);
        settings.assumes.extend(file.assumes.into_iter().map(|api| api.0));
        settings.allow.extend(file.allow.into_iter().enumerate().map(|(position, allow)| Waiver {
            check: allow.check,
            object: allow.object,
            place: Some(lines.place(&format!("/allow/{position}"))),
        }));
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
