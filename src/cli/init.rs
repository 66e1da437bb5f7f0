//! `lockstep init`

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Finding, Result};
use crate::manifest::write;
use crate::render::names;
use crate::report;
use crate::stack::config::{self, Config};
use crate::stack::{file, validate};
use crate::workflow::project;

const SCHEMA_NAME: &str = "lockstep.schema.json";

/// Start a stack file, with a JSON Schema beside it for editors
#[derive(Args)]
#[command(after_help = "Example:\n  lockstep init --name platform")]
pub struct Arguments {
    /// The stack file, or its folder [default: ./lockstep.yaml]
    #[arg(long, value_name = "PATH")]
    stack: Option<PathBuf>,
    /// The name of the install [default: the folder's name]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let path: PathBuf = match arguments.stack {
        Some(folder) if !folder.exists() && !crate::source::files::is_manifest(&folder) => {
            folder.join(config::FILE_NAME)
        }
        given => project::stack_file(given.as_deref()),
    };
    if path.symlink_metadata().is_ok() {
        return Err(Finding::error(format!("{} exists already", path.display()))
            .hint("add to it with `lockstep add`")
            .bad_input());
    }
    let name: String = arguments.name.or_else(|| folder_name(&path)).unwrap_or_else(|| "stack".into());
    if !validate::is_name(&name) {
        return Err(Finding::error(format!("`{name}` is no valid stack name")).hint(validate::NAME_HINT).bad_input());
    }
    let text: String = format!(
        "# yaml-language-server: $schema={SCHEMA_NAME}\n{}\n\
         # The cluster's version. Charts are rendered for it, and `lock update` takes no release that needs a newer one.\n\
         # kubernetes: \"1.34\"\n\n\
         # In any order. `lockstep add` adds one, and `lockstep catalog` lists those that are built in.\n\
         bundles: []\n",
        write::yaml(&json!({"name": name}))
    );
    let config: Config = Config::parse(&path, text.as_bytes(), &crate::source::files::read)?;
    project::write(&path.with_file_name(SCHEMA_NAME), &format!("{:#}\n", file::schema()))?;
    project::write(&path, &text)?;
    match context.global.output {
        Output::Json => report::print_json(&json!({"stack": path.display().to_string(), "name": name}))?,
        _ => report::print(&format!(
            "Wrote {} and {SCHEMA_NAME}.\nNext: {}\n",
            path.display(),
            config.command("add cert-manager")
        ))?,
    }
    Ok(Exit::Done)
}

fn folder_name(file: &Path) -> Option<String> {
    let file: PathBuf = std::path::absolute(file).ok()?;
    Some(names::slug(&file.parent()?.file_name()?.to_string_lossy())).filter(|name| !name.is_empty())
}
