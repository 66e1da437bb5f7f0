//! One object of the input.

use std::sync::Arc;

use serde_json::Value;

use super::{Gvk, Id, Json, clean, write, yaml};
use crate::diagnostic::{Finding, Place};

#[derive(Clone, Debug)]
pub struct Object {
    /// Its namespace is as written until the stack is assembled, and final from then on.
    pub id: Id,
    pub version: String,
    pub place: Place,
    /// The bundle that installs it, as a position in the assembled stack.
    pub bundle: usize,
    /// Other bundles that hold an identical copy.
    pub copies_in: Vec<usize>,
    /// JSON pointers to values that a chart makes anew each time it is rendered.
    pub generated: Vec<String>,
    /// If there are such values: a second rendering, which shows the parts of each that are random.
    pub second_rendering: Option<Arc<Object>>,
    /// JSON pointers to what was decrypted, or made from a secret value.
    pub secret_fields: Vec<String>,
    /// It has placeholders where its file is encrypted.
    pub is_masked: bool,
    /// The keys of a chart's Secret whose values are among those that the user gave the chart.
    pub chosen_keys: Vec<String>,
    /// The content, except that a CRD's schemas are null here: see [`Object::full`]. Copies of the object share it
    /// until one is edited.
    value: Arc<Value>,
    /// A CRD's schema for each version, as JSON text, which takes a twentieth of a tree's memory.
    schemas: Vec<Option<Arc<str>>>,
    pub(super) origin: Option<Origin>,
}

/// The text that an object was read from, kept to find the line of a field.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub text: Arc<str>,
    /// The number of lines before the text.
    pub offset: usize,
    /// Where the object is in the document, as a JSON pointer.
    pub path: String,
}

fn schema_pointer(version: usize) -> String {
    format!("/spec/versions/{version}/schema/openAPIV3Schema")
}

impl Object {
    pub fn new(mut value: Value, place: Place) -> Result<Self, Finding> {
        let (id, version) = identify(&value).map_err(|finding| finding.at(place.clone()))?;
        clean::clean(&id, &mut value);
        let versions = if id.is_crd() { value["spec"]["versions"].items().len() } else { 0 };
        let pack = |version: usize| {
            let schema = value.pointer_mut(&schema_pointer(version)).filter(|schema| schema.is_object())?;
            Some(write::json(&schema.take()).into())
        };
        let schemas: Vec<Option<Arc<str>>> = (0..versions).map(pack).collect();
        Ok(Self {
            id,
            version,
            place,
            bundle: 0,
            copies_in: Vec::new(),
            generated: Vec::new(),
            second_rendering: None,
            secret_fields: Vec::new(),
            is_masked: false,
            chosen_keys: Vec::new(),
            value: value.into(),
            schemas,
            origin: None,
        })
    }

    /// The content, without a CRD's schemas.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The whole content. For a CRD this parses its schemas, so avoid it on a hot path.
    pub fn full(&self) -> Value {
        self.with_schemas(self.value().clone())
    }

    /// Puts a CRD's schemas back into an edited copy of [`Object::value`].
    pub fn with_schemas(&self, mut value: Value) -> Value {
        for version in 0..self.schemas.len() {
            if let (Some(schema), Some(slot)) = (self.schema(version), value.pointer_mut(&schema_pointer(version))) {
                *slot = schema;
            }
        }
        value
    }

    /// The schema of the CRD version at this position in `spec.versions`.
    pub fn schema(&self, version: usize) -> Option<Value> {
        serde_json::from_str(self.schema_text(version)?).ok()
    }

    pub fn schema_text(&self, version: usize) -> Option<&str> {
        self.schemas.get(version)?.as_deref()
    }

    pub fn schema_bytes(&self) -> usize {
        self.schemas.iter().flatten().map(|schema| schema.len()).sum()
    }

    /// The object with other whole content, such as after a patch. It keeps its place.
    pub fn with_content(&self, value: Value) -> Result<Self, Finding> {
        let Self { id, version, value, schemas, .. } = Self::new(value, self.place.clone())?;
        Ok(Self { id, version, value, schemas, ..self.clone() })
    }

    /// Changes the content in place. The change must leave the identity and a CRD's versions alone.
    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        change(Arc::make_mut(&mut self.value));
    }

    /// Moves it to a namespace, or with "" to cluster scope.
    pub fn set_namespace(&mut self, namespace: &str) {
        self.id.namespace = namespace.into();
        match (self.value["metadata"].get("namespace"), namespace) {
            (Some(_), "") => self.edit(|value| drop(value.remove_at("/metadata/namespace"))),
            (written, _) if written.map_or("", Json::text) == namespace => {}
            _ => self.edit(|value| value.set(&["metadata", "namespace"], namespace.into())),
        }
    }

    /// [`Object::value`], or an edited copy of it, as canonical JSON, with a CRD's schemas put back.
    pub fn json_of(&self, value: &Value) -> String {
        write::json_with(value, &mut |path| match path {
            [
                super::Step::Key("spec"),
                super::Step::Key("versions"),
                super::Step::Item(version),
                _,
                super::Step::Key("openAPIV3Schema"),
            ] => self.schema_text(*version),
            _ => None,
        })
    }

    pub fn same_content(&self, other: &Self) -> bool {
        self.value == other.value && self.schemas == other.schemas
    }

    pub fn api(&self) -> Gvk {
        Gvk { group: self.id.group.clone(), version: self.version.clone(), kind: self.id.kind.clone() }
    }

    pub fn spec(&self) -> &Value {
        &self.value["spec"]
    }

    pub fn labels(&self) -> &Value {
        &self.value["metadata"]["labels"]
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["annotations"][key].as_str()
    }

    /// JSON pointers to what only `render` may show: secret values and random ones.
    pub fn private_fields(&self) -> impl Iterator<Item = &String> {
        self.secret_fields.iter().chain(&self.generated)
    }

    /// Every bundle that holds it.
    pub fn bundles(&self) -> impl Iterator<Item = usize> {
        std::iter::once(self.bundle).chain(self.copies_in.iter().copied())
    }

    /// Where a field is written, or else the nearest field above it. It parses the document again.
    pub fn place_of(&self, pointer: &str) -> Place {
        let Some(origin) = &self.origin else { return self.place.clone() };
        let wanted = format!("{}{pointer}/", origin.path);
        let mut place = self.place.clone();
        yaml::lines(&origin.text, wanted.matches('/').count(), &mut |path, line| {
            if wanted.strip_prefix(path).is_some_and(|rest| rest.starts_with('/')) {
                place = Place::line(self.place.file.clone(), origin.offset + line);
            }
        });
        place
    }

    /// Places a finding at this object.
    pub fn blame(&self, finding: Finding) -> Finding {
        finding.at(self.place.clone()).about(&self.id)
    }
}

fn identify(value: &Value) -> Result<(Id, String), Finding> {
    if !value.is_object() {
        let hint = "each document must be a map with apiVersion, kind and metadata";
        return Err(Finding::error("this is not a Kubernetes object").hint(hint));
    }
    let required = |field: &str, found: &Value| match found {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::String(_) | Value::Null => Err(Finding::error(format!("this object has no {field}")).hint(
            if field == "metadata.name" && value["metadata"]["generateName"].is_string() {
                "give it a name: an object with only generateName could not be found again"
            } else {
                "add it, or leave this file out if it is no manifest"
            },
        )),
        _ => Err(Finding::error(format!("{field} is not a string")).hint("put it in quotes")),
    };
    let api = Gvk::new(&required("apiVersion", &value["apiVersion"])?, &required("kind", &value["kind"])?);
    if !api.is_well_formed() || api.api_version() != value["apiVersion"].text() {
        let cause = format!("`{} {}` is no valid apiVersion and kind", value["apiVersion"].text(), api.kind);
        return Err(Finding::error(cause).hint("write them like `apiVersion: apps/v1` and `kind: Deployment`"));
    }
    let name = required("metadata.name", &value["metadata"]["name"])?;
    let namespace = match &value["metadata"]["namespace"] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => required("metadata.namespace", other)?,
    };
    if let Some(bad) =
        [&name, &namespace].into_iter().find(|part| matches!(part.as_str(), "." | "..") || part.contains(['/', '%']))
    {
        let hint = "a name cannot be `.` or `..`, or hold `/` or `%`";
        return Err(Finding::error(format!("`{bad}` is no valid name")).hint(hint));
    }
    Ok((Id { group: api.group, kind: api.kind, namespace, name }, api.version))
}
