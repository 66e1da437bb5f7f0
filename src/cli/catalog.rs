//! `lockstep catalog`

use clap::Args;
use serde_json::{Value, json};

use super::Context;
use super::options::Output;
use crate::diagnostic::{Exit, Failure, Result};
use crate::report;
use crate::stack::file::Entry;
use crate::stack::{catalog, config};

/// List the built-in bundles, or print one's definition
#[derive(Args)]
#[command(after_help = "Examples:\n  lockstep catalog\n  lockstep catalog cert-manager")]
pub struct Arguments {
    /// The bundle to print
    name: Option<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let definition = |name: &str| catalog::text(name).ok_or_else(|| config::unknown_bundle(name).bad_input());
    let definition: Option<&str> = arguments.name.as_deref().map(definition).transpose()?;
    let names: Vec<&str> =
        catalog::names().filter(|name| arguments.name.as_ref().is_none_or(|wanted| wanted == name)).collect();
    let entries: Vec<Entry> = Failure::collect(names.iter().filter_map(|name| catalog::entry(name)))?;
    if context.global.output == Output::Json {
        report::print_json(&json!({"bundles": entries.iter().map(describe).collect::<Vec<Value>>()}))?;
    } else if let Some(definition) = definition {
        report::print(definition)?;
    } else {
        let width: usize = names.iter().map(|name| name.len()).max().unwrap_or(0);
        let line =
            |(name, entry): (&&str, &Entry)| format!("{name:width$}  {}\n", entry.description.as_deref().unwrap_or(""));
        report::print(&names.iter().zip(&entries).map(line).collect::<String>())?;
    }
    Ok(Exit::Done)
}

fn describe(entry: &Entry) -> Value {
    let provides: Vec<String> = entry.provides.iter().flatten().map(|api| api.0.path()).collect();
    let version: Option<String> = entry.version.as_ref().map(|range| range.0.to_string());
    json!({"name": entry.name, "description": entry.description, "git": entry.git, "version": version, "provides": provides})
}
