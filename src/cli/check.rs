//! `lockstep check`

use clap::{ArgAction, Args};

use super::context::Context;
use super::input;
use super::options::{Input, Output};
use crate::diagnostic::{Exit, Result};
use crate::{report, workflow};

/// Run every check that needs no cluster, as if the cluster were empty
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lockstep check\n  lockstep check --stack dev --stack prod\n  \
        lockstep check -f operator.yaml -f site/ --allow unpinned-image",
    mut_arg("stack", |stack| {
        stack.action(ArgAction::Append).help("The stack file, or its folder; may be repeated [default: ./lockstep.yaml]")
    })
)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
}

pub async fn run(arguments: Arguments, context: &Context) -> Result<Exit> {
    let one = |stack: &[_]| input::request(&Input { stack: stack.into(), ..arguments.input.clone() });
    let stacks = &arguments.input.stack;
    let requests = if stacks.is_empty() { vec![one(&[])] } else { stacks.chunks(1).map(one).collect() };
    let checked = workflow::check::run(requests, &context.workflow()).await?;
    match context.global.output {
        Output::Json => report::print_json(&report::check::json(&checked))?,
        _ => report::print_success(&report::check::text(&checked))?,
    }
    Ok(Exit::Done)
}
