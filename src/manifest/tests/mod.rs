//! Tests of reading and writing manifests, with the real kubectl as the judge of what a file means.

mod corpus;
mod dialect;
mod files;
mod limits;
mod writing;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use super::{Object, read, read_values};
use crate::diagnostic::Exit;
use crate::event::Events;
use crate::tools::{self, Tool};

/// An object whose `spec.value` is written like this, from line 6 on.
fn probe(value: &str) -> String {
    format!("apiVersion: example.test/v1\nkind: Probe\nmetadata:\n  name: probe\nspec:\n  value: {value}\n")
}

#[track_caller]
fn values(text: impl AsRef<[u8]>) -> Vec<Value> {
    read_values("in.yaml", text.as_ref()).unwrap()
}

#[track_caller]
fn objects(text: impl AsRef<[u8]>) -> Vec<Object> {
    read("in.yaml", text.as_ref()).unwrap().objects
}

/// A line of `place: cause; hint` for each error. The text must be refused as bad input.
#[track_caller]
fn refusal(text: impl AsRef<[u8]>) -> String {
    let failure = read("in.yaml", text.as_ref()).err().expect("the text was read");
    assert_eq!(failure.exit, Exit::BadInput);
    let lines = failure.findings.into_iter();
    lines.map(|error| format!("{}: {}; {}\n", error.place.unwrap(), error.message, error.hint.unwrap())).collect()
}

/// The objects that kubectl reads from the text, or None if it refuses it.
fn kubectl(text: impl AsRef<[u8]>) -> Option<Vec<Value>> {
    static KUBECTL: LazyLock<PathBuf> = LazyLock::new(|| {
        #[allow(deprecated, reason = "ring is the only provider linked")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(tools::find(Tool::Kubectl, false, &Events::new(drop))).unwrap()
    });
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join("in.yaml"), text).unwrap();
    let output = Command::new(&*KUBECTL)
        .args("patch --local -f in.yaml --type merge -p {} -o json".split(' '))
        .current_dir(&home)
        .env_clear()
        .env("HOME", home.path())
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .output()
        .unwrap();
    let printed = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    output.status.success().then(|| printed.map(Result::unwrap).collect())
}
