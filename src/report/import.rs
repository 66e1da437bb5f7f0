//! What `import` wrote.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::printable;
use crate::workflow::import::Imported;

pub fn json(Imported { config, added, known, files, variables, ways, findings }: &Imported) -> Value {
    let names = |bundles: &[(String, String)]| Vec::from_iter(bundles.iter().map(|(name, _)| name.clone()));
    json!({
        "stack": config.path.display().to_string(),
        "added": names(added),
        "known": names(known),
        "files": files,
        "variables": BTreeMap::from_iter(variables.iter().cloned()),
        "ignored": ways,
        "findings": findings,
    })
}

pub fn text(Imported { config, added, known, files, variables, ways, .. }: &Imported) -> String {
    let section = |title: String, pairs: &[(String, String)]| match pairs {
        [] => String::new(),
        _ => format!("{title}:\n{}", String::from_iter(pairs.iter().map(|(name, rest)| format!("  {name}: {rest}\n")))),
    };
    let path = config.path.display();
    let mut text = section(format!("Added to {path}"), added) + &section(format!("Already in {path}"), known);
    text.extend(files.iter().map(|file| format!("Wrote {}\n", config.path.with_file_name(file).display())));
    if !ways.is_empty() {
        text +=
            &format!("Left out, as lockstep has its own ways: {}.\n", Vec::from_iter(ways.iter().cloned()).join(", "));
    }
    text += &section("These values are secret. Set each variable before you plan or install".into(), variables);
    printable(&format!("{text}Next: {}, then {}\n", config.command("lock"), config.command("diff --adopt")))
}
