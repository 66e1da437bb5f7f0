//! The help and the manual, held against the commands, flags, stack keys and checks that exist.

mod manual;
mod page;

use clap::{Command, CommandFactory};

fn root() -> Command {
    let mut root = super::Arguments::command();
    root.build();
    root
}

/// Every command with its full name, such as `lockstep lock update`.
fn commands() -> Vec<(String, Command)> {
    fn below(name: &str, command: &Command) -> Vec<(String, Command)> {
        let children = command.get_subcommands().filter(|child| child.get_name() != "help" && !child.is_hide_set());
        let named = children.map(|child| (format!("{name} {}", child.get_name()), child));
        named.flat_map(|(name, child)| below(&name, child).into_iter().chain([(name, child.clone())])).collect()
    }
    below("lockstep", &root())
}

#[test]
fn the_help_of_every_command_has_an_example_that_parses() {
    assert!(commands().len() > 5);
    for (name, mut command) in commands() {
        let help = command.render_long_help().to_string();
        assert!(help.split_once("\nExample").is_some_and(|(_, rest)| rest.contains(&name)), "{name} has no example");
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        for words in examples.lines().flat_map(page::invocations) {
            let parsed = root().try_get_matches_from(["lockstep"].into_iter().chain(words));
            parsed.unwrap_or_else(|error| panic!("an example of {name}: {error}"));
        }
    }
}

#[test]
fn every_flag_has_help() {
    for (name, command) in commands() {
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{name} {argument}");
        }
    }
}

#[test]
fn the_first_help_has_every_command_once_and_fits_a_screen() {
    let mut listed = Vec::from_iter(super::help::TASKS.iter().flat_map(|(_, commands)| commands.iter().copied()));
    let mut root = root();
    let help = root.render_long_help().to_string();
    let mut known = Vec::from_iter(root.get_subcommands().map(Command::get_name).filter(|name| *name != "help"));
    listed.sort();
    known.sort();
    assert_eq!(listed, known);
    assert!(help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80), "{help}");
    let global = root.get_arguments().filter(|flag| flag.is_global_set());
    let spelt = global.map(|flag| flag.get_short().map_or(format!("--{}", flag.get_id()), |short| format!("-{short}")));
    assert!(spelt.into_iter().all(|flag| help.contains(&flag)), "{help}");
}
