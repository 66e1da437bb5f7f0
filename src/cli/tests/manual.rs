//! The manual names nothing that does not exist, and leaves out no command, stack key or check.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use clap::Command;
use regex::Regex;

use super::page::{self, Page};
use super::{commands, root};
use strum::VariantNames;

use crate::diagnostic::Check;
use crate::manifest::{Json, Step, read_values};
use crate::stack::file;

fn pages(patterns: &[&str]) -> Vec<Page> {
    let home = env!("CARGO_MANIFEST_DIR");
    let found =
        patterns.iter().flat_map(|pattern| glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(home))).unwrap());
    let page = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let is_recipe = path.extension().is_some_and(|ending| ending == "yml");
        let name = path.strip_prefix(home).unwrap();
        Page::new(&name.display().to_string(), &if is_recipe { format!("```sh\n{text}```") } else { text })
    };
    found.map(Result::unwrap).map(page).collect()
}

fn has_flag(command: &Command, flag: &str) -> bool {
    command.get_arguments().any(|known| {
        known.get_long().is_some_and(|long| flag == format!("--{long}"))
            || known.get_short().is_some_and(|short| flag == format!("-{short}"))
    })
}

fn flags<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let own = words.iter().take_while(|word| **word != "--").flat_map(|word| word.trim_matches(['[', ']']).split('/'));
    let is_flag = |word: &&str| word.starts_with('-') && word.contains(char::is_alphabetic);
    own.filter(is_flag).filter_map(|word| word.split('=').next())
}

/// What does not exist in `lockstep WORDS`.
fn unknown_in_command(root: &Command, words: &[&str]) -> Vec<String> {
    let mut command = root;
    for word in words.iter().take_while(|word| word.bytes().all(|byte| byte.is_ascii_lowercase())) {
        match command.find_subcommand(word) {
            Some(child) => command = child,
            None if command.has_subcommands() => return vec![format!("command {word}")],
            None => break,
        }
    }
    let unknown = flags(words).filter(|flag| !has_flag(command, flag));
    unknown.map(|flag| format!("flag {flag} of {}", command.get_name())).collect()
}

fn unknown_commands_and_flags(page: &Page) -> Vec<String> {
    let (root, all) = (root(), commands());
    let mut unknown = Vec::new();
    for words in page.code().flat_map(page::invocations) {
        unknown.extend(unknown_in_command(&root, &words));
    }
    for span in page.listed_under("Command").filter(|span| !span.contains("lockstep") && !span.contains('/')) {
        unknown.extend(unknown_in_command(&root, &span.split(' ').collect::<Vec<&str>>()));
    }
    // A flag on its own is lockstep's, unless the page shows it with another program.
    let foreign = page.code().filter(|code| !code.starts_with('-') && page::invocations(code).is_empty());
    let foreign = foreign.filter(|code| root.find_subcommand(code.split(' ').next().unwrap_or("")).is_none());
    let foreign: BTreeSet<&str> = foreign.flat_map(|code| code.split([' ', '='])).collect();
    for span in &page.spans {
        let words: Vec<&str> = span.split(' ').collect();
        if root.find_subcommand(words[0]).is_some() && flags(&words).next().is_some() {
            unknown.extend(unknown_in_command(&root, &words));
        } else if span.starts_with("--") {
            let exists = |flag: &&str| has_flag(&root, flag) || all.iter().any(|(_, command)| has_flag(command, flag));
            let missing = flags(&words).filter(|flag| !exists(flag) && !foreign.contains(flag));
            unknown.extend(missing.map(|flag| format!("flag {flag}")));
        }
    }
    unknown
}

fn unknown_checks(page: &Page) -> Vec<String> {
    let mention = Regex::new(r"^(?:blocked|warning): .* \[([a-z-]+)\]$|(?:--allow|\bcheck:) ([a-z][a-z-]*)\b").unwrap();
    let named = page.code().flat_map(|code| mention.captures_iter(code)).map(|found| found.extract::<1>().1[0]);
    let listed = page.listed_under("Name").filter(|_| page.name.ends_with("checks.md"));
    let unknown = named.chain(listed).filter(|name| !Check::VARIANTS.contains(name));
    unknown.map(|name| format!("check {name}")).collect()
}

fn stack_keys() -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    file::schema().walk(&mut |path, _| {
        if let [.., Step::Key("properties"), Step::Key(key)] = path {
            keys.insert(key.to_string());
        }
    });
    keys
}

/// The keys of a YAML example, if it is a stack file or a part of one. Maps whose keys the user chooses are left out.
fn keys_of_example(yaml: &str) -> Vec<String> {
    const FREE: [&str; 6] = ["mirrors", "values", "valuesFromEnv", "merge", "json", "equals"];
    let example = read_values("example", yaml.as_bytes()).ok().and_then(|mut all| all.pop()).unwrap_or_default();
    let is_other = ["apiVersion", "format", "jobs", "include"].iter().any(|key| example.get(key).is_some());
    let mut keys = Vec::new();
    example.walk(&mut |path, _| {
        if let [above @ .., Step::Key(key)] = path
            && !(is_other || example["bundles"].is_object() || FREE.iter().any(|free| above.contains(&Step::Key(free))))
        {
            keys.push(key.to_string());
        }
    });
    keys
}

fn example_keys(page: &Page) -> impl Iterator<Item = String> {
    page.blocks.iter().filter(|(language, _)| language == "yaml").flat_map(|(_, yaml)| keys_of_example(yaml))
}

/// The keys in `helm.chart`, `images[].tag` or `wait: false`.
fn keys_of_span(span: &str) -> impl Iterator<Item = String> {
    span.split(':').next().unwrap_or("").split(['.', '[', ']']).filter(|key| !key.is_empty()).map(String::from)
}

fn unknown_keys(page: &Page) -> Vec<String> {
    let known = stack_keys();
    let listed = page.listed_under("Key").filter(|_| page.name.contains("stack")).flat_map(keys_of_span);
    example_keys(page).chain(listed).filter(|key| !known.contains(key)).map(|key| format!("key {key}")).collect()
}

fn unknown(page: &Page) -> Vec<String> {
    [unknown_commands_and_flags(page), unknown_checks(page), unknown_keys(page)].concat()
}

#[test]
fn all_that_is_documented_exists() {
    let pages = pages(&["README.md", "docs/**/*.md", "examples/**/*.md", "examples/ci/*.yml"]);
    assert!(pages.len() > 3);
    let placed =
        |page: &Page| unknown(page).iter().map(|what| format!("{}: no {what}\n", page.name)).collect::<String>();
    let wrong: String = pages.iter().map(placed).collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn every_command_key_and_check_is_documented() {
    let pages = pages(&["README.md", "docs/*.md"]);
    let code = || pages.iter().flat_map(Page::code);
    let is_shown = |name: &String| code().any(|code| format!("lockstep {code} ").contains(&format!("{name} ")));
    let spans = pages.iter().flat_map(|page| &page.spans).flat_map(|span| keys_of_span(span));
    let keys: BTreeSet<String> = spans.chain(pages.iter().flat_map(example_keys)).collect();
    let mut missing: Vec<String> =
        commands().into_iter().map(|(name, _)| name).filter(|name| !is_shown(name)).collect();
    missing.extend(stack_keys().difference(&keys).map(|key| format!("key {key}")));
    let checks = Check::VARIANTS.iter().filter(|check| code().all(|code| code != **check));
    missing.extend(checks.map(|check| format!("check {check}")));
    assert!(missing.is_empty(), "neither README.md nor docs/ has: {}", missing.join(", "));
}

#[test]
fn each_kind_of_wrong_name_is_noticed() {
    let markdown = "Run `lockstep instal`, `graph --check`, `--nope` or `--allow unpined`.\n\
        `kubectl apply --prune` has `--prune`.\n\n| Key | Meaning |\n|---|---|\n| `helm.chrat` | `other` |\n\n\
        ```sh\n$ git pull && lockstep lock update --sumary a.md | sort --random\nwarning: a [no-such]\n```\n\
        ```yaml\nbundles:\n- {nmae: a, helm: {values: {free: 1}}}\n```\n";
    let expected = [
        "command instal",
        "flag --sumary of update",
        "flag --check of graph",
        "flag --nope",
        "check unpined",
        "check no-such",
        "key nmae",
        "key chrat",
    ];
    assert_eq!(unknown(&Page::new("docs/stack.md", markdown)), expected);
}
