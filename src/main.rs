mod check;
mod cli;
mod cluster;
mod diagnostic;
mod diff;
mod event;
mod graph;
mod install;
mod lock;
mod lockfile;
mod manifest;
mod plan;
mod readiness;
mod report;
mod sandbox;
mod source;
mod stack;
mod tools;

fn main() -> std::process::ExitCode {
    cli::run().code().into()
}
