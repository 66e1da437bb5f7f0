//! Live fields that stand in the way of an apply. Server-side apply removes only what its manager set, so it cannot get
//! past a default that the manifest now excludes, nor past what someone put in the place of one of our fields.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::{self, Field};
use super::{defaults, quantity};
use crate::api::{ApiError, MANAGER};
use crate::manifest::{Id, Json};

/// Stands for every item of a list, since the server counts them in an order of its own.
const ITEM: &str = "[]";

pub struct Obstacles<'a> {
    live: &'a Value,
    desired: &'a Value,
    /// The fields of all managers, which show how the items of each list are keyed.
    managed: Value,
}

impl<'a> Obstacles<'a> {
    pub fn new(live: &'a Value, desired: &'a Value) -> Self {
        let mut managed = Value::Null;
        fields::entries(live).iter().for_each(|entry| fields::unite(&mut managed, &entry["fieldsV1"]));
        Self { live, desired, managed }
    }

    /// Those that no refusal would reveal. `lost` are the fields that have drifted. None if a plain apply will do, and
    /// empty if it will not although nothing has to be removed.
    pub fn silent(&self, id: &Id, lost: &[&Field]) -> Option<Vec<Field>> {
        let ours = fields::leaves(fields::applied_by(self.live, MANAGER));
        let renamed = lost.iter().filter_map(|item| self.renamed(item));
        let aliases = ours.iter().filter(|_| !id.is_custom()).filter_map(|field| self.account_alias(field));
        let excluded = self.left_conversion(id).into_iter().chain(self.in_other_form(id));
        let found = Vec::from_iter(BTreeSet::from_iter(renamed.chain(aliases).chain(excluded)));
        (!found.is_empty() || (id.is_custom() && ours.iter().any(|field| self.empties_parent(field)))).then_some(found)
    }

    /// What a refusal may be about, in widening circles: in each field that it names, beside it, and in its list.
    pub fn suspects(&self, refusal: &ApiError) -> Vec<Vec<Field>> {
        let paths = Vec::from_iter(refusal.causes.iter().map(path_of));
        let (mut circles, mut found) = (Vec::new(), Vec::new());
        for steps_up in 0..3 {
            let before = found.len();
            for path in paths.iter().filter(|path| path.len() > steps_up && path[0] != "metadata") {
                let (place, rest) = path.split_at(path.len() - steps_up);
                if steps_up < 2 || rest[0] == ITEM {
                    let strangers = self.matching(place).into_iter().flat_map(|place| self.strangers(&place));
                    found.extend(Vec::from_iter(strangers.filter(|field| !found.contains(field))));
                }
            }
            circles.extend((found.len() > before).then(|| found.clone()));
        }
        circles
    }

    /// The fields at this path that both sides have.
    fn matching(&self, path: &[&str]) -> Vec<Field> {
        path.iter().fold(vec![Field(Vec::new())], |places, name| {
            let below =
                |place: &Field| if *name == ITEM { self.items(place) } else { vec![place.child(&format!("f:{name}"))] };
            let is_shared = |field: &Field| field.value_in(self.live).and(field.value_in(self.desired)).is_some();
            places.iter().flat_map(below).filter(is_shared).collect()
        })
    }

    fn items(&self, list: &Field) -> Vec<Field> {
        let keys = list.within(&self.managed).into_iter().flat_map(Json::entries).map(|(key, _)| key);
        keys.filter(|key| key.starts_with("k:")).map(|key| list.child(key)).collect()
    }

    /// What the live object has right below this field, and the manifest lacks.
    fn strangers(&self, place: &Field) -> Vec<Field> {
        let keys = place.value_in(self.live).into_iter().flat_map(Json::entries);
        let keys = keys.filter(|(key, value)| !defaults::is_default(key, value));
        keys.map(|(key, _)| place.child(&format!("f:{key}")))
            .chain(self.items(place))
            .filter(|field| field.value_in(self.live).is_some() && field.value_in(self.desired).is_none())
            .collect()
    }

    /// To the server, an item with another key is another item. It is ours if it differs in nothing else.
    fn renamed(&self, lost: &Field) -> Option<Field> {
        let mut above = (1..=lost.0.len()).map(|depth| Field(lost.0[..depth].to_vec()));
        let gone = above.find(|field| field.value_in(self.live).is_none())?;
        let (last, list) = gone.0.split_last()?;
        let keys: Value = serde_json::from_str(last.strip_prefix("k:")?).ok()?;
        let wanted = gone.value_in(self.desired)?;
        self.strangers(&Field(list.to_vec())).into_iter().find(|stranger| {
            let item = stranger.value_in(self.live).unwrap_or(&Value::Null);
            wanted.entries().all(|(name, value)| keys.get(name).is_some() || holds(&item[name], value))
        })
    }

    /// A ConfigMap has each key as text or as bytes.
    fn in_other_form(&self, id: &Id) -> Vec<Field> {
        let forms = [["data", "binaryData"], ["binaryData", "data"]].into_iter().filter(|_| id.is("", "ConfigMap"));
        let keys = forms.flat_map(|[wanted, other]| self.desired[wanted].entries().map(move |(key, _)| [other, key]));
        let fields = keys.map(|path| Field(path.map(|name| format!("f:{name}")).into()));
        fields.filter(|field| field.value_in(self.live).is_some() && field.value_in(self.desired).is_none()).collect()
    }

    /// The server copies `serviceAccountName` to `serviceAccount`, and from there back if it is left out.
    fn account_alias(&self, ours: &Field) -> Option<Field> {
        let (last, pod) = ours.0.split_last().filter(|(last, _)| *last == "f:serviceAccountName")?;
        let [name, alias] = [last, "f:serviceAccount"].map(|key| Field(pod.to_vec()).child(key));
        let is_set = |field: &Field, object| field.value_in(object).is_some_and(|value| !value.text().is_empty());
        let has_pod = Field(pod.to_vec()).value_in(self.desired).is_some();
        (has_pod && is_set(&alias, self.live) && !is_set(&name, self.desired) && !is_set(&alias, self.desired))
            .then_some(alias)
    }

    /// A CA that was injected would outlive its conversion webhook. A refusal may name only the CRD's stored versions.
    fn left_conversion(&self, id: &Id) -> Option<Field> {
        let field = Field(["f:spec", "f:conversion"].map(String::from).into());
        let was_ours = field.child("f:webhook").within(fields::applied_by(self.live, MANAGER)).is_some();
        (id.is_crd() && was_ours && field.value_in(self.desired).is_none()).then_some(field)
    }

    /// Where an apply removes the last entry of a map or a list, the server leaves a null.
    fn empties_parent(&self, ours: &Field) -> bool {
        let is_empty = |value: &Value| {
            value.as_object().is_some_and(serde_json::Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
        };
        (1..ours.0.len()).any(|depth| Field(ours.0[..depth].to_vec()).value_in(self.desired).is_some_and(is_empty))
    }
}

/// Whether a live value is the wanted one, but for defaults and dropped zeros.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(map) => map.iter().all(|(key, value)| holds(&live[key], value)),
        Value::Array(items) => items.iter().all(|item| live.items().iter().any(|other| holds(other, item))),
        _ if live.is_null() => *wanted == false || *wanted == "" || *wanted == 0,
        _ => live == wanted || quantity::same(live, wanted),
    }
}

/// `spec.ports[1].name` as `spec`, `ports`, [`ITEM`], `name`. A broken `oneOf` has its field in the message.
fn path_of((field, message): &(String, String)) -> Vec<&str> {
    let quoted = || message.split('"').find(|part| part.starts_with("spec")).unwrap_or("");
    let dotted = if field.is_empty() || field == "<nil>" { quoted() } else { field };
    let steps = dotted.split('.').filter(|step| !step.is_empty()).flat_map(|step| step.split('['));
    steps.map(|step| if step.ends_with(']') { ITEM } else { step }).collect()
}

pub fn without(live: &Value, obstacles: &[Field]) -> Value {
    let mut value = live.clone();
    for field in obstacles {
        field.pointer_in(&value).map(|pointer| value.remove_at(&pointer));
    }
    value
}
