//! Fuzz targets for every parser that lockstep has of its own. `fuzz/run` builds this and sets FUZZ_TARGET.
//!
//! lockstep is a binary with private modules, so the pure ones are compiled here from their source.

#![no_main]

mod files;
mod manifests;
mod words;

use std::sync::LazyLock;

#[allow(dead_code, unused_imports, reason = "only the parsers are called")]
#[path = "../../src"]
mod product {
    pub mod api;
    pub mod diagnostic;
    pub mod diff;
    pub mod graph;
    pub mod inventory;
    pub mod lockfile;
    pub mod manifest;
    pub mod readiness;
    pub mod redact;
    pub mod snapshot;
    pub mod ssa;
    pub mod stack;
}
use product::*;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    // On other threads, one input would not always cover the same code.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("manifests") => manifests::fuzz,
        Ok("files") => files::fuzz,
        Ok("words") => words::fuzz,
        _ => panic!("set FUZZ_TARGET to manifests, files or words"),
    }
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
