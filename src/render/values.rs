//! The values that a chart is given: with placeholders for the lock, or with its secrets for a cluster.

use std::path::Path;

use serde_json::{Value, json};

use super::renderers::{RenderContext, Secrets};
use crate::diagnostic::{Finding, Place, Result};
use crate::manifest::{self, Json, sops};
use crate::source::files::{self, Text};
use crate::source::sops::{Encrypted, Format};
use crate::stack::recipe::{Chart, Values};
use crate::stack::values::{merge, set};

/// A chart's real values.
#[derive(Default)]
pub struct Private {
    pub values: Value,
    /// Those of them that are secret.
    pub secrets: Vec<String>,
    /// The variables and the files that those came from.
    pub origins: Vec<String>,
}

/// The files and inline values as one map, as helm would merge them, with placeholders for the secrets.
pub fn public(chart: &Chart) -> Result<Value> {
    let mut all = json!({});
    for values in &chart.values {
        match values {
            Values::Inline(values) => merge(&mut all, values),
            Values::File(path) => merge_file(&mut all, &read(path)?)?,
        }
    }
    chart.secrets.keys().for_each(|path| set(&mut all, path, sops::PLACEHOLDER));
    sops::refuse_ciphertext(&all).map(|()| all).map_err(Finding::bad_input)
}

/// JSON pointers to the placeholders in `public`.
pub fn placeholders(chart: &Chart, public: &Value) -> Vec<String> {
    let files = chart
        .values
        .iter()
        .filter_map(|one| if let Values::File(path) = one { Encrypted::recognise(&read(path).ok()?) } else { None });
    let mut found = Vec::new();
    for document in files.flat_map(|file| file.documents).chain([public.clone()]) {
        let is_secret = |text: &str| text == sops::PLACEHOLDER || text.starts_with(sops::MARK);
        document.walk(&mut |path, value| found.extend(is_secret(value.text()).then(|| manifest::pointer(path))));
    }
    found
}

pub async fn private(chart: &Chart, context: &RenderContext) -> Result<Private> {
    let mut private = Private { values: json!({}), ..Private::default() };
    for values in &chart.values {
        let mut text = match values {
            Values::File(path) => read(path)?,
            Values::Inline(values) => {
                merge(&mut private.values, values);
                continue;
            }
        };
        if let Some(file) = Encrypted::recognise(&text)
            && let Some(plain) = context.decrypt(&file).await?
        {
            private.secrets.extend(file.secrets(&plain));
            private.origins.push(file.name);
            text.bytes = plain;
        }
        merge_file(&mut private.values, &text)?;
    }
    for (path, variable) in &chart.secrets {
        // CI systems give a secret that does not exist as an empty variable.
        let secret = std::env::var(variable).ok().filter(|secret| !secret.is_empty());
        set(&mut private.values, path, secret.as_deref().unwrap_or(sops::PLACEHOLDER));
        match secret {
            Some(secret) => {
                private.secrets.push(secret);
                private.origins.push(variable.clone());
            }
            None if context.secrets == Secrets::Required => {
                return Err(Finding::error(format!("the environment variable {variable} is not set, or is empty"))
                    .note(format!("`valuesFromEnv` takes {path} from it"))
                    .hint(format!("export {variable}"))
                    .bad_input());
            }
            None => context.events().notice(format!("{variable} is not set, so the rehearsal uses a placeholder.")),
        }
    }
    Ok(private)
}

fn read(path: &Path) -> Result<Text> {
    Ok(Text { name: path.display().to_string(), bytes: files::read(path)? })
}

fn merge_file(all: &mut Value, text: &Text) -> Result<()> {
    if let Some(file) = Encrypted::recognise(text).filter(|file| !matches!(file.format, Format::Yaml | Format::Json)) {
        let hint = "encrypt it again with --input-type yaml --output-type yaml";
        return Err(file.refuse("is not encrypted as YAML, so it cannot be read without a key", hint));
    }
    for mut document in manifest::read_values(&text.name, &text.bytes)? {
        let refuse = |finding: Finding| finding.at(Place::file(&*text.name)).bad_input();
        if !document.is_object() {
            return Err(refuse(
                Finding::error("this is not a map of values").hint("write it as a chart's values.yaml"),
            ));
        }
        sops::mask(&mut document);
        sops::refuse_ciphertext(&document).map_err(refuse)?;
        merge(all, &document);
    }
    Ok(())
}
