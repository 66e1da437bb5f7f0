//! What a CRD says about the status that its objects will get.

use serde_json::Value;

use super::signals::{SUMMARIES, is_telling};
use super::words::ends_in;
use crate::api::Projection;
use crate::manifest::crd::Crd;
use crate::manifest::discovery::Resource;
use crate::manifest::{Id, Json, Object};
use crate::snapshot::{Asking, Observed, Snapshot};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expectation {
    pub prospect: Prospect,
    /// The condition that a printer column shows as the object's health.
    pub condition: Option<String>,
    /// Whether the status counts ready replicas.
    pub counts_ready: bool,
    /// With no status subresource, each write of the status makes a new generation, so it always seems to lag.
    pub status_bumps_generation: bool,
    /// What the API server fills in before any operator has looked.
    pub default: Value,
}

/// Whether a status that tells will come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prospect {
    #[default]
    None,
    /// The schema has room for one. Many operators never use it.
    Possible,
    /// A printer column shows it.
    Promised,
}

impl Expectation {
    /// `version` is an entry of a CRD's `spec.versions`.
    pub fn of(version: &Value, schema: &Value) -> Self {
        let status = &schema["properties"]["status"];
        let has_subresource = version["subresources"]["status"].is_object();
        let columns = version["additionalPrinterColumns"].items().iter();
        let shown =
            Vec::from_iter(columns.filter_map(|column| {
                Some((column["name"].text(), column["jsonPath"].text().strip_prefix(".status.")?))
            }));
        let condition = SUMMARIES.iter().find_map(|summary| {
            let mut conditions = shown.iter().filter_map(|(name, path)| Some((name, condition_in(path)?)));
            conditions.find(|(name, condition)| name.eq_ignore_ascii_case(summary) || condition == summary)
        });
        let is_open = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
        let prospect = match status["properties"].entries().next() {
            _ if shown.iter().any(|(_, path)| path.split(['.', '[']).any(is_telling)) => Prospect::Promised,
            Some(_) if has_telling_field(status) => Prospect::Possible,
            None if has_subresource && (is_open(status) || (status.is_null() && is_open(schema))) => Prospect::Possible,
            _ => Prospect::None,
        };
        Self {
            prospect,
            condition: condition.map(|(_, condition)| condition.into()),
            counts_ready: status["properties"]["readyReplicas"].is_object(),
            status_bumps_generation: !has_subresource,
            default: default_of(status),
        }
    }

    /// From a CRD of the stack.
    pub fn in_stack(crd: &Object, version: &str) -> Self {
        let view = Crd(crd.value());
        let of = |position| Self::of(&view.versions()[position], &crd.schema(position).unwrap_or_default());
        view.position(version).map(of).unwrap_or_default()
    }

    /// From the cluster's CRD. An aggregated API has none.
    pub fn read(snapshot: &Snapshot, resource: &Resource) -> Asking<Self> {
        let name = format!("{}.{}", resource.plural, resource.api.group);
        let id = Id::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name);
        Ok(match snapshot.object(&id, "", Projection::Full)? {
            Observed::Present(crd) => {
                let version = Crd(crd).versions().iter().find(|version| version["name"] == *resource.api.version);
                version.map(|version| Self::of(version, &version["schema"]["openAPIV3Schema"])).unwrap_or_default()
            }
            Observed::Absent => Self::default(),
            Observed::Unknown(_) => Self { prospect: Prospect::Possible, ..Self::default() },
        })
    }
}

/// The type in `conditions[?(@.type=="Ready")].status`.
fn condition_in(path: &str) -> Option<&str> {
    let filter = path.strip_prefix("conditions[")?.strip_suffix(".status")?;
    filter.split(['"', '\'']).nth(1).filter(|name| !ends_in(name, "degraded error failed"))
}

fn has_telling_field(status: &Value) -> bool {
    let has_own = |schema: &Value| schema["properties"].entries().any(|(key, _)| is_telling(key));
    has_own(status) || status["properties"].entries().any(|(_, field)| has_own(field))
}

/// The API server also fills in the defaults of the fields of a default.
fn default_of(schema: &Value) -> Value {
    let mut default = schema["default"].clone();
    if let Value::Object(map) = &mut default {
        for (key, field) in schema["properties"].entries().filter(|(_, field)| !field["default"].is_null()) {
            map.entry(key).or_insert_with(|| default_of(field));
        }
    }
    default
}
