//! The values in live objects that a changed CRD would drop, or could no longer read.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::crd_risks::{FieldChange, Path, Risk, crd_risks, preserves, type_name};
use super::schema::type_of;
use crate::api::{MANAGER, Projection, Selector};
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::manifest::crd::Crd;
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Index, Json, Migration, Object};
use crate::snapshot::{Asking, Observed, Snapshot};
use crate::ssa::fields;
use crate::stack::Stack;

const MOST_RISKS_SHOWN: usize = 8;

#[derive(Default)]
pub struct Stranded {
    /// One for each change that loses values, or may.
    pub notes: Vec<String>,
    /// The objects that lose them.
    pub holders: BTreeSet<Id>,
    /// The live objects could not be read.
    pub is_unread: bool,
    /// Changes that lose only a part of the status, which the operator writes anew.
    pub in_status: Vec<String>,
}

/// The findings that block the write of the CRD at `index`, before any waiver. `writes` are the objects that the run
/// creates or changes.
pub fn crd_losses(snapshot: &Snapshot, stack: &Stack, index: Index, writes: &BTreeSet<Index>) -> Asking<Vec<Finding>> {
    let (crd, kind) = (&stack.objects[index], Crd(stack.objects[index].value()).group_kind());
    let blocked =
        |message: &str| crd.blame(Finding::blocked(Check::CrdFieldInUse, format!("CRD {} {message}", crd.id.name)));
    let may_be_there = || snapshot.apis.preferred(&kind).is_some() || snapshot.apis.stale.contains(&kind.group);
    // A plan has the metadata of each object already, so a new CRD costs no request.
    let found = match snapshot.object(&crd.id, "", Projection::Metadata)? {
        Observed::Present(_) => snapshot.object(&crd.id, "", Projection::Full)?,
        Observed::Unknown(_) if !may_be_there() && !snapshot.stored.inventory.objects.contains_key(&crd.id) => {
            Observed::Absent
        }
        other => other,
    };
    let old = match found {
        Observed::Present(old) => old,
        Observed::Absent => return Ok(Vec::new()),
        Observed::Unknown(_) => {
            let hint = "run again once it can be read; to take the risk, pass --allow crd-field-in-use";
            return Ok(vec![
                blocked("cannot be read, so the new one may drop fields that live objects use").hint(hint),
            ]);
        }
    };
    let Stranded { notes, .. } = stranded(snapshot, old, &crd.full(), &written(stack, crd, writes))?;
    let hint = "move those objects off the fields first; to lose the values, pass --allow crd-field-in-use";
    let finding = blocked("drops or retypes fields that live objects use").hint(hint);
    Ok(Vec::from_iter((!notes.is_empty()).then(|| Finding { notes: shortened(notes), ..finding })))
}

/// The objects of a CRD that the run writes.
pub(super) fn written<'a>(stack: &'a Stack, crd: &Object, writes: &BTreeSet<Index>) -> Vec<&'a Object> {
    let of_kind = stack.objects.of_kind(Crd(crd.value()).group(), Crd(crd.value()).kind());
    of_kind.filter(|(index, _)| writes.contains(index)).map(|(_, object)| object).collect()
}

/// `old` and `new` are whole CRDs, and `written` the objects of that kind which are written along with the new one.
pub fn stranded(snapshot: &Snapshot, old: &Value, new: &Value, written: &[&Object]) -> Asking<Stranded> {
    let mut stranded = Stranded::default();
    let migration = Migration::between(old, new);
    for risk in crd_risks(old, new) {
        let Risk::Field { version, storage, path, change } = &risk else { continue };
        if matches!(change, FieldChange::Tightened(_)) {
            continue;
        }
        // A conversion webhook may move a value to another field. What no version serves is left to it.
        let converted = match migration.iter().find(|one| one.stored.contains(version) && Crd(old).converts()) {
            Some(_) if !Crd(old).served().any(|served| served == version) => continue,
            Some(migration) => by_uid(snapshot, &Crd(old).resource(&migration.served))?,
            None => HashMap::new(),
        };
        // With no conversion, the storage version shows the objects of one that is not served.
        let unconverted = Crd(old).storage().filter(|_| !Crd(old).converts()).map(|storage| storage["name"].text());
        let served = std::iter::once(&**version)
            .chain(unconverted)
            .find_map(|name| snapshot.apis.find(&Crd(old).resource(name).api));
        let listed =
            served.map(|resource| snapshot.list(resource, Selector::default(), Projection::Full)).transpose()?;
        let Some(Ok(listed)) = listed else {
            if path.is_status() {
                stranded.in_status.push(risk.to_string());
            } else {
                stranded.is_unread = true;
                stranded.notes.push(format!("{risk}; the live objects could not be read, and may set it"));
            }
            continue;
        };
        let (mut holders, mut is_in_status) = (BTreeSet::new(), false);
        let mut judge = |id: &Id, object: &Value| {
            if loses(object, path, change) && path.is_status() {
                is_in_status = true;
            } else if loses(object, path, change) {
                holders.insert(id.clone());
            }
        };
        let is_moved = |live: &Value| {
            converted
                .get(live["metadata"]["uid"].text())
                .is_some_and(|after| path.values(live).iter().all(|value| is_within(value, after)))
        };
        for live in listed.iter().filter(|live| !is_moved(live)) {
            let id = Id::of(&Crd(old).group_kind(), live);
            if written.iter().any(|object| object.id == id) {
                judge(&id, &left_by_apply(live))
            } else {
                judge(&id, live)
            }
        }
        // The schema check compares a manifest with its own version only.
        let converted = written.iter().filter(|object| storage.is_some() && object.version == *version);
        converted.for_each(|object| judge(&object.id, object.value()));
        stranded.in_status.extend(is_in_status.then(|| risk.to_string()));
        stranded.notes.extend((!holders.is_empty()).then(|| format!("{risk}, and is set in {}", abridge(&holders, 3))));
        stranded.holders.extend(holders);
    }
    Ok(stranded)
}

/// Empty if the objects cannot be listed.
fn by_uid<'a>(snapshot: &'a Snapshot, resource: &Resource) -> Asking<HashMap<&'a str, &'a Value>> {
    let listed = snapshot.list(resource, Selector::default(), Projection::Full)?.unwrap_or_default();
    Ok(listed.iter().map(|live| (live["metadata"]["uid"].text(), &**live)).collect())
}

/// Whether each scalar of `value` is somewhere in an object, perhaps as a key or a part of a text.
fn is_within(value: &Value, object: &Value) -> bool {
    let content =
        object.entries().filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(key)).map(|(_, part)| part);
    let text = String::from_iter(content.chain([&object["metadata"]["annotations"]]).map(Value::to_string));
    let mut is_found = true;
    value.walk(&mut |_, part| {
        is_found &=
            part.is_object() || part.is_array() || part.is_null() || text.contains(part.to_string().trim_matches('"'));
    });
    is_found
}

/// The fields of a live object that others have set beside ours. Adoption takes over all of them.
fn left_by_apply(live: &Value) -> Value {
    let mut theirs = Value::Null;
    if !fields::applied_by(live, MANAGER).is_null() {
        let others = fields::entries(live).iter().filter(|entry| entry["manager"] != MANAGER);
        others.for_each(|entry| fields::unite(&mut theirs, &entry["fieldsV1"]));
    }
    fields::extract(live, &theirs)
}

fn loses(object: &Value, path: &Path, change: &FieldChange) -> bool {
    path.values(object).into_iter().any(|value| match change {
        FieldChange::Removed(default) => value != default,
        FieldChange::Retyped { to, .. } => !has_type(value, to),
        FieldChange::Tightened(_) => false,
        FieldChange::Closed { declared, schema } => {
            let implicit = if path.0.is_empty() { &["apiVersion", "kind", "metadata", "status"][..] } else { &[] };
            drops(schema, value, false, &|key| implicit.contains(&key) || declared.iter().any(|name| name == key))
        }
    })
}

fn has_type(value: &Value, name: &str) -> bool {
    name.is_empty() || name.contains(type_of(value)) || (name == "number" && value.is_number())
}

/// Whether the server would prune any of `value`, or find it of the wrong type. It skips the top keys that `is_spared`.
/// A list that keeps unknown fields passes that on to its items, which are then `is_open`.
fn drops(schema: &Value, value: &Value, is_open: bool, is_spared: &dyn Fn(&str) -> bool) -> bool {
    let (is_open, additional) = (is_open || preserves(schema), &schema["additionalProperties"]);
    let is_implicit = |key: &str| {
        schema["x-kubernetes-embedded-resource"] == true && matches!(key, "apiVersion" | "kind" | "metadata")
    };
    let drops_entry = |(key, child): (&str, &Value)| match schema["properties"].get(key) {
        _ if is_spared(key) || is_implicit(key) => false,
        Some(known) => drops(known, child, false, &|_| false),
        None if additional.is_object() || *additional == true => drops(additional, child, false, &|_| false),
        None => !is_open,
    };
    !value.is_null()
        && (!has_type(value, type_name(schema))
            || value.entries().any(drops_entry)
            || value.items().iter().any(|item| drops(&schema["items"], item, is_open, &|_| false)))
}

pub(super) fn shortened(mut notes: Vec<String>) -> Vec<String> {
    if notes.len() > MOST_RISKS_SHOWN {
        let more = notes.split_off(MOST_RISKS_SHOWN).len();
        notes.push(format!("and {}", count(more, "more change")));
    }
    notes
}
