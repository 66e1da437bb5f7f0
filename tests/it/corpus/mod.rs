//! Tests on real manifests, which are too large to keep here. Each is `#[ignore]`d, and `.ci/run` runs them with
//! `cargo test --locked -- --ignored corpus`.

mod check;
mod install;
mod lock;
mod preview;
mod sandbox;
mod statuses;

use std::path::{Path, PathBuf};

/// A path inside the shared folder: LOCKSTEP_SHARED, or `shared` beside the checkout.
pub fn shared(path: &str) -> PathBuf {
    let root = std::env::var_os("LOCKSTEP_SHARED").map_or_else(|| "../shared".into(), PathBuf::from);
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(root).join(path);
    file.canonicalize().unwrap_or_else(|error| panic!("{}: {error}; set LOCKSTEP_SHARED", file.display()))
}
