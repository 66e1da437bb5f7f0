//! What the API server refuses whatever the schema says: sizes, names, labels and selectors.

use serde_json::Value;

use super::live::{Live, is_written};
use crate::diagnostic::{Check, Finding};
use crate::manifest::builtin::RBAC;
use crate::manifest::pod::Pod;
use crate::manifest::{Json, Object, Step, pointer, selector};
use crate::stack::Stack;

const KIB: usize = 1024;

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let written = stack.objects.iter().filter(|(index, _)| is_written(live, *index));
    written.flat_map(|(_, object)| [size(object), name(object), labels(object), own_pods(object)]).flatten().collect()
}

/// The length of a value as JSON, but for escapes and digits.
fn length(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| length(item) + 1).sum::<usize>() + 1,
        Value::Object(map) => map.iter().map(|(key, child)| key.len() + length(child) + 4).sum::<usize>() + 1,
        _ => 1,
    }
}

fn size(object: &Object) -> Option<Finding> {
    let value = object.value();
    let plain = |map: &Value| map.entries().map(|(_, text)| text.text().len()).sum::<usize>();
    let decoded = |map: &Value| {
        let digits = |text: &str| text.bytes().filter(|byte| !b"=\r\n".contains(byte)).count();
        map.entries().map(|(_, text)| digits(text.text()) * 3 / 4).sum::<usize>()
    };
    let data = match (object.id.group.as_str(), object.id.kind.as_str()) {
        ("", "Secret") => decoded(&value["data"]) + plain(&value["stringData"]),
        ("", "ConfigMap") => plain(&value["data"]) + decoded(&value["binaryData"]),
        _ => 0,
    };
    let annotations: usize =
        value["metadata"]["annotations"].entries().map(|(key, text)| key.len() + text.text().len()).sum();
    let versions = 0..object.spec()["versions"].items().len();
    let whole = length(value) + versions.filter_map(|at| object.schema_text(at)).map(str::len).sum::<usize>();
    let over = |what: &str, size: usize, most: usize| {
        (size > most)
            .then(|| format!("{}: {what} {} KiB, and the limit is {} KiB", object.id, size.div_ceil(KIB), most / KIB))
    };
    let proven = over("its data takes", data, 1024 * KIB)
        .or_else(|| over("its annotations take", annotations, 256 * KIB))
        .or_else(|| over("the request takes", whole, 3072 * KIB));
    let finding = match proven {
        Some(message) => Finding::blocked(Check::TooLarge, message),
        // etcd's limit can be raised, and built-in kinds are stored more tightly than JSON.
        None => {
            Finding::warning(Check::TooLarge, over("it takes", whole, 1536 * KIB)?).note("that is etcd's default limit")
        }
    };
    let hint = if object.id.is_crd() {
        "use a build of it without descriptions"
    } else {
        "split it, or keep the bulk in a volume or an image"
    };
    Some(object.blame(finding).hint(hint))
}

fn is_dns(text: &str, most: usize) -> bool {
    let is_label = |label: &str| {
        label.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
            && !(label.is_empty() || label.starts_with('-') || label.ends_with('-'))
    };
    text.len() <= most && text.split('.').all(is_label)
}

fn invalid(object: &Object, at: &str, what: &str, hint: &str) -> Finding {
    Finding::blocked(Check::InvalidValue, format!("{}: {what}", object.id))
        .at(object.place_of(at))
        .about(&object.id)
        .hint(hint)
}

fn name(object: &Object) -> Option<Finding> {
    let name = &object.id.name;
    let (is_valid, rule) = match (object.id.group.as_str(), object.id.kind.as_str()) {
        ("", "Namespace" | "Service") => (is_dns(name, 63) && !name.contains('.'), "at most 63 of a-z, 0-9 and `-`"),
        ("" | "apps" | "batch", _) if object.id.kind != "Event" => {
            (is_dns(name, 253), "at most 253 of a-z, 0-9, `-` and `.`")
        }
        // An aggregated API, like RBAC, has rules of its own; an unexpanded variable is wrong in any.
        (group, _) => (group == RBAC || !name.contains(['$', '{', ' ']), "a-z, 0-9, `-` and `.`"),
    };
    (!is_valid).then(|| invalid(object, "/metadata/name", "its name is not valid", &format!("use {rule}")))
}

fn labels(object: &Object) -> Option<Finding> {
    let is_valid = |text: &str| {
        let is_edge = |mark: char| mark.is_ascii_alphanumeric();
        text.is_empty()
            || (text.len() <= 63
                && text.starts_with(is_edge)
                && text.ends_with(is_edge)
                && text.chars().all(|mark| is_edge(mark) || "-_.".contains(mark)))
    };
    let of_pod = Pod::of(object).map(|pod| (pod.pointer, pod.labels()));
    [("", object.labels())].into_iter().chain(of_pod).find_map(|(above, labels)| {
        let (key, _) = labels.entries().find(|(_, value)| !is_valid(value.text()))?;
        let at = format!("{above}/metadata/labels{}", pointer(&[Step::Key(key)]));
        let hint = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
        Some(invalid(object, &at, &format!("the value of label {key} is not valid"), hint))
    })
}

fn own_pods(object: &Object) -> Option<Finding> {
    let pod = Pod::of(object).filter(|_| object.id.group == "apps")?;
    let hint = "give the pod template every label that the selector asks for";
    (!selector::matches(&object.spec()["selector"], pod.labels()))
        .then(|| invalid(object, "/spec/selector", "its selector does not match its own pod template", hint))
}
