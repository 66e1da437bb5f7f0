//! lockstep's own files: the stack file, the bundle files that it uses, and the lockfile.

use std::path::Path;

use semver::Version;

use crate::lockfile::Lockfile;
use crate::manifest::{self, Json};
use crate::manifests::is_explained;
use crate::stack::config::Config;
use crate::stack::{append, edit};

const PATCHED: &str = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}";

pub fn fuzz(bytes: &[u8]) {
    // What follows a form feed is the content of every bundle file.
    let mut parts = bytes.split(|byte| *byte == b'\x0C');
    let (file, bundle) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    match Config::parse(Path::new("lockstep.yaml"), file, &|_| Ok(bundle.into())) {
        Ok(config) => {
            follow(&config);
            std::str::from_utf8(file).into_iter().for_each(add);
        }
        Err(failure) => assert!(failure.findings.iter().all(|finding| finding.hint.is_some()), "{failure:?}"),
    }
    match Lockfile::parse("lockstep.lock", file) {
        Ok(lock) => {
            let written = lock.to_yaml().unwrap();
            assert_eq!(Lockfile::parse("written", written.as_bytes()).unwrap(), lock, "{written}");
            lock.bundles.values().for_each(|pin| drop(pin.source.label()));
        }
        Err(failure) => is_explained(&failure),
    }
}

fn follow(config: &Config) {
    for bundle in &config.bundles {
        for (version, commit) in [(None, None), (Some(&Version::new(1, 4, 2)), Some("0123456789abcdef"))] {
            let patched = bundle.recipe(version, commit).and_then(|recipe| {
                let mut objects = manifest::read("patched", PATCHED.as_bytes())?.objects;
                edit::apply(&recipe, &mut objects, false)
            });
            patched.unwrap_or_else(|failure| is_explained(&failure));
        }
    }
}

/// `add` keeps every comment, and when it does add a bundle, changes nothing else.
fn add(text: &str) {
    let Some(longer) = append::append(text, &vec![("name", "added".into()), ("manifests", "a".into())]) else { return };
    assert_eq!(longer.matches('#').count(), text.matches('#').count());
    let tree = |text: &str| manifest::read_values("lockstep.yaml", text.as_bytes()).ok()?.pop();
    let (Some(mut before), Some(mut after)) = (tree(text), tree(&longer)) else {
        return;
    };
    let [before_bundles, after_bundles] =
        [&mut before, &mut after].map(|tree| tree.remove_at("/bundles").unwrap_or_default());
    if after_bundles.items().len() > before_bundles.items().len() {
        assert_eq!(after_bundles.items().split_last().unwrap().1, before_bundles.items(), "{longer}");
        assert_eq!(after, before, "{longer}");
    }
}
