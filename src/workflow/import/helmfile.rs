//! `lockstep import helmfile`: runs the user's own helmfile.

use std::path::Path;

use regex::Regex;

use crate::diagnostic::{Finding, Result};
use crate::interop::import::Found;
use crate::interop::import::helmfile::{self, Surroundings};
use crate::manifest::text;
use crate::source::{charts, files};
use crate::tools::{self, Tool, program};
use crate::workflow::context::Context;

pub async fn read(file: Option<&Path>, environment: Option<&str>, context: &Context) -> Result<Found> {
    let missing =
        || Finding::error("helmfile is not on PATH").hint("put it there; `lockstep tools helmfile` fetches one");
    let program = tools::on_path(Tool::Helmfile.name()).ok_or_else(|| missing().bad_input())?;
    let helm = tools::find(Tool::Helm, context.offline, &context.events).await?;
    let _task = context.events.task("running helmfile");
    let build = async |flags: &[&str]| {
        let mut command = program::command(&program);
        command.args(file.map(|file| format!("--file={}", file.display())));
        command.args(environment.map(|name| format!("--environment={name}")));
        command.args(tools::on_path("helm").is_none().then(|| format!("--helm-binary={}", helm.display())));
        let output = program::run(command.args(["--no-color", "build"]).args(flags), &[]).await?;
        output.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).map_err(|said| failure(&said).bad_input())
    };
    let mut states = helmfile::states(&build(&[]).await?, &build(&["--embed-values"]).await?)?;
    let here = std::env::current_dir().unwrap_or_default();
    states.iter_mut().for_each(|state| state.file = state.file.strip_prefix(&here).unwrap_or(&state.file).into());
    let read = |path: &Path| Some(text::decode(&"".into(), &files::read(path).ok()?).ok()?.into());
    let repositories = charts::repositories();
    Ok(helmfile::read(&states, &Surroundings { read: &read, exists: &Path::exists, repositories: &repositories }))
}

/// helmfile quotes the lines around a fault, with their secrets filled in. So only the causes that hold none are shown.
fn failure(said: &str) -> Finding {
    const CAUSES: &str = r#"required env var `\w+` is not set|environment "[\w.-]+" is not defined|no releases found.*|no state file found.*|specified state file .* is not found|unknown command "secrets"|(?:values|environment values|secrets) file matching "[^"]*" does not exist"#;
    let cause = Regex::new(CAUSES).ok().and_then(|causes| causes.find(said)).map(|cause| cause.as_str());
    let finding = Finding::error("helmfile cannot resolve this helmfile")
        .hint("`helmfile build --embed-values` shows all that it says");
    cause.into_iter().fold(finding, Finding::note)
}
