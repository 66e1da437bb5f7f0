//! Edits the list of bundles in a stack file, and keeps the rest of its text.

use std::path::{Component, Path, PathBuf};

use super::project;
use crate::diagnostic::{Failure, Finding, Result};
use crate::manifest::{self, text};
use crate::redact;
use crate::source::files;
use crate::stack::append::{self, Keys};
use crate::stack::config::Config;
use crate::stack::{Need, catalog, layers};

#[derive(Clone)]
pub struct StackEditor {
    pub config: Config,
    text: String,
    /// The bundle of each of this file's own entries.
    entries: Vec<Option<String>>,
}

impl StackEditor {
    pub fn open(stack: Option<&Path>) -> Result<Self> {
        let path = project::stack_file(stack);
        let bytes = project::read_stack(&path)?;
        Self::of(&path, text::decode(&path.display().to_string().into(), &bytes).map_err(Finding::bad_input)?.into())
    }

    fn of(path: &Path, text: String) -> Result<Self> {
        let config = Config::parse(path, text.as_bytes(), &files::read)?;
        Ok(Self { config, entries: layers::entry_names(path, text.as_bytes(), &files::read)?, text })
    }

    /// Adds the entry, and gives its bundle's name.
    pub fn add(&mut self, keys: &Keys) -> Result<String> {
        let before = self.config.clone();
        self.append(keys)?;
        let added = self.config.bundles.iter().find(|bundle| before.bundle(&bundle.name).is_none());
        let inherited = || {
            let finding = Finding::error(format!("{} inherits a bundle of that name", before.path.display()));
            finding.hint("give the new one another name; to change the inherited one, add an entry by hand").bad_input()
        };
        added.map(|bundle| bundle.name.clone()).ok_or_else(inherited)
    }

    pub fn append(&mut self, keys: &Keys) -> Result<()> {
        let path = self.config.path.clone();
        let by_hand = || {
            let finding = Finding::error(format!(
                "cannot add to `bundles` in {} and keep the rest as it is written",
                path.display()
            ));
            finding.note(redact::text(&append::item(keys))).hint("add these lines by hand").bad_input()
        };
        let text = append::append(&self.text, keys)
            .filter(|text| manifest::read_values("", text.as_bytes()).is_ok())
            .ok_or_else(by_hand)?;
        // The lines that a finding would point to are in no file yet.
        let unplaced = |failure: Failure| {
            Failure::new(
                failure.exit,
                failure.findings.into_iter().map(|finding| Finding { place: None, ..finding }).collect(),
            )
        };
        *self = Self::of(&path, text).map_err(unplaced)?;
        Ok(())
    }

    /// Where this file's own entry for the bundle is, even if that is disabled.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.as_deref() == Some(name))
    }

    /// Takes out this file's entry for the bundle, if it has one.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        let (path, Some(position)) = (self.config.path.clone(), self.position(name)) else { return Ok(()) };
        let text = append::remove(&self.text, position).ok_or_else(|| {
            let message = format!("cannot take {name} out of {} and keep the rest as it is written", path.display());
            Finding::error(message).hint("delete its entry under `bundles` by hand").bad_input()
        })?;
        *self = Self::of(&path, text)?;
        Ok(())
    }

    /// The built-in bundles that the newest version of this one requires, and that the stack lacks.
    pub fn lacks(&self, bundle: &str) -> Vec<&'static str> {
        let named = self.config.bundles.iter().filter(|definition| definition.name == bundle);
        let provider = |need: Need| match need {
            Need::Bundle { name, .. } => catalog::names().find(|known| *known == name),
            Need::Api(api) if !self.config.settings.assumes.contains(&api) => catalog::provider_of(&api),
            _ => None,
        };
        let mut lacking: Vec<&str> = named
            .flat_map(|definition| definition.bundle(None).requires)
            .filter_map(|requirement| provider(requirement.need))
            .collect();
        lacking.retain(|name| self.config.bundles.iter().all(|definition| definition.name != *name));
        lacking.sort();
        lacking.dedup();
        lacking
    }

    pub fn save(&self) -> Result<()> {
        project::write(&self.config.path, &self.text)
    }

    /// A path as the stack file must spell it.
    pub fn beside(&self, path: &Path) -> Result<String> {
        let real = |path: &Path| path.canonicalize().map_err(|error| files::unreadable(path.display(), &error));
        let folder =
            self.config.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (from, to) = (real(folder)?, real(path)?);
        let shared = from.components().zip(to.components()).take_while(|(one, other)| one == other).count();
        let relative: PathBuf =
            from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect();
        Ok(if from == to { ".".into() } else { relative.display().to_string() })
    }
}
