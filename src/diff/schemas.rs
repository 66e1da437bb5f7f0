//! How the schemas of two CRDs differ in meaning: one line for each field, and one for all the prose.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::diagnostic::{abridge, count};
use crate::manifest::Json;
use crate::manifest::crd::Crd;

const SCHEMA: &str = "/schema/openAPIV3Schema";
const RULES: &str = "x-kubernetes-validations";
const PROSE: [&str; 4] = ["description", "example", "externalDocs", "title"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Removed,
    Changed,
    Added,
    Prose,
}

pub struct Line {
    pub kind: Kind,
    pub text: String,
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.kind {
            Kind::Removed => '-',
            Kind::Added => '+',
            Kind::Changed | Kind::Prose => '!',
        };
        write!(out, "{sign} {}", self.text.replace('\n', " "))
    }
}

pub fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition" && object["apiVersion"] == "apiextensions.k8s.io/v1"
}

/// Leaves what [`compare`] does not cover.
pub fn strip(crd: &mut Value) {
    for version in crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten() {
        if version.remove_at(SCHEMA).is_some() && version["schema"].entries().next().is_none() {
            version.remove_at("/schema");
        }
    }
}

/// Either is null if there is no such CRD. A new version is compared with the one that was stored.
pub fn compare(old: &Value, new: &Value) -> Vec<Line> {
    let (old, new, mut lines) = (Crd(old), Crd(new), Vec::new());
    let whole = |kind, version: &Value, verb: &str| {
        let fields = count(fields_below(version.pointer(SCHEMA)?), "field");
        Some(Line { kind, text: format!("the schema of {} is {verb}, with {fields}", version["name"].text()) })
    };
    let gone = old.versions().iter().filter(|version| new.position(version["name"].text()).is_none());
    lines.extend(gone.filter_map(|version| whole(Kind::Removed, version, "removed")));
    for after in new.versions() {
        let name = after["name"].text();
        let same = old.position(name).and_then(|position| old.versions().get(position));
        lines.extend(same.is_none().then(|| whole(Kind::Added, after, "added")).flatten());
        let Some(before) = same.or(old.storage()) else { continue };
        let label =
            if same.is_some() { format!("in {name}") } else { format!("in {name} against {}", before["name"].text()) };
        let mut walk = Walk { label, lines: &mut lines, reworded: 0 };
        let [before, after] = [before, after].map(|version| version.pointer(SCHEMA).unwrap_or(&Value::Null));
        walk.field("", before, after);
        if let Walk { label, reworded: reworded @ 1.., .. } = walk {
            lines.push(Line {
                kind: Kind::Prose,
                text: format!("{label}, only the wording changes in {}", count(reworded, "field")),
            });
        }
    }
    lines
}

struct Walk<'a> {
    label: String,
    lines: &'a mut Vec<Line>,
    reworded: usize,
}

impl Walk<'_> {
    fn say(&mut self, kind: Kind, path: &str, what: String) {
        let path = if path.is_empty() { "the object" } else { path.trim_start_matches('.') };
        self.lines.push(Line { kind, text: format!("{}, {path} {what}", self.label) });
    }

    fn field(&mut self, path: &str, old: &Value, new: &Value) {
        if old == new {
            return;
        }
        let is_nested = |key: &str| {
            key == "properties"
                || (["items", "additionalProperties"].contains(&key) && old[key].is_object() && new[key].is_object())
        };
        let differing =
            Vec::from_iter(keys(old, new).into_iter().filter(|key| old[key] != new[key] && !is_nested(key)));
        let changes = Vec::from_iter(differing.iter().flat_map(|key| keyword(key, &old[key], &new[key])));
        if !changes.is_empty() {
            self.say(Kind::Changed, path, changes.join("; "));
        } else if !differing.is_empty() {
            self.reworded += 1;
        }
        let (before, after) = (&old["properties"], &new["properties"]);
        for name in keys(before, after) {
            let path = format!("{path}.{name}");
            match (before.get(name), after.get(name)) {
                (Some(before), Some(after)) => self.field(&path, before, after),
                (None, Some(after)) => self.say(Kind::Added, &path, format!("is added: {}", outline(after))),
                (_, None) => self.say(Kind::Removed, &path, "is removed".into()),
            }
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| is_nested(key)) {
            self.field(&format!("{path}[*]"), &old[key], &new[key]);
        }
    }
}

fn keys<'a>(one: &'a Value, other: &'a Value) -> BTreeSet<&'a str> {
    one.entries().chain(other.entries()).map(|(key, _)| key).collect()
}

/// What a change of one keyword means. Nothing, if only prose or an order has changed.
fn keyword(key: &str, old: &Value, new: &Value) -> Vec<String> {
    let meaning = |item: &Value| match key {
        RULES => {
            item["rule"].text().split_whitespace().collect::<Vec<_>>().join(" ")
                + if item["optionalOldSelf"] == true { " (optionalOldSelf)" } else { "" }
        }
        "required" => format!("`{}`", item.text()),
        _ => item.to_string(),
    };
    let only_in = |one: &Value, other: &Value| {
        let known = BTreeSet::from_iter(other.items().iter().map(meaning));
        Vec::from_iter(one.items().iter().map(meaning).filter(|item| !known.contains(item)))
    };
    let listed = |added: &str, removed: &str| {
        let sides = [(added, only_in(new, old)), (removed, only_in(old, new))];
        sides
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(words, items)| format!("{words} {}", abridge(items, 20)))
            .collect()
    };
    let shown = |value: &Value| if key == "default" || !value.is_object() { value.to_string() } else { outline(value) };
    match key {
        _ if PROSE.contains(&key) => Vec::new(),
        "required" => listed("now requires", "no longer requires"),
        RULES => listed("has a new validation rule:", "drops the validation rule:"),
        "enum" if old.is_array() && new.is_array() => listed("now also allows", "allows fewer values: no longer"),
        "type" => vec![format!("changes from {} to {}", old.text_or("any"), new.text_or("any"))],
        _ if old.is_null() => vec![format!("now has {key} {}", shown(new))],
        _ if new.is_null() => vec![format!("no longer has {key} {}", shown(old))],
        _ => vec![format!("now has {key} {} in place of {}", shown(new), shown(old))],
    }
}

/// `object with 3 fields`, `integer, default 1`
fn outline(schema: &Value) -> String {
    let mut text = schema["type"].text_or("any").to_owned();
    if let fields @ 1.. = fields_below(schema) {
        text += &format!(" with {}", count(fields, "field"));
    }
    let is_bound = |key: &str| {
        !["type", "properties", "items", "additionalProperties", RULES].contains(&key) && !PROSE.contains(&key)
    };
    text.extend(schema.entries().filter(|(key, _)| is_bound(key)).map(|(key, value)| format!(", {key} {value}")));
    text.extend(schema[RULES].items().iter().map(|rule| format!(", rule {}", rule["rule"].text())));
    text
}

fn fields_below(schema: &Value) -> usize {
    let nested = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)).map(fields_below);
    schema["properties"].entries().map(|(_, field)| 1 + fields_below(field)).chain(nested).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(versions: &[(&str, &str)]) -> Value {
        let version = |(name, spec): &(&str, &str)| {
            format!("{{name: {name}, storage: true, schema: {{openAPIV3Schema: {{properties: {{spec: {spec}}}}}}}}}")
        };
        serde_yaml::from_str(&format!("spec: {{versions: [{}]}}", abridge(versions.iter().map(version), 9))).unwrap()
    }

    fn lines(old: &Value, new: &Value) -> Vec<String> {
        compare(old, new).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn each_change_of_a_field_is_one_line_with_its_rule() {
        for (old, new, expected) in [
            (
                "{description: a, required: [a, b]}",
                "{description: b, required: [b, a]}",
                "! in v1, only the wording changes in 1 field",
            ),
            ("{properties: {description: {}}}", "{}", "- in v1, spec.description is removed"),
            (
                "{}",
                "{properties: {a: {type: integer, description: a, minimum: 1}}}",
                "+ in v1, spec.a is added: integer, minimum 1",
            ),
            (
                "{}",
                "{properties: {a: {type: array, items: {properties: {b: {}}}}}}",
                "+ in v1, spec.a is added: array with 1 field",
            ),
            (
                "{maximum: 9}",
                "{maximum: 5, required: [a]}",
                "! in v1, spec now has maximum 5 in place of 9; now requires `a`",
            ),
            (
                "{items: {enum: [a, b]}}",
                "{items: {enum: [a]}}",
                "! in v1, spec[*] allows fewer values: no longer \"b\"",
            ),
            ("{type: string}", "{type: object}", "! in v1, spec changes from string to object"),
            ("{default: 1}", "{}", "! in v1, spec no longer has default 1"),
            (
                "{}",
                "{x-kubernetes-validations: [{rule: self == oldSelf}]}",
                "! in v1, spec has a new validation rule: self == oldSelf",
            ),
        ] {
            assert_eq!(lines(&crd(&[("v1", old)]), &crd(&[("v1", new)])), [expected]);
        }
    }

    #[test]
    fn a_new_version_is_compared_with_the_stored_one() {
        let (old, new) = (crd(&[("v1", "{properties: {a: {}}}")]), crd(&[("v2", "{}")]));
        let added = "+ the schema of v2 is added, with 1 field";
        assert_eq!(
            lines(&old, &new),
            ["- the schema of v1 is removed, with 2 fields", added, "- in v2 against v1, spec.a is removed"]
        );
        assert_eq!(lines(&Value::Null, &new), [added]);
    }
}
