//! Names the bundles, and writes their entries and their files.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::bundle::{Entry, Name, Parts};
use crate::diagnostic::{Exit, Failure, Finding, Result};
use crate::interop::import::{Candidate, Found};
use crate::render::names::slug;
use crate::stack::append::Keys;
use crate::stack::config::Config;
use crate::workflow::context::Context;
use crate::workflow::project;
use crate::workflow::stack_editor::StackEditor;

pub struct Imported {
    pub config: Config,
    /// Each bundle, with what it was made from.
    pub added: Vec<(String, String)>,
    /// The same for those that the stack had already.
    pub known: Vec<(String, String)>,
    /// From the stack's folder.
    pub files: Vec<String>,
    /// Each environment variable, with what to set it to.
    pub variables: Vec<(String, String)>,
    /// Settings of the other tool for which lockstep has ways of its own.
    pub ways: BTreeSet<String>,
    /// What is not carried over. One that is no warning stands for a whole release or application.
    pub findings: Vec<Finding>,
}

/// Its own name; or if that is taken, one with its namespace. A bundle of that name in that namespace is the same thing.
pub fn names(editor: &StackEditor, candidates: &[Candidate]) -> Vec<Name> {
    const LONGEST: usize = 58;
    let (config, mut taken) = (&editor.config, BTreeSet::new());
    let name = |candidate: &Candidate| {
        let short = |text: &str| String::from_iter(slug(text).chars().take(LONGEST)).trim_end_matches('-').to_owned();
        let placed = short(&format!("{}-{}", candidate.namespace.as_deref().unwrap_or_default(), candidate.name));
        let choices = [short(&candidate.name), placed.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{placed}-{number}")));
        let fits =
            |name: &String| config.bundle(name).is_none_or(|known| known.bundle(None).namespace == candidate.namespace);
        let name = choices.into_iter().find(|name| fits(name) && taken.insert(name.clone())).unwrap_or_default();
        if config.bundle(&name).is_some() || editor.position(&name).is_some() {
            Name::Known(name)
        } else {
            Name::New(name)
        }
    };
    candidates.iter().map(name).collect()
}

pub fn run(mut editor: StackEditor, found: Found, entries: Vec<Entry>, context: &Context) -> Result<Imported> {
    let Found { failures: mut findings, tool_settings: ways, .. } = found;
    let (mut added, mut known, mut files, mut variables) = (Vec::new(), Vec::new(), BTreeMap::new(), Vec::new());
    // A first try shows which entries are valid, so that no other requires one that is not.
    let (mut names, mut valid, mut trial) = (BTreeMap::new(), Vec::new(), editor.clone());
    for Entry { mut candidate, name, parts } in entries {
        let name = match name {
            Name::New(name) => name,
            Name::Known(name) => {
                names.extend(editor.config.bundle(&name).map(|_| (candidate.label.clone(), name.clone())));
                known.push((name, candidate.label));
                continue;
            }
        };
        let try_out = |parts: Parts| {
            vacant(&trial, &parts).and_then(|()| trial.append(&keys(&candidate, &name, &parts, &[]))).map(|()| parts)
        };
        match parts.transpose().map(|parts| parts.and_then(try_out)) {
            Some(Ok(parts)) => {
                names.extend(candidate.is_enabled.then(|| (candidate.label.clone(), name.clone())));
                valid.push((candidate, name, parts));
            }
            Some(Err(failure)) => findings.extend(failure.findings.into_iter().map(|finding| Finding {
                message: format!("{} is not imported: {}", candidate.label, finding.message),
                place: candidate.place.clone(),
                ..finding
            })),
            None => findings.append(&mut candidate.warnings),
        }
    }
    for (mut candidate, name, parts) in valid {
        let mut requires = Vec::new();
        for need in std::mem::take(&mut candidate.needs) {
            match names.get(&need) {
                Some(other) => requires.push(other.as_str()),
                None => candidate
                    .warn(format!("it needs {need}, which is not in the stack"), "once it is, add it to `requires`"),
            }
        }
        editor.append(&keys(&candidate, &name, &parts, &requires))?;
        findings.extend(candidate.warnings);
        files.extend(parts.files);
        variables.extend(parts.variables);
        added.push((name, candidate.label));
    }
    if added.is_empty() && known.is_empty() {
        let nothing =
            Finding::error("there is nothing to import").hint("check the files or the cluster that you name, and -n");
        findings.extend(findings.iter().all(Finding::is_warning).then_some(nothing));
        return Err(Failure::new(Exit::BadInput, findings));
    }
    // The stack file comes last, so that it never names a file that is not there.
    files.iter().try_for_each(|(file, text)| project::write(&editor.config.path.with_file_name(file), text))?;
    if !added.is_empty() {
        editor.save()?;
    }
    context.warn(&findings);
    Ok(Imported { config: editor.config, added, known, files: files.into_keys().collect(), variables, ways, findings })
}

fn vacant(editor: &StackEditor, parts: &Parts) -> Result<()> {
    let differs = |(file, text): &(&String, &String)| {
        let path = editor.config.path.with_file_name(file);
        path.symlink_metadata().is_ok() && std::fs::read_to_string(path).ok().as_ref() != Some(text)
    };
    let taken = parts.files.iter().find(differs).map(|(file, _)| Finding::error(format!("{file} exists already")));
    taken.map_or(Ok(()), |finding| Err(finding.hint("move it away, and import again").bad_input()))
}

fn keys(candidate: &Candidate, name: &str, parts: &Parts, requires: &[&str]) -> Keys {
    let head = [("name", Some(name.into())), ("enabled", (!candidate.is_enabled).then_some(false.into()))];
    let head = head.into_iter().chain([("namespace", candidate.namespace.as_deref().map(Value::from))]);
    let requires = Vec::from_iter(requires.iter().map(|name| json!({"bundle": name})));
    let lists = [("requires", &requires), ("patches", &candidate.patches), ("ignore", &candidate.ignore)];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty()).map(|(key, items)| (key, json!(items)));
    head.filter_map(|(key, value)| Some((key, value?))).chain(parts.keys.clone()).chain(lists).collect()
}
