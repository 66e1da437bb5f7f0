//! Masks by place: a field that was filled with a secret is private, whatever it holds now.

use std::collections::HashSet;

use serde_json::Value;

use crate::manifest::{Json, Step, pointer};
use crate::redact::values_at;

/// JSON pointers to the secret and the random values on each side of a change.
pub struct SecretFields {
    /// None if any field may have held one.
    pub before: Option<Vec<String>>,
    pub after: Vec<String>,
}

impl SecretFields {
    pub fn none() -> Self {
        Self { before: Some(Vec::new()), after: Vec::new() }
    }

    /// What these fields hold, on either side.
    pub(super) fn values(&self, [before, after]: &[Option<Value>; 2]) -> HashSet<String> {
        let before = before.iter().flat_map(|before| values_at(before, self.before.iter().flatten()));
        let all = before.chain(after.iter().flat_map(|after| values_at(after, &self.after)));
        all.filter(|value| !value.is_empty()).collect()
    }

    /// Pointers to the values that leave, and that may be secrets whose exact place is not known. Others insert items
    /// into live lists, so an earlier secret may be in any item of its list.
    pub(super) fn strays(&self, [before, after]: &[Option<Value>; 2]) -> Vec<String> {
        let (Some(before), after) = (before, after.as_ref().unwrap_or(&Value::Null)) else { return Vec::new() };
        let present = values_at(after, &self.after);
        let is_lost = |field: &&String| {
            let held = values_at(before, [field]);
            held.is_empty() || held.iter().any(|value| !present.contains(value))
        };
        let lost = self.before.as_ref().map(|fields| Vec::from_iter(fields.iter().filter(is_lost)));
        if lost.as_ref().is_some_and(Vec::is_empty) {
            return Vec::new();
        }
        let staying = HashSet::<String>::from_iter(values_at(after, [""]));
        let mut strays = Vec::new();
        before.walk(&mut |path, value| {
            let is_suspect = match &lost {
                Some(fields) => fields.iter().any(|field| is_within(path, field)),
                None => !matches!(path.last(), Some(Step::Key("apiVersion" | "kind" | "name" | "namespace" | "image"))),
            };
            if is_suspect && value.as_str().is_some_and(|text| !staying.contains(text)) {
                strays.push(pointer(path));
            }
        });
        strays
    }
}

/// Whether the path is at or below the field, in any item of the lists on the way.
fn is_within(path: &[Step<'_>], field: &str) -> bool {
    let mut steps = path.iter();
    field.split('/').skip(1).all(|token| match steps.next() {
        Some(Step::Key(key)) => *key == token.replace("~1", "/").replace("~0", "~"),
        Some(Step::Item(_)) => true,
        None => false,
    })
}
