//! What a change to a CRD puts at risk, from the two definitions alone. Descriptions and additions are no risk.

use std::fmt;

use semver::Version;
use serde_json::Value;

use crate::manifest::crd::Crd;
use crate::manifest::{Json, Migration};

/// The keys from an object's root to a field, with None for any item of a list or any value of a map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path(pub Vec<Option<String>>);

#[derive(Clone, Debug, PartialEq)]
pub enum Risk {
    ScopeChanged {
        from: String,
        to: String,
    },
    Downgrade {
        key: String,
        from: Version,
        to: Version,
    },
    StoredVersionRemoved(String),
    VersionUnserved(String),
    /// With `storage`, the change is from `version` to that one, in which objects will be stored.
    Field {
        version: String,
        storage: Option<String>,
        path: Path,
        change: FieldChange,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldChange {
    /// With the default that it had, or null.
    Removed(Value),
    Retyped {
        from: String,
        to: String,
    },
    Tightened(String),
    /// It kept any key beside those that it `declared`, and now keeps only what `schema` allows.
    Closed {
        declared: Vec<String>,
        schema: Value,
    },
}

/// Both are whole CRDs. If `old` has no status, its storage version counts as stored.
pub fn crd_risks(old: &Value, new: &Value) -> Vec<Risk> {
    let mut risks: Vec<Risk> = downgrade(old, new).into_iter().collect();
    if Crd(old).namespaced() != Crd(new).namespaced() {
        let scope = |crd: &Value| crd["spec"]["scope"].text().into();
        risks.push(Risk::ScopeChanged { from: scope(old), to: scope(new) });
    }
    let storage = Crd(new).storage().filter(|_| Crd(new).conversion_client().is_null());
    // The flag of v1beta1 keeps undeclared fields at every depth, whatever the schema says.
    let starts_pruning = old["spec"]["preserveUnknownFields"] == true && new["spec"]["preserveUnknownFields"] != true;
    let migration = Migration::between(old, new);
    for before in Crd(old).versions() {
        let name = before["name"].text();
        let is_stored =
            before["storage"] == true || old["status"]["storedVersions"].texts().any(|stored| stored == name);
        let mut compare_with = |after: &Value| {
            let storage = (after["name"] != name).then(|| after["name"].text().to_owned());
            let mut report = |path: &Path, change: FieldChange| {
                if storage.is_none() || !matches!(change, FieldChange::Tightened(_)) {
                    risks.push(Risk::Field {
                        version: name.into(),
                        storage: storage.clone(),
                        path: path.clone(),
                        change,
                    });
                }
            };
            let (before, after) = (&before["schema"]["openAPIV3Schema"], &after["schema"]["openAPIV3Schema"]);
            if starts_pruning {
                report(&Path::default(), FieldChange::Closed { declared: Vec::new(), schema: after.clone() });
            }
            compare(before, after, &mut Path::default(), &mut report);
        };
        let after = Crd(new).versions().iter().find(|after| after["name"] == name);
        after.filter(|after| is_stored || after["served"] == true).map(&mut compare_with);
        let is_new_storage = |storage: &&Value| {
            let was_storage = Crd(old).storage().is_some_and(|old| old["name"] == storage["name"]);
            is_stored && storage["name"] != name && (!was_storage || Crd(old).converts())
        };
        // A migration stores the objects anew while the old definition still holds.
        let migrated = migration.iter().find(|migration| migration.stored.iter().any(|stored| stored == name));
        let migrated = migrated.and_then(|migration| Crd(old).versions().get(Crd(old).position(&migration.storage)?));
        migrated.or(storage.filter(is_new_storage)).map(compare_with);
        if after.is_none() && is_stored {
            risks.push(Risk::StoredVersionRemoved(name.into()));
        } else if before["served"] == true && after.is_none_or(|after| after["served"] != true) {
            risks.push(Risk::VersionUnserved(name.into()));
        }
    }
    risks
}

/// Many projects stamp their release on a CRD, under a key that ends in `version`.
pub(super) fn downgrade(old: &Value, new: &Value) -> Option<Risk> {
    let release = |value: &Value| value.text().trim_start_matches('v').parse::<Version>().ok();
    ["labels", "annotations"].into_iter().find_map(|map| {
        old["metadata"][map].entries().find_map(|(key, before)| {
            // controller-gen stamps its own release, which says nothing of the CRD's.
            let is_release =
                (key.ends_with("/version") || key.ends_with("/bundle-version")) && !key.starts_with("controller-gen.");
            let (from, to) = (release(before)?, release(&new["metadata"][map][key])?);
            // A build from git is often stamped 0.0.0, whatever its age.
            let is_stamped: bool = (to.major, to.minor, to.patch) != (0, 0, 0);
            (is_release && is_stamped && to.cmp_precedence(&from).is_lt()).then(|| Risk::Downgrade {
                key: key.into(),
                from,
                to,
            })
        })
    })
}

pub(super) fn type_name(schema: &Value) -> &str {
    if schema["x-kubernetes-int-or-string"] == true { "integer or string" } else { schema["type"].text() }
}

fn compare(old: &Value, new: &Value, path: &mut Path, report: &mut impl FnMut(&Path, FieldChange)) {
    if !old.is_object() || !new.is_object() {
        return;
    }
    match (type_name(old), type_name(new)) {
        (_, "") | ("integer", "number") | ("integer" | "string", "integer or string") => {}
        (from, to) if from == to => {}
        (from, to) => {
            return report(
                path,
                FieldChange::Retyped { from: if from.is_empty() { "any" } else { from }.into(), to: to.into() },
            );
        }
    }
    for bound in tightened(old, new) {
        report(path, FieldChange::Tightened(bound));
    }
    if closes(old, new) {
        let declared = old["properties"].entries().map(|(name, _)| name.into()).collect();
        report(path, FieldChange::Closed { declared, schema: new.clone() });
    }
    let is_open = preserves(new) || new["additionalProperties"] == true;
    for (name, before) in old["properties"].entries() {
        let is_implicit = path.0.is_empty() && matches!(name, "apiVersion" | "kind" | "metadata");
        path.0.push(Some(name.into()));
        match new["properties"].get(name).or(new.get("additionalProperties").filter(|any| any.is_object())) {
            Some(after) => compare(before, after, path, report),
            None if is_open || is_implicit => {}
            None => report(path, FieldChange::Removed(before["default"].clone())),
        }
        path.0.pop();
    }
    path.0.push(None);
    for key in ["items", "additionalProperties"] {
        compare(&old[key], &new[key], path, report);
    }
    path.0.pop();
}

/// Whether `new` may prune or refuse something that `old` kept without declaring it.
fn closes(old: &Value, new: &Value) -> bool {
    let (before, after) = (&old["additionalProperties"], &new["additionalProperties"]);
    let declares_more = || new["properties"].entries().any(|(name, _)| old["properties"].get(name).is_none());
    let keeps_all = preserves(new) && after.is_null() && new["items"] == old["items"];
    let keeps_alike = (before.is_object() && after.is_object()) || (*before == true && *after == true);
    (preserves(old) || before.is_object() || *before == true) && (declares_more() || !(keeps_all || keeps_alike))
}

pub(super) fn preserves(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

fn tightened(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for name in new["required"].texts() {
        if !old["required"].texts().any(|before| before == name) && new["properties"][name]["default"].is_null() {
            found.push(format!("now requires `{name}`"));
        }
    }
    let (before, after) = (old["enum"].items(), new["enum"].items());
    if !after.is_empty() && (before.is_empty() || before.iter().any(|choice| !after.contains(choice))) {
        found.push("allows fewer values".into());
    }
    for (keys, sign) in [
        (["minimum", "minLength", "minItems", "minProperties"], 1.0),
        (["maximum", "maxLength", "maxItems", "maxProperties"], -1.0),
    ] {
        for key in keys {
            if new[key]
                .as_f64()
                .is_some_and(|after| old[key].as_f64().is_none_or(|before| (after - before) * sign > 0.0))
            {
                found.push(format!("now has {key} {}", new[key]));
            }
        }
    }
    if new["pattern"].is_string() && new["pattern"] != old["pattern"] {
        found.push("has a new pattern".into());
    }
    let had =
        |rule: &Value| old["x-kubernetes-validations"].items().iter().any(|before| before["rule"] == rule["rule"]);
    if !new["x-kubernetes-validations"].items().iter().all(had) {
        found.push("has a new validation rule".into());
    }
    found
}

impl Path {
    /// What an object holds at this path.
    pub fn values<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        self.0.iter().fold(vec![object], |nodes, step| match step {
            Some(key) => nodes.into_iter().filter_map(|node| node.get(key)).collect(),
            None => nodes
                .into_iter()
                .flat_map(|node| node.items().iter().chain(node.entries().map(|(_, value)| value)))
                .collect(),
        })
    }

    pub fn is_status(&self) -> bool {
        self.0.first().is_some_and(|first| first.as_deref() == Some("status"))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Some(key) => write!(out, "{}{key}", if depth == 0 { "" } else { "." })?,
                None => out.write_str("[*]")?,
            }
        }
        if self.0.is_empty() { out.write_str("the object") } else { Ok(()) }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ScopeChanged { from, to } => write!(out, "the scope changes from {from} to {to}"),
            Self::Downgrade { key, from, to } => write!(out, "{key} goes down from {from} to {to}"),
            Self::StoredVersionRemoved(version) => write!(out, "the stored version {version} is removed"),
            Self::VersionUnserved(version) => write!(out, "{version} is no longer served"),
            Self::Field { version, storage, path, change } => {
                match storage {
                    Some(storage) => write!(out, "from {version} to the storage version {storage}, {path} ")?,
                    None => write!(out, "in {version}, {path} ")?,
                }
                match change {
                    FieldChange::Removed(_) => out.write_str("is removed"),
                    FieldChange::Retyped { from, to } => write!(out, "changes from {from} to {to}"),
                    FieldChange::Tightened(bound) => out.write_str(bound),
                    FieldChange::Closed { .. } => out.write_str("no longer keeps all unknown fields"),
                }
            }
        }
    }
}
