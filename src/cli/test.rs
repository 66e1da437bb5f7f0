//! `lockstep test`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Connection, Input, Output};
use super::user::Terminal;
use crate::diagnostic::{Exit, Finding, Result};
use crate::report::closing;
use crate::workflow;

/// Run the Helm test hooks of an installed stack; exit 1 if one fails
#[derive(Args)]
#[command(mut_arg("files", |flag| flag.hide(true)), mut_arg("namespace", |flag| flag.help("The namespace that all of the stack is in")))]
#[command(after_help = "Examples:\n  lockstep test\n  lockstep test database --name demo")]
pub struct Arguments {
    /// The bundles to test [default: all]
    #[arg(value_name = "BUNDLE")]
    bundles: Vec<String>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Arguments { bundles, mut input, connection }: Arguments, context: &Context) -> Result<Exit> {
    if !input.files.is_empty() {
        let finding = Finding::error("test takes no -f: it runs the tests of what is installed");
        return Err(finding.hint("give --name alone").bad_input());
    }
    input.only.extend(bundles);
    let (connection, user) =
        (input::connection(&connection, context), Terminal { has_agreed: false, is_quiet: context.global.quiet });
    let summary = workflow::test::run(input::request(&input), &connection, &user, &context.workflow()).await?;
    closing::show(&summary, closing::Verb::Test, context.global.output == Output::Json)?;
    Ok(summary.exit())
}
