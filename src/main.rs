#![allow(dead_code)]

mod cli;
mod diagnostic;
mod event;
mod report;
mod tools;

fn main() -> std::process::ExitCode {
    cli::run().code().into()
}
