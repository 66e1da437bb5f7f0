//! A bundle's stored rendering: gzipped JSON in Secrets beside the inventory. They are named by their content, and
//! never change.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::format::{Hash, RenderingRef};
use super::location::InventoryRef;
use super::stored::{MOST_BYTES, PART_BYTES};
use crate::diagnostic::Place;
use crate::manifest::discovery::Resource;
use crate::manifest::{Gvk, Id, Json, Object, hook};
use crate::stack::{Bundle, Fingerprint};

const FORMAT: &str = "1";
const KEY: &str = "rendering.json.gz";
/// The `type` of each part.
pub const TYPE: &str = "lockstep.dev/rendering";
/// The label on each part, whose value is the stack's name.
pub const RENDERING_OF: &str = "lockstep.dev/rendering-of";
const FORMAT_LABEL: &str = "lockstep.dev/format";

/// Format 1. Every object has its final namespace, its patches and its image pins.
#[derive(Clone, Default)]
pub struct Rendering {
    /// For the objects of a kind whose scope was not known, and that name none.
    pub namespace: String,
    /// With the install and upgrade hooks, and with the random values that the cluster has.
    pub objects: Vec<Object>,
    /// Those that run on a delete, a rollback or a test, and on no install or upgrade.
    pub hooks: Vec<Object>,
    /// Of a chart.
    pub fingerprint: Option<Fingerprint>,
    pub bundle: Option<Bundle>,
}

#[derive(Serialize, Deserialize)]
struct Wire<List> {
    namespace: String,
    objects: List,
    #[serde(skip_serializing_if = "Option::is_none")]
    hooks: Option<List>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bundle: Option<Bundle>,
}

/// Written one at a time, since all their text together may be many megabytes.
struct Streamed<'a>(&'a [Object]);

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().filter_map(WireObject::of))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireObject {
    manifest: Box<RawValue>,
    place: Place,
    /// For each random field: what a second rendering had there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    generated: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secret_fields: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    chosen_keys: Vec<String>,
}

impl WireObject {
    fn of(object: &Object) -> Option<Self> {
        let second = object.second_rendering.as_deref().unwrap_or(object).value();
        let with_second = |pointer: &String| (pointer.clone(), second.pointer(pointer).cloned().unwrap_or_default());
        Some(Self {
            manifest: RawValue::from_string(object.json_of(object.value())).ok()?,
            place: object.place.clone(),
            generated: object.generated.iter().map(with_second).collect(),
            secret_fields: object.secret_fields.clone(),
            chosen_keys: object.chosen_keys.clone(),
        })
    }

    fn open(self) -> Option<Object> {
        let mut object = Object::new(serde_json::from_str(self.manifest.get()).ok()?, self.place).ok()?;
        if !self.generated.is_empty() {
            let mut second = object.clone();
            for (pointer, other) in &self.generated {
                second.edit(|value| value.pointer_mut(pointer).into_iter().for_each(|slot| *slot = other.clone()));
            }
            object.second_rendering = Some(Arc::new(second));
        }
        (object.generated, object.secret_fields) = (self.generated.into_keys().collect(), self.secret_fields);
        object.chosen_keys = self.chosen_keys;
        Some(object)
    }
}

pub fn resource() -> Resource {
    Resource { api: Gvk::new("v1", "Secret"), plural: "secrets".into(), namespaced: true }
}

impl RenderingRef {
    /// Its Secrets, in order.
    pub fn ids(&self, location: &InventoryRef) -> impl Iterator<Item = Id> {
        let name = |part| format!("{}.{}.{part}", location.object_name(), self.hash.as_str());
        (1..=self.parts).map(move |part| Id::core("Secret", &location.namespace, &name(part)))
    }
}

impl Rendering {
    /// Whether both would do the same to a cluster, however they came about.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let is_same = |one: &[Object], other: &[Object]| {
            let is_same = |(one, other): (&Object, &Object)| {
                one.same_content(other) && one.private_fields().eq(other.private_fields())
            };
            one.len() == other.len() && one.iter().zip(other).all(is_same)
        };
        self.namespace == other.namespace
            && json!(self.bundle) == json!(other.bundle)
            && is_same(&self.objects, &other.objects)
            && is_same(&self.hooks, &other.hooks)
    }

    /// The name is in the inventory, which more people may read. `salt` keeps them from guessing a password by it.
    pub fn encode(&self, location: &InventoryRef, salt: &[u8; 16]) -> (RenderingRef, Vec<Value>) {
        let wire = Wire {
            namespace: self.namespace.clone(),
            objects: Streamed(&self.objects),
            hooks: (!self.hooks.is_empty()).then_some(Streamed(&self.hooks)),
            fingerprint: self.fingerprint.clone(),
            bundle: self.bundle.clone(),
        };
        let mut packer =
            flate2::GzBuilder::new().comment(hex::encode(salt)).write(Vec::new(), flate2::Compression::fast());
        // Neither can fail: the keys are strings, and the sink is memory.
        let _ = serde_json::to_writer(BufWriter::new(&mut packer), &wire);
        let packed = packer.finish().unwrap_or_default();
        let parts = u16::try_from(packed.chunks(PART_BYTES).len()).unwrap_or(u16::MAX);
        let hookless = !self.objects.iter().chain(&self.hooks).any(hook::runs_on_demand);
        let reference = RenderingRef { hash: Hash::of(&packed), parts, hookless };
        let part = |(id, chunk): (Id, &[u8])| {
            let labels = json!({RENDERING_OF: location.name, FORMAT_LABEL: FORMAT});
            json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"namespace": id.namespace, "name": id.name, "labels": labels},
                "type": TYPE,
                "immutable": true,
                "data": {KEY: BASE64_STANDARD.encode(chunk)},
            })
        };
        let parts = reference.ids(location).zip(packed.chunks(PART_BYTES)).map(part).collect();
        (reference, parts)
    }

    /// The error quotes nothing of the content.
    pub fn decode(reference: &RenderingRef, parts: &[&Value]) -> Result<Self, &'static str> {
        if parts.iter().any(|part| part["metadata"]["labels"][FORMAT_LABEL].as_str().is_some_and(|one| one != FORMAT)) {
            return Err("it has a format that only a newer lockstep can read");
        }
        let open = || {
            let (mut packed, mut text) = (Vec::new(), Vec::new());
            for part in parts {
                BASE64_STANDARD.decode_vec(part["data"][KEY].text(), &mut packed).ok()?;
            }
            (Hash::of(&packed) == reference.hash).then_some(())?;
            flate2::read::GzDecoder::new(packed.as_slice()).take(MOST_BYTES).read_to_end(&mut text).ok()?;
            let Wire { namespace, objects, hooks, fingerprint, bundle } = serde_json::from_slice(&text).ok()?;
            let opened = |objects: Vec<WireObject>| objects.into_iter().map(WireObject::open).collect::<Option<_>>();
            Some(Self {
                namespace,
                objects: opened(objects)?,
                hooks: opened(hooks.unwrap_or_default())?,
                fingerprint,
                bundle,
            })
        };
        open().ok_or("it is damaged")
    }
}
