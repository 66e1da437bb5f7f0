//! The command line. Each command has a file with its flags and a `run` that prints its result.

mod add;
mod catalog;
mod check;
mod completions;
mod config;
mod context;
mod graph;
mod help;
mod history;
mod images;
mod import;
mod init;
mod input;
mod install;
mod list;
mod lock;
mod options;
mod outdated;
mod plan;
mod remove;
mod render;
mod rollback;
mod sandbox;
mod schema;
mod status;
mod test;
#[cfg(test)]
mod tests;
mod tools;
mod uninstall;
mod user;
mod vendor;
mod why;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::json;

use crate::diagnostic::{Exit, Failure, Finding, Result};
use crate::report::{self, progress::Progress};
use context::Context;
use options::{Global, Output};

/// Installs Kubernetes operators in dependency order, on the first try.
#[derive(Parser)]
#[command(name = "lockstep", version, max_term_width = 100, help_template = help::template())]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Install(install::Arguments),
    Plan(plan::Arguments),
    Diff(plan::DiffArguments),
    Status(status::Arguments),
    List(list::Arguments),
    History(history::Arguments),
    Rollback(rollback::Arguments),
    Test(test::Arguments),
    Uninstall(uninstall::Arguments),
    Check(check::Arguments),
    Graph(graph::Arguments),
    Why(why::Arguments),
    Render(render::Arguments),
    Images(images::Arguments),
    Lock(lock::Arguments),
    Outdated(outdated::Arguments),
    Vendor(vendor::Arguments),
    Config(config::Arguments),
    Init(init::Arguments),
    Add(add::Arguments),
    Remove(remove::Arguments),
    Import(import::Arguments),
    Catalog(catalog::Arguments),
    Schema(schema::Arguments),
    Sandbox(sandbox::Arguments),
    Tools(tools::Arguments),
    Completions(completions::Arguments),
}

pub fn run() -> Exit {
    let Arguments { command, global } = parse();
    // kube and reqwest both take the default provider; ring is the only one linked.
    #[allow(deprecated, reason = "the provider that rustls prefers would be a second crypto library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let progress = Progress::new(global.verbosity());
    let context = Context { events: progress.events(), progress, global };
    let result = match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let result = runtime.block_on(dispatch(command, &context));
            // A read of stdin may still be blocked, and must not hold up the exit.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Finding::error(format!("cannot start: {error}")).failed()),
    };
    context.progress.clear();
    result.unwrap_or_else(|failure| show_failure(&failure, &context.global))
}

/// Under the name that kubectl looks for, the usage text says `kubectl lockstep`.
fn parse() -> Arguments {
    let is_plugin =
        std::env::args_os().next().is_some_and(|name| name.as_encoded_bytes().ends_with(b"kubectl-lockstep"));
    let command = Arguments::command().bin_name(if is_plugin { "kubectl lockstep" } else { "lockstep" });
    Arguments::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

async fn dispatch(command: Command, context: &Context) -> Result<Exit> {
    if context.global.output == Output::Markdown && !matches!(command, Command::Plan(_) | Command::Diff(_)) {
        return Err(Finding::error("only plan and diff write Markdown").hint("use -o text or -o json").bad_input());
    }
    match command {
        Command::Install(arguments) => install::run(arguments, context).await,
        Command::Plan(arguments) => plan::plan(arguments, context).await,
        Command::Diff(arguments) => plan::diff(arguments, context).await,
        Command::Status(arguments) => status::run(arguments, context).await,
        Command::List(arguments) => list::run(arguments, context).await,
        Command::History(arguments) => history::run(arguments, context).await,
        Command::Rollback(arguments) => rollback::run(arguments, context).await,
        Command::Test(arguments) => test::run(arguments, context).await,
        Command::Uninstall(arguments) => uninstall::run(arguments, context).await,
        Command::Check(arguments) => check::run(arguments, context).await,
        Command::Graph(arguments) => graph::run(arguments, context).await,
        Command::Why(arguments) => why::run(arguments, context).await,
        Command::Render(arguments) => render::run(arguments, context).await,
        Command::Images(arguments) => images::run(arguments, context).await,
        Command::Lock(arguments) => lock::run(arguments, context).await,
        Command::Outdated(arguments) => outdated::run(arguments, context).await,
        Command::Vendor(arguments) => vendor::run(arguments, context).await,
        Command::Config(arguments) => config::run(arguments, context).await,
        Command::Init(arguments) => init::run(arguments, context),
        Command::Add(arguments) => add::run(arguments, context).await,
        Command::Remove(arguments) => remove::run(arguments, context),
        Command::Import(arguments) => import::run(arguments, context).await,
        Command::Catalog(arguments) => catalog::run(arguments, context),
        Command::Schema(arguments) => schema::run(arguments),
        Command::Sandbox(arguments) => sandbox::run(arguments, context).await,
        Command::Tools(arguments) => tools::run(arguments, context).await,
        Command::Completions(arguments) => completions::run(&arguments, Arguments::command()),
    }
}

fn show_failure(failure: &Failure, Global { output, quiet, .. }: &Global) -> Exit {
    let hides_warnings = *quiet && !failure.findings.iter().all(Finding::is_warning);
    for finding in failure.findings.iter().filter(|finding| !(hides_warnings && finding.is_warning())) {
        report::say(&report::finding::text(finding));
    }
    if failure.exit == Exit::Blocked {
        report::say("Nothing was changed.");
    }
    if *output == Output::Json {
        let result = match failure.exit {
            Exit::Blocked => "blocked",
            Exit::BadInput => "bad-input",
            Exit::OutOfDate => "out-of-date",
            Exit::Passed(_) => "interrupted",
            Exit::Done | Exit::Failed => "failed",
        };
        // The findings are on stderr already, so nothing is lost if stdout cannot take them.
        let _ = report::print_json(&json!({"result": result, "findings": failure.findings}));
    }
    failure.exit
}
