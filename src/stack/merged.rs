//! A stack as one file, for people to read, with the file that each value came from.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::layers::{self, Reader};
use super::{validate, values};
use crate::diagnostic::Result;
use crate::manifest::Json;
use crate::redact::{self, HIDDEN};

/// Their content is meant for Kubernetes or Helm.
const FREE: [&str; 4] = ["values", "merge", "json", "equals"];
/// Of each of these, a bundle has one.
const ALTERNATIVES: [[&str; 3]; 2] = [["version", "ref", "commit"], ["manifests", "kustomize", "helm"]];
/// A shorter value could be part of a secret by chance.
const SHORTEST_WITHIN_TEXT: usize = 6;
const ADDED: [&str; 7] = ["allow", "assumes", "ignore", "patches", "ready", "valuesFiles", "versions"];

#[derive(Serialize)]
pub struct Merged {
    pub stack: Value,
    /// The same shape, with a file's name in place of each value.
    pub files: Value,
}

impl Merged {
    /// `secrets` are the values of the stack's Secrets, as far as they are known.
    pub fn new(path: &Path, bytes: &[u8], read: Reader<'_>, secrets: &[String]) -> Result<Self> {
        let (files, mut all) = (layers::files(path, bytes, read)?, Self::empty());
        for layer in &files {
            all.remove(&["context", "lockfile"]);
            all.add(&layer.file, &layer.path);
        }
        all.remove(&["bundles", "extends"]);
        for entries in layers::bundles(&files, read)? {
            let mut bundle = Self::empty();
            for entry in &entries {
                bundle.add(entry, Path::new(entry.place.as_ref().map_or("", |place| &place.file)));
            }
            bundle.remove(&["use", "enabled"]);
            append(&mut all.stack["bundles"], &[bundle.stack]);
            append(&mut all.files["bundles"], &[bundle.files]);
        }
        hide(&mut all.stack, "", Part::Other, secrets);
        Ok(all)
    }

    fn empty() -> Self {
        Self { stack: json!({}), files: json!({}) }
    }

    fn add(&mut self, written: &impl Serialize, file: &Path) {
        let mut above = serde_json::to_value(written).unwrap_or_default();
        drop_defaults(&mut above);
        overlay(&mut self.stack, &above);
        label(&mut above, &validate::normal(file).display().to_string());
        overlay(&mut self.files, &above);
    }

    fn remove(&mut self, keys: &[&str]) {
        for pointer in keys.iter().map(|key| format!("/{key}")) {
            self.stack.remove_at(&pointer);
            self.files.remove_at(&pointer);
        }
    }
}

fn children(value: &mut Value) -> Vec<(&str, &mut Value)> {
    match value {
        Value::Object(map) => map.iter_mut().map(|(key, child)| (key.as_str(), child)).collect(),
        Value::Array(items) => items.iter_mut().map(|item| ("", item)).collect(),
        _ => Vec::new(),
    }
}

fn drop_defaults(value: &mut Value) {
    if let Value::Object(map) = value {
        map.retain(|key, value| match key.as_str() {
            "delete" | "live" => *value == true,
            "mirrors" | "valuesFromEnv" => *value != json!({}),
            key => !(value.is_null() || (ADDED.contains(&key) && *value == json!([]))),
        });
    }
    children(value)
        .into_iter()
        .filter(|(key, _)| !FREE.contains(key) && *key != "valuesFromEnv")
        .for_each(|(_, child)| drop_defaults(child));
}

/// An empty map stays one, so that it merges as the value does.
fn label(value: &mut Value, file: &str) {
    if value.is_object() || !value.items().is_empty() {
        children(value).into_iter().for_each(|(_, child)| label(child, file));
    } else {
        *value = file.into();
    }
}

fn append(list: &mut Value, items: &[Value]) {
    *list = [list.items(), items].concat().into();
}

/// By the rules of `Recipe::overlay` and `Config::overlay`.
fn overlay(below: &mut Value, above: &Value) {
    let is_merged = |key: &str| ADDED.contains(&key) || ["helm", "mirrors", "values", "valuesFromEnv"].contains(&key);
    for (key, _) in above.entries() {
        let rivals = ALTERNATIVES.iter().filter(|keys| keys.contains(&key)).flatten().copied();
        for replaced in rivals.filter(|rival| *rival != key).chain((!is_merged(key)).then_some(key)) {
            below.remove_at(&format!("/{replaced}"));
            for version in 0..below["versions"].items().len() {
                below.remove_at(&format!("/versions/{version}/{replaced}"));
            }
        }
    }
    if !above["git"].is_null() {
        below.remove_at("/helm/repo");
    } else if !above["helm"]["repo"].is_null() {
        below.remove_at("/git");
    }
    for (key, value) in above.entries() {
        match key {
            "helm" if below[key].is_object() => overlay(&mut below[key], value),
            _ if ADDED.contains(&key) => append(&mut below[key], value.items()),
            _ => values::merge(&mut below[key], value),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Other,
    Values,
    Secret,
}

/// Hides the credentials in URLs, what is named like a credential, and what goes into a Secret.
fn hide(value: &mut Value, key: &str, part: Part, secrets: &[String]) {
    if let Some(text) = value.as_str().map(String::from).or(value.as_number().map(ToString::to_string)).as_deref() {
        let is_in = |secret: &String| secret == text || (text.len() >= SHORTEST_WITHIN_TEXT && secret.contains(text));
        let is_secret = part == Part::Secret
            || (part == Part::Values && secrets.iter().any(is_in))
            || redact::may_hold_credential(&json!({key: redact::text(text)}));
        if is_secret || value.is_string() {
            *value = if is_secret { HIDDEN.into() } else { redact::text(text) }.into();
        }
        return;
    }
    let patches_secret = value["target"]["kind"] == "Secret";
    let is_credential = redact::may_hold_credential(&json!({"name": value["name"], "value": value["value"]}));
    for (inner, child) in children(value).into_iter().filter(|(inner, _)| *inner != "valuesFromEnv") {
        let own = match inner {
            "merge" | "json" if patches_secret => Part::Secret,
            "value" if is_credential => Part::Secret,
            "values" => Part::Values,
            _ => Part::Other,
        };
        hide(child, if inner.is_empty() { key } else { inner }, part.max(own), secrets);
    }
}
