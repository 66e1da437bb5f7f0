//! The folder that a bundle's paths start from.

use std::path::{Path, PathBuf};

use crate::stack::validate::normal;

#[derive(Clone)]
pub struct Root {
    pub path: PathBuf,
    /// How messages name a fetched one, whose `path` is canonical. None beside the stack.
    pub shown: Option<String>,
}

impl Root {
    pub fn show(&self, file: &Path) -> String {
        match (&self.shown, file.strip_prefix(&self.path)) {
            (Some(shown), Ok(inside)) => format!("{shown}:{}", inside.display()),
            _ => file.display().to_string(),
        }
    }

    /// Whether it is fetched, and a path leads out of it.
    pub fn excludes(&self, path: &Path) -> bool {
        self.shown.is_some() && !path.canonicalize().unwrap_or_else(|_| normal(path)).starts_with(&self.path)
    }
}
