//! The reader against kubectl on the shared files. `.ci/run` runs these with `--ignored corpus`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{kubectl, values};
use crate::manifest::{Json, read_values, write};
use crate::source::files;

fn shared(folder: &str) -> Vec<PathBuf> {
    let root = std::env::var_os("LOCKSTEP_SHARED").map_or_else(|| "../shared".into(), PathBuf::from);
    files::list(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root).join(folder)).unwrap()
}

fn without_lists(value: Value) -> Vec<Value> {
    if value["items"].is_array() { value["items"].items().to_vec() } else { vec![value] }
}

#[test]
#[ignore = "needs the shared folder"]
fn every_manifest_reads_to_what_kubectl_reads_and_is_written_back_unchanged() {
    let mut compared: usize = 0;
    for path in shared("corpus") {
        let bytes = fs::read(&path).unwrap();
        // Templates, values and kustomizations are no manifests to either.
        let Some(theirs) = kubectl(&bytes) else { continue };
        let ours: Vec<Value> = values(&bytes).into_iter().flat_map(without_lists).collect();
        assert_eq!(ours.len(), theirs.len(), "{}", path.display());
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            assert!(ours == theirs, "{}: {}", path.display(), ours["metadata"]);
            assert!(values(write::yaml(&ours)) == [ours], "{}: {}", path.display(), theirs["metadata"]);
            compared += 1;
        }
    }
    assert!(compared > 1000, "only {compared} objects were compared");
}

#[test]
#[ignore = "needs the shared folder"]
fn the_recorded_cases_differ_only_where_that_is_meant() {
    let mut differing = Vec::new();
    for path in shared("yaml-cases").into_iter().filter(|path| path.extension().unwrap() == "yaml") {
        let recorded = fs::read(path.with_extension("json")).ok();
        let theirs: Option<Vec<Value>> = recorded.map(|bytes| serde_json::from_slice(&bytes).unwrap());
        if read_values("case", &fs::read(&path).unwrap()).ok() != theirs {
            differing.push(path.file_stem().unwrap().display().to_string());
        }
    }
    assert_eq!(differing, ["block-tab-first-line", "doc-end-then-doc", "doc-missing-separator", "escape-slash"]);
}
