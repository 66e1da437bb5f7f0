mod api;
mod apply;
mod check;
mod cli;
mod cluster;
mod diagnostic;
mod diff;
mod event;
mod graph;
mod interop;
mod inventory;
mod lockfile;
mod loss;
mod manifest;
mod observe;
mod plan;
mod readiness;
mod redact;
mod render;
mod report;
mod resolve;
mod sandbox;
mod snapshot;
mod source;
mod ssa;
mod stack;
mod tools;
mod workflow;

fn main() -> std::process::ExitCode {
    cli::run().code().into()
}
