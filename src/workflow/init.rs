//! `lockstep init`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{project, schema};
use crate::diagnostic::{Finding, Result};
use crate::manifest::write;
use crate::render::names;
use crate::source::files;
use crate::stack::config::{self, Config, SCHEMA_NAME};
use crate::stack::validate;

/// Writes a stack file with no bundles, and its schema.
pub fn run(stack: Option<PathBuf>, name: Option<String>) -> Result<Config> {
    let path = match stack {
        Some(folder) if !folder.exists() && !files::is_manifest(&folder) => folder.join(config::FILE_NAME),
        given => project::stack_file(given.as_deref()),
    };
    if path.symlink_metadata().is_ok() {
        return Err(Finding::error(format!("{} exists already", path.display()))
            .hint("add to it with `lockstep add`")
            .bad_input());
    }
    let name: String = name.or_else(|| folder_name(&path)).unwrap_or_else(|| "stack".into());
    if !validate::is_name(&name) {
        return Err(Finding::error(format!("`{name}` is no valid stack name")).hint(validate::NAME_HINT).bad_input());
    }
    let text = format!(
        "# yaml-language-server: $schema={SCHEMA_NAME}\n{}\n\
         # The cluster's version. Charts are rendered for it, and `lock update` takes no release that needs a newer one.\n\
         # kubernetes: \"1.34\"\n\n\
         # In any order. `lockstep add` adds one, and `lockstep catalog` lists those that are built in.\n\
         bundles: []\n",
        write::yaml(&json!({"name": name}))
    );
    let config = Config::parse(&path, text.as_bytes(), &files::read)?;
    project::write(&path.with_file_name(SCHEMA_NAME), &schema::run())?;
    project::write(&path, &text)?;
    Ok(config)
}

fn folder_name(file: &Path) -> Option<String> {
    let file = std::path::absolute(file).ok()?;
    Some(names::slug(&file.parent()?.file_name()?.to_string_lossy())).filter(|name| !name.is_empty())
}
