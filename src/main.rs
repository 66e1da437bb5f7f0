#![allow(dead_code, unused_imports)]

mod cli;
mod diagnostic;
mod event;
mod manifest;
mod report;
mod stack;
mod tools;

fn main() -> std::process::ExitCode {
    cli::run().code().into()
}
