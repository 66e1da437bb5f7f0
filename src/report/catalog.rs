//! The built-in bundles.

use serde_json::{Value, json};

use crate::stack::file::Entry;
use crate::workflow::catalog::Catalog;

pub fn json(catalog: &Catalog) -> Value {
    let describe = |entry: &Entry| {
        let provides = Vec::from_iter(entry.provides.iter().flatten().map(|api| api.0.path()));
        let version = entry.version.as_ref().map(|range| range.0.to_string());
        json!({"name": entry.name, "description": entry.description, "git": entry.git, "version": version, "provides": provides})
    };
    json!({"bundles": Vec::from_iter(catalog.entries.iter().map(describe))})
}

pub fn text(catalog: &Catalog) -> String {
    if let Some(definition) = catalog.definition {
        return definition.into();
    }
    let rows =
        catalog.entries.iter().map(|entry| [&entry.name, &entry.description].map(|text| text.as_deref().unwrap_or("")));
    let width = rows.clone().map(|[name, _]| name.len()).max().unwrap_or(0);
    rows.map(|[name, description]| format!("{name:width$}  {description}\n")).collect()
}
