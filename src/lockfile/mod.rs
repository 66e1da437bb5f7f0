//! The lockfile: what each bundle is pinned to.

mod flat;
mod hash;
mod pin;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Finding, Result};
use crate::manifest::typed::Document;
use flat::FlatPin;
pub use hash::{is_whole_commit, short};
pub use pin::{
    ChartPin, DependencyPin, FilePin, GitPin, GitSelector, ImagePin, OutputPin, Pairing, Pin, RendererPin, SourcePin,
};

/// The newest. A lock is written in the oldest that can hold it, since a lockstep refuses one that it does not know.
const FORMAT: u64 = 2;
const HEADER: &str = "# Written by `lockstep lock`. Commit it, and do not edit it.\n";
const RESTORE: &str = "restore it from version control, or delete it and run: lockstep lock";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lockfile {
    /// A bundle of local files with no images has no pin.
    pub bundles: BTreeMap<String, Pin>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wire {
    format: u64,
    bundles: BTreeMap<String, FlatPin>,
}

impl Lockfile {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let document = Document::new(file, bytes, "take either side whole, then run: lockstep lock")?;
        if let Some(format) = document.tree["format"].as_u64().filter(|format| !(1..=FORMAT).contains(format)) {
            let finding = Finding::error(format!(
                "the lockfile has format {format}, and this lockstep reads up to format {FORMAT}"
            ));
            let hint = if format > FORMAT { "a newer lockstep wrote it: upgrade lockstep" } else { RESTORE };
            return Err(finding.at(document.lines().place("/format")).hint(hint).bad_input());
        }
        let Wire { bundles, .. } = document.typed(RESTORE)?;
        let typed = |(name, flat): (String, FlatPin)| match Pin::try_from(flat) {
            Ok(pin) => Ok((name, pin)),
            Err(key) => Err(Finding::error(format!("`{key}` of bundle {name} is missing or damaged"))
                .at(document.lines().place(&format!("/bundles/{name}/{key}")))
                .hint(RESTORE)
                .bad_input()),
        };
        Ok(Self { bundles: bundles.into_iter().map(typed).collect::<Result<_>>()? })
    }

    pub fn to_yaml(&self) -> Result<String> {
        let bundles = self.bundles.iter().map(|(name, pin)| (name.clone(), pin.clone().into())).collect();
        let format = self.bundles.values().map(Pin::format).max().unwrap_or(1);
        let text = serde_yaml::to_string(&Wire { format, bundles });
        text.map(|text| format!("{HEADER}{text}"))
            .map_err(|error| Finding::error(format!("cannot write the lock: {error}")).failed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY_KEY: &str = "format: 1
bundles:
  branch:
    git: https://example.com/a.git
    ref: main
    commit: COMMIT
    rendered: HASH
  chart:
    chart: oci://example.com/charts/web
    version: 1.2.0
    tag: v1.2.0
    sha256: HASH
    renderer:
      name: helm
      version: v4.2.0
    inputs: HASH
    rendered: HASH
    generated:
      Secret/web:
      - /data/password
    apis:
    - example.com/v1/Widget
  image:
    git: https://example.com/a.git
    fromImage: example.com/a:main
    commit: COMMIT
    rendered: HASH
    images:
    - name: example.com/a
      tag: main
      digest: sha256:HASH
      asWritten: true
      pairing: compatible
      revision: COMMIT
  release:
    git: https://example.com/a.git
    version: 1.2.0
    tag: v1.2.0
    commit: COMMIT
    files:
    - url: https://example.com/1.2.0/all.yaml
      sha256: HASH
    rendered: HASH
  url:
    version: 1.2.0
    files:
    - url: https://example.com/1.2.0/all.yaml
      sha256: HASH
    images:
    - name: example.com/b
      tag: v1
      unpinned: true
";

    fn every_key() -> String {
        format!("{HEADER}{EVERY_KEY}").replace("COMMIT", &"c".repeat(40)).replace("HASH", &"a".repeat(64))
    }

    #[test]
    fn each_kind_of_pin_is_written_as_it_was_read() {
        for text in [
            &every_key(),
            include_str!("../../tests/formats/2/every-key.lock"),
            include_str!("../../tests/formats/2/previous-minor.lock"),
        ] {
            assert_eq!(Lockfile::parse("lock", text.as_bytes()).unwrap().to_yaml().unwrap(), text);
        }
    }

    #[test]
    fn a_pin_that_lacks_a_key_of_its_kind_is_refused_by_that_key() {
        for (key, bundle) in
            [("commit", "branch"), ("rendered", "branch"), ("version", "chart"), ("tag", "chart"), ("sha256", "chart")]
        {
            let text = every_key().replacen(&format!("    {key}:"), "    #", 1);
            let failure = Lockfile::parse("lock", text.as_bytes()).unwrap_err();
            assert_eq!(failure.findings[0].message, format!("`{key}` of bundle {bundle} is missing or damaged"));
        }
    }
}
