//! What is sent for an object: its manifest, with the live values that must stay.

use serde_json::Value;

use crate::inventory::Hash;
use crate::manifest::{Index, Json, Object};
use crate::ssa::{self, IgnoredFields, desired};
use crate::stack::Stack;

pub struct Payload {
    pub hash: Hash,
    pub ignored: IgnoredFields,
    pub generated: Generated,
}

/// What becomes of the fields that an object's chart makes at random, each named by its JSON pointer.
#[derive(Clone, Default)]
pub struct Generated {
    /// To send in place of the rendered ones.
    pub values: Vec<(String, Value)>,
    /// Those that will differ from what the cluster has, which the object's hash cannot show.
    pub changed: Vec<String>,
    /// Those in which the chart has changed something that cannot be told from the random part.
    pub frozen: Vec<String>,
    /// Whether a live private key is overwritten.
    pub loses_key: bool,
}

impl Payload {
    /// Without the ApplySet label. `live` is the whole live object, if it stays.
    pub fn desired(&self, object: &Object, live: Option<&Value>) -> Value {
        let mut value = desired::manifest(object);
        for (pointer, kept) in &self.generated.values {
            desired::put(&mut value, pointer, kept.clone());
        }
        if let Some(live) = live {
            self.ignored.yield_to(&object.id, &mut value, live);
        }
        value
    }

    /// The fields of a live object that are not sent, so that they stay as they are.
    pub fn spared(&self, object: &Object, live: &Value) -> Vec<String> {
        [self.ignored.pointers().to_vec(), ssa::filled_keys(&object.id, &desired::manifest(object), live)].concat()
    }

    /// Whether a live Secret holds the values that would be sent.
    pub fn holds_same_values(&self, object: &Object, live: &Value) -> bool {
        let packed = |value: &Value| value.text().split_whitespace().collect::<String>();
        !object.id.is_secret()
            || self.desired(object, Some(live))["data"]
                .entries()
                .all(|(key, value)| packed(value) == packed(&live["data"][key]))
    }
}

/// The JSON pointers of an object that others may change without causing drift.
pub fn excused(stack: &Stack, index: Index) -> Vec<String> {
    [stack.ignored(index), desired::placeholders(&stack.objects[index])].concat()
}
