//! A file's bytes to objects.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use super::object::Origin;
use super::split::{self, Document};
use super::yaml::{self, Parsed, Problem};
use super::{Gvk, Json, Object, builtin, hook, scalar, sops, text};
use crate::diagnostic::{Check, Exit, Failure, Finding, Place, Result};

pub const MOST_BYTES: usize = 256 << 20;
pub const MOST_OBJECTS: usize = 100_000;
/// What aliases may add to one file.
const MOST_COPIED: usize = 64 << 20;
const MOST_ERRORS: usize = 20;
/// Limits are checked after each batch of documents, so that a hostile file is refused early.
const BATCH: usize = 128;

#[derive(Clone, Default)]
pub struct Manifests {
    pub objects: Vec<Object>,
    pub warnings: Vec<Finding>,
}

/// Reads YAML or JSON manifests. `file` is how messages name the input. What SOPS has encrypted gets placeholders.
pub fn read(file: &str, bytes: &[u8]) -> Result<Manifests> {
    let (objects, warnings) = each_document(file, bytes, objects)?;
    Ok(Manifests { objects, warnings })
}

/// Reads documents of any shape in kubectl's dialect, which is Helm's too. Empty ones are left out.
pub fn read_values(file: &str, bytes: &[u8]) -> Result<Vec<Value>> {
    each_document(file, bytes, |_, _, parsed| Ok(vec![parsed.value])).map(|(values, _)| values)
}

type Outcome<T> = std::result::Result<T, Finding>;

fn each_document<T: Send>(
    file: &str,
    bytes: &[u8],
    convert: fn(&Arc<str>, &Document<'_>, Parsed) -> Outcome<Vec<T>>,
) -> Result<(Vec<T>, Vec<Finding>)> {
    let file: Arc<str> = file.into();
    let over = |what: String, place: Place| Finding::error(what).at(place).hint("split the input").bad_input();
    if bytes.len() > MOST_BYTES {
        return Err(over(format!("the input is larger than {} MiB", MOST_BYTES >> 20), Place::file(file)));
    }
    let text = text::decode(&file, bytes).map_err(Finding::bad_input)?;
    let documents = split::documents(&text).map_err(|line| {
        let finding = Finding::error("only a comment may follow `---`").at(Place::line(file.clone(), line));
        finding.hint("start the document on the next line, or indent this line if it is part of a value").bad_input()
    })?;
    let one = |document: &Document<'_>| -> Outcome<(Vec<T>, Vec<Finding>, usize)> {
        let placed = |finding: Finding, problem: &Problem| {
            finding.at(Place::line(file.clone(), document.offset + problem.line)).hint(problem.hint)
        };
        let parsed = parse(document).map_err(|problem| placed(Finding::error(&problem.cause), &problem))?;
        let warning = |problem: &Problem| placed(Finding::warning(Check::DuplicateKey, &problem.cause), problem);
        let (warnings, copied) = (parsed.warnings.iter().map(warning).collect(), parsed.copied);
        Ok((if parsed.value.is_null() { Vec::new() } else { convert(&file, document, parsed)? }, warnings, copied))
    };
    let (mut results, mut warnings, mut errors): (Vec<T>, Vec<Finding>, Vec<Finding>) = Default::default();
    let mut copied: usize = 0;
    for batch in documents.chunks(BATCH) {
        for (document, outcome) in batch.iter().zip(batch.par_iter().with_max_len(1).map(one).collect::<Vec<_>>()) {
            match outcome {
                Ok((more, warned, bytes)) => {
                    results.extend(more);
                    warnings.extend(warned);
                    copied += bytes;
                }
                Err(error) => errors.push(error),
            }
            let here = || Place::line(file.clone(), document.offset + 1);
            if results.len() > MOST_OBJECTS {
                return Err(over(format!("the input holds more than {MOST_OBJECTS} objects"), here()));
            }
            if copied > MOST_COPIED {
                return Err(over(format!("aliases expand the input by more than {} MiB", MOST_COPIED >> 20), here()));
            }
        }
        if errors.len() >= MOST_ERRORS {
            errors.truncate(MOST_ERRORS);
            break;
        }
    }
    if errors.is_empty() { Ok((results, warnings)) } else { Err(Failure::new(Exit::BadInput, errors)) }
}

fn parse(document: &Document<'_>) -> std::result::Result<Parsed, Problem> {
    if !document.is_json {
        return yaml::parse(document.text);
    }
    let refuse = |line: usize, cause: String| Problem { line, cause, hint: "correct the JSON", is_duplicate: false };
    let mut value: Value =
        serde_json::from_str(document.text).map_err(|error| refuse(error.line(), format!("invalid JSON: {error}")))?;
    let line = 1 + text::newlines(&document.text.as_bytes()[..document.text.len() - document.text.trim_start().len()]);
    if yaml::measure(&value).1 > yaml::MOST_NESTING {
        return Err(refuse(line, format!("values are nested more than {} deep", yaml::MOST_NESTING)));
    }
    whole_numbers(&mut value);
    // serde_json keeps the last of two values in silence. The YAML parser sees both, in nearly all JSON.
    let warnings = match yaml::parse(document.text) {
        Ok(parsed) => parsed.warnings,
        Err(problem) if problem.is_duplicate => return Err(problem),
        Err(_) => Vec::new(),
    };
    Ok(Parsed { value, line, warnings, copied: 0 })
}

fn whole_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => *value = scalar::number(number.as_f64().unwrap_or_default()),
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(map) => map.values_mut().for_each(whole_numbers),
        _ => {}
    }
}

/// A custom kind may end in `List` too, and have `items` that are no objects.
fn is_list(value: &Value) -> bool {
    let Some(kind) = value["kind"].text().strip_suffix("List") else { return false };
    let holds_objects = value["items"].items().first().is_some_and(|item| item["metadata"]["name"].is_string());
    let listing = value["metadata"]["name"].is_null()
        || kind.is_empty()
        || holds_objects
        || builtin::find(&Gvk::new(value["apiVersion"].text(), kind).group, kind).is_some();
    listing && (value["items"].is_array() || value["items"].is_null())
}

fn objects(file: &Arc<str>, document: &Document<'_>, mut parsed: Parsed) -> Outcome<Vec<Object>> {
    let (has_ciphertext, place) =
        (document.text.contains(sops::MARK), |line| Place::line(file.clone(), document.offset + line));
    let is_masked =
        has_ciphertext && sops::mask_manifest(&mut parsed.value).map_err(|one| one.at(place(parsed.line)))?;
    let mut lines: HashMap<String, usize> = HashMap::new();
    if is_list(&parsed.value) {
        // As deep as the items of a list in a list.
        yaml::lines(document.text, 4, &mut |path, line| lines.extend([(path.into(), line)]));
    }
    let mut text: Option<Arc<str>> = None;
    let mut objects = Vec::new();
    let mut pending = vec![(parsed.value, String::new(), parsed.line)];
    while let Some((mut value, path, line)) = pending.pop() {
        if is_list(&value) {
            let Value::Array(items) = value["items"].take() else { continue };
            let kind = value["kind"].text().strip_suffix("List").unwrap_or("");
            for (position, mut item) in items.into_iter().enumerate().rev() {
                // The items of a typed list, as the API server sends it, do not repeat their kind.
                if !kind.is_empty() && item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                    item["kind"] = kind.into();
                    item["apiVersion"] = value["apiVersion"].clone();
                }
                let path = format!("{path}/items/{position}");
                let line = lines.get(&path).copied().unwrap_or(line);
                pending.push((item, path, line));
            }
            continue;
        }
        hook::give_name(&mut value);
        if has_ciphertext {
            sops::refuse_ciphertext(&value).map_err(|finding| finding.at(place(line)))?;
        }
        let mut object = Object::new(value, place(line))?;
        object.is_masked = is_masked;
        // CRDs are most of a stack's bytes, and messages about them need no more than their first line.
        if !object.id.is_crd() {
            let text = text.get_or_insert_with(|| document.text.into()).clone();
            object.origin = Some(Origin { text, offset: document.offset, path });
        }
        objects.push(object);
    }
    Ok(objects)
}
