//! `lockstep remove`

use std::collections::BTreeSet;
use std::path::Path;

use super::stack_editor::StackEditor;
use crate::diagnostic::{Finding, Result, abridge, nearest};
use crate::stack::Need;
use crate::stack::config::Config;
use crate::stack::definition::Definition;

pub struct Removed {
    pub config: Config,
    pub bundles: Vec<String>,
    /// Those of them that a base still has.
    pub disabled: Vec<String>,
}

pub fn run(stack: Option<&Path>, names: &[String]) -> Result<Removed> {
    let (mut editor, mut disabled) = (StackEditor::open(stack)?, Vec::new());
    let bundles = Vec::from_iter(BTreeSet::from_iter(names.iter().cloned()));
    for name in &bundles {
        refuse_unless_free(&editor, name, &bundles)?;
    }
    for name in &bundles {
        let before = editor.clone();
        editor.remove(name)?;
        if editor.config.bundle(name).is_some() {
            match before.config.bundle(name) {
                Some(_) => editor.append(&vec![("name", name.as_str().into()), ("enabled", false.into())])?,
                None => editor = before,
            }
            disabled.push(name.clone());
        }
    }
    editor.save()?;
    Ok(Removed { config: editor.config, bundles, disabled })
}

fn refuse_unless_free(editor: &StackEditor, name: &str, leaving: &[String]) -> Result<()> {
    let config = &editor.config;
    let known = || config.bundles.iter().map(|bundle| bundle.name.as_str());
    if config.bundle(name).is_none() && editor.position(name).is_none() {
        let hint = match nearest(name, known()) {
            Some(meant) => format!("did you mean {meant}?"),
            None if config.bundles.is_empty() => "it has none".into(),
            None => format!("its bundles are: {}", abridge(known(), 40)),
        };
        return Err(Finding::error(format!("{} has no bundle {name}", config.path.display())).hint(hint).bad_input());
    }
    let needs_it = |other: &&Definition| {
        let mut needs = other.bundle(None).requires.into_iter().map(|requirement| requirement.need);
        !leaving.contains(&other.name)
            && needs.any(|need| matches!(need, Need::Bundle { name: needed, .. } if needed == name))
    };
    config.bundles.iter().find(needs_it).map_or(Ok(()), |other| {
        let finding = Finding::error(format!("bundle {} requires {name}", other.name)).at(other.place.clone());
        Err(finding.hint("name both, or take the requirement out first").bad_input())
    })
}
