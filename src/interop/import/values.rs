//! A chart's values, from the several ways in which each tool gives them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::source::Source;
use crate::manifest::{self, Json, Step};
use crate::stack::values;

pub enum Layer {
    Values(Value),
    /// As `helm --set` gives one.
    Set {
        path: String,
        value: Value,
    },
    /// The same, from a Secret or a vault.
    Secret(Box<Layer>),
    /// A secret that cannot be read here, with where it is.
    Unknown {
        path: String,
        origin: String,
    },
    /// A file of values that SOPS has encrypted, with its content as far as that shows.
    Encrypted(PathBuf, Value),
    /// It must be read before the layers are merged.
    File(File),
}

pub struct File {
    /// None for the chart's own.
    pub source: Option<Source>,
    /// From the source's path; or with a leading slash, from its root.
    pub path: String,
    pub is_optional: bool,
    /// The one value that its text is for. With none, it is a file of values.
    pub target: Option<String>,
}

#[derive(Default)]
pub struct Merged {
    /// Without what the `encrypted` files set.
    pub values: Value,
    pub encrypted: Vec<PathBuf>,
    /// The values that were given as secrets.
    pub secrets: BTreeSet<String>,
    /// Each path, with where its value is.
    pub unknown: BTreeMap<String, String>,
    /// Those that Helm had as integers. From a file, it takes all numbers for floats.
    pub integers: BTreeSet<i64>,
}

impl Merged {
    pub fn of(layers: &[Layer]) -> Self {
        let mut merged = Self { values: json!({}), ..Self::default() };
        layers.iter().for_each(|layer| merged.add(layer));
        merged
    }

    fn add(&mut self, layer: &Layer) {
        match layer {
            Layer::Values(above) if above.is_object() => {
                above.walk(&mut |path, _| _ = self.unknown.remove(&spelt(path)));
                values::merge(&mut self.values, above);
            }
            Layer::Values(_) | Layer::File(_) => {}
            Layer::Set { path, value } => {
                value.walk(&mut |_, part| self.integers.extend(part.as_i64()));
                self.unknown.remove(path);
                values::set(&mut self.values, path, value.clone());
            }
            Layer::Secret(inner) => {
                if let Layer::Values(value) | Layer::Set { value, .. } = &**inner {
                    value.walk(&mut |_, part| self.secrets.extend(text_of(part)));
                }
                self.add(inner);
            }
            Layer::Unknown { path, origin } => _ = self.unknown.insert(path.clone(), origin.clone()),
            Layer::Encrypted(file, content) => {
                content.walk(&mut |path, value| {
                    if !value.is_object() && path.iter().all(|step| matches!(step, Step::Key(_))) {
                        self.values.remove_at(&manifest::pointer(path));
                    }
                });
                self.encrypted.push(file.clone());
            }
        }
    }
}

/// Of a string or a number.
pub fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or(value.as_number().map(ToString::to_string))
}

/// What `helm --set` makes of a text.
pub fn typed(text: &str) -> Value {
    match text.to_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        "0" => 0.into(),
        _ => text.parse::<i64>().ok().filter(|_| !text.starts_with('0')).map_or_else(|| text.into(), Value::from),
    }
}

/// As [`typed`], where `{a,b}` is a list. `is_string` is for `--set-string`.
pub fn parameter(text: &str, is_string: bool) -> Value {
    let one = |text: &str| if is_string { text.replace("\\,", ",").into() } else { typed(&text.replace("\\,", ",")) };
    match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(list) => list.split(',').map(one).collect(),
        None => one(text),
    }
}

/// A path as `helm --set` spells it.
pub fn spelt(path: &[Step<'_>]) -> String {
    let step = |step: &Step<'_>| match step {
        Step::Key(key) => format!(".{}", key.replace('\\', "\\\\").replace('.', "\\.").replace('[', "\\[")),
        Step::Item(position) => format!("[{position}]"),
    };
    String::from_iter(path.iter().map(step)).chars().skip(1).collect()
}

/// How a template prints a whole number of a million or more that came from a file. None for a smaller one.
pub fn as_float(number: i64) -> Option<String> {
    let text = format!("{:e}", number as f64);
    let (digits, exponent) = text.split_once('e').filter(|_| number.unsigned_abs() >= 1_000_000)?;
    Some(format!("{digits}e+{exponent:0>2}"))
}

/// Makes strings of these numbers.
pub fn quote(values: &mut Value, numbers: &BTreeSet<i64>) {
    match values {
        Value::Object(map) => map.values_mut().for_each(|value| quote(value, numbers)),
        Value::Array(items) => items.iter_mut().for_each(|value| quote(value, numbers)),
        _ if values.as_i64().is_some_and(|number| numbers.contains(&number)) => *values = values.to_string().into(),
        _ => {}
    }
}
