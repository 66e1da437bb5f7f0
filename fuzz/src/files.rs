//! lockstep's own files: the stack file, the bundle files that it uses, and the lockfile.

use std::path::Path;

use semver::Version;

use crate::lockfile::Lockfile;
use crate::manifest::{self, Object};
use crate::manifests::is_explained;
use crate::stack::config::Config;
use crate::stack::edit;

const PATCHED: &str = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}";

pub fn fuzz(bytes: &[u8]) {
    // What follows a form feed is the content of every bundle file.
    let mut parts = bytes.split(|byte| *byte == b'\x0C');
    let (file, bundle): (&[u8], &[u8]) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    match Config::parse(Path::new("lockstep.yaml"), file, &|_| Ok(bundle.into())) {
        Ok(config) => follow(&config),
        Err(failure) => assert!(failure.findings.iter().all(|finding| finding.hint.is_some()), "{failure:?}"),
    }
    match Lockfile::parse("lockstep.lock", file) {
        Ok(lock) => {
            let written: String = lock.to_yaml().unwrap();
            assert_eq!(Lockfile::parse("written", written.as_bytes()).unwrap(), lock, "{written}");
            lock.bundles.values().for_each(|pin| drop(pin.label()));
        }
        Err(failure) => is_explained(&failure),
    }
}

fn follow(config: &Config) {
    for bundle in &config.bundles {
        for (version, commit) in [(None, None), (Some(&Version::new(1, 4, 2)), Some("0123456789abcdef"))] {
            let patched = bundle.recipe(version, commit).and_then(|recipe| {
                let mut objects: Vec<Object> = manifest::read("patched", PATCHED.as_bytes())?.objects;
                edit::apply(&recipe, &mut objects, false)
            });
            patched.unwrap_or_else(|failure| is_explained(&failure));
        }
    }
}
