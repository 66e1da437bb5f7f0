//! The sources that Flux's Kustomizations and HelmReleases refer to.

use serde_json::Value;

use super::reader::{Input, Reader};
use super::source::Source;
use super::values::text_of;
use crate::diagnostic::Finding;
use crate::manifest::{Id, Json, Object};

pub const GROUP: &str = "source.toolkit.fluxcd.io";

/// The settings of a source that decide nothing about its files, or that lockstep has read.
const KNOWN: [&str; 11] = [
    "url",
    "ref",
    "type",
    "interval",
    "timeout",
    "suspend",
    "insecure",
    "recurseSubmodules",
    "layerSelector",
    "sparseCheckout",
    "accessFrom",
];

pub struct Sources<'a> {
    pub inputs: &'a [Input],
    pub reader: &'a Reader<'a>,
    /// That of the object that refers to them.
    pub namespace: &'a str,
}

impl<'a> Sources<'a> {
    /// The source that a reference names. `at` is where in the reader's object that leads back to.
    pub fn find(&self, reference: &Value, at: &str) -> Result<&'a Object, Finding> {
        let id = Id::new(
            GROUP,
            reference["kind"].text(),
            reference["namespace"].text_or(self.namespace),
            reference["name"].text(),
        );
        let hint = "name the file that holds it too; for an overlay, pipe in what `kustomize build` prints";
        let missing = || self.reader.refuse(at, format!("its source {id} was not found"), hint);
        let source =
            self.inputs.iter().map(|input| &input.object).find(|object| object.id == id).ok_or_else(missing)?;
        let is_known = |key: &str| KNOWN.contains(&key) || (id.kind == "HelmChart" && key != "verify");
        for (key, _) in source.spec().entries().filter(|(key, value)| !is_known(key) && *value != "generic") {
            let hint = "lockstep logs in as your own git, helm and docker do, and pins what it fetches in the lock";
            self.reader.warn(at, format!("spec.{key} of {} {} is not carried over", id.kind, id.name), hint);
        }
        Ok(source)
    }

    /// `path` is a chart's name in a repository, or a folder in git.
    pub fn resolve(&self, source: &Object, at: &str, path: &str, version: &str) -> Result<Source, Finding> {
        let (url, reference) = (source.spec()["url"].text(), &source.spec()["ref"]);
        let given = |key: &str| text_of(&reference[key]).filter(|text| !text.is_empty());
        match source.id.kind.as_str() {
            "HelmRepository" => Ok(Source::repository(url, path, version)),
            "GitRepository" => {
                let keys =
                    [("commit", "commit"), ("name", "ref"), ("semver", "version"), ("tag", "ref"), ("branch", "ref")];
                let chosen = keys.into_iter().find_map(|(theirs, ours)| Some((ours, given(theirs)?)));
                let (key, value) = chosen.unwrap_or(("ref", "master".into()));
                Ok(Source::git(url, (key, &value), path))
            }
            "OCIRepository"
                if path.is_empty() && (given("digest").is_none() || !version.is_empty() || given("tag").is_some()) =>
            {
                let written = given("semver")
                    .or(given("tag"))
                    .filter(|tag| tag != "latest")
                    .unwrap_or_default()
                    .replace('_', "+");
                Ok(Source::in_registry(url, if version.is_empty() { &written } else { version }))
            }
            kind => {
                let hint = "add it from git or from a chart repository, with `lockstep add`";
                Err(self.reader.refuse(at, format!("lockstep cannot fetch from this {kind}"), hint))
            }
        }
    }
}
