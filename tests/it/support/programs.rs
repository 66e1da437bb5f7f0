//! The real programs that tests run, from `lockstep tools`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

pub const LOCKSTEP: &str = env!("CARGO_BIN_EXE_lockstep");

/// The version that every cluster of the tests runs, if it is not the usual one.
pub fn kubernetes() -> Option<String> {
    std::env::var("LOCKSTEP_TEST_KUBERNETES").ok().filter(|version| !version.is_empty())
}

/// The one run with the developer's own environment, so that their cache and their mirrors serve.
static PROGRAMS: LazyLock<Result<BTreeMap<String, PathBuf>, String>> = LazyLock::new(|| fetch(&[]));

fn fetch(names: &[&str]) -> Result<BTreeMap<String, PathBuf>, String> {
    let version = kubernetes().map(|version| format!("--kubernetes={version}"));
    let output = Command::new(LOCKSTEP).args(["tools", "-o", "json"]).args(version).args(names).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let mut document: Value = serde_json::from_slice(&output.stdout).unwrap();
    Ok(serde_json::from_value(document["tools"].take()).unwrap())
}

fn all() -> &'static BTreeMap<String, PathBuf> {
    PROGRAMS.as_ref().unwrap_or_else(|said| panic!("`lockstep tools` failed:\n{said}"))
}

/// The path of `kubectl`, `helm`, `kustomize`, `crane` or a server.
pub fn path(name: &str) -> &'static Path {
    &all()[name]
}

pub fn helm_3() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetch(&["helm3"]).unwrap()["helm3"].clone());
    &PATH
}

/// A value for PATH on which every one of them is found, and the developer's `git` too.
pub fn search_path() -> OsString {
    let own = std::env::var_os("PATH").unwrap_or_default();
    let fetched = all().values().map(|program| program.parent().unwrap().to_owned());
    let servers = kubernetes().map(|_| path("kube-apiserver").parent().unwrap().to_owned());
    std::env::join_paths(servers.into_iter().chain(std::env::split_paths(&own)).chain(fetched)).unwrap()
}

/// A value for PATH that has helmfile too.
pub fn with_helmfile() -> OsString {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| fetch(&["helmfile"]).unwrap()["helmfile"].clone());
    let folders = std::env::split_paths(&search_path()).collect::<Vec<_>>();
    std::env::join_paths(folders.into_iter().chain(PATH.parent().map(Path::to_owned))).unwrap()
}
