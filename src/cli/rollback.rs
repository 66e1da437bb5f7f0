//! `lockstep rollback`

use clap::Args;

use super::context::Context;
use super::input;
use super::options::{Connection, Input, Output, OwnershipFlags};
use super::user::Terminal;
use crate::diagnostic::{Exit, Finding, Result};
use crate::plan::Purpose;
use crate::report::closing;
use crate::workflow::{self, rollback::RollbackRequest};

/// Go back to an earlier revision, from the stack's name alone; data and newer CRDs stay
#[derive(Args)]
#[command(mut_arg("files", |flag| flag.hide(true)), mut_arg("only", |flag| flag.help("Take back this bundle and no other; may be repeated")))]
#[command(after_help = "Examples:\n  lockstep rollback --name demo\n  lockstep rollback 4 --only database")]
pub struct Arguments {
    /// A number from `lockstep history` [default: the last good revision before the present one]
    #[arg(value_parser = number)]
    revision: Option<u32>,
    /// Delete and replace without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    ownership: OwnershipFlags,
    #[command(flatten)]
    connection: Connection,
}

fn number(text: &str) -> std::result::Result<u32, &'static str> {
    text.parse().or(Err("a revision is a number; the stack's name goes after --name"))
}

pub fn request(
    revision: Option<u32>,
    input: &Input,
    ownership: &OwnershipFlags,
    purpose: Purpose,
) -> Result<RollbackRequest> {
    if !input.files.is_empty() {
        let finding = Finding::error("a rollback takes no -f: the cluster holds what each revision applied");
        return Err(finding.hint("give --name alone").bad_input());
    }
    Ok(RollbackRequest { revision, options: input::plan_options(input, ownership, purpose) })
}

pub async fn run(
    Arguments { revision, yes, input, ownership, connection }: Arguments,
    context: &Context,
) -> Result<Exit> {
    let request = request(revision, &input, &ownership, Purpose::Install)?;
    let (connection, user) =
        (input::connection(&connection, context), Terminal { has_agreed: yes, is_quiet: context.global.quiet });
    let summary =
        workflow::rollback::run(&input::request(&input), &request, &connection, &user, &context.workflow()).await?;
    closing::show(&summary, closing::Verb::Rollback, context.global.output == Output::Json)?;
    Ok(summary.exit())
}
