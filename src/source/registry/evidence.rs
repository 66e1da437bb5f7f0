//! What an image says about the commit that it was built from. None of it is signed.

use serde_json::Value;

use crate::manifest::Json;
use crate::stack::validate::is_commit;

/// Labels and annotations: the one for the commit, and the one for its repository.
const LABELS: [(&str, &str); 3] = [
    ("org.opencontainers.image.revision", "org.opencontainers.image.source"),
    ("org.label-schema.vcs-ref", "org.label-schema.vcs-url"),
    ("vcs-ref", "vcs-url"),
];

/// Where provenance has them, under `predicate`: SLSA 0.2 from a remote and a local context, then SLSA 1.
const PROVENANCE: [(&str, &str, &str); 4] = [
    ("/invocation/configSource", "/digest/sha1", "/uri"),
    ("/metadata/https:~1~1mobyproject.org~1buildkit@v1#metadata/vcs", "/revision", "/source"),
    ("/buildDefinition/externalParameters/configSource", "/digest/sha1", "/uri"),
    ("/runDetails/metadata/buildkit_metadata/vcs", "/revision", "/source"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// In lower case, whole or shortened.
    pub revision: String,
    pub repository: Option<String>,
    /// Where the image says so.
    pub place: &'static str,
}

impl Evidence {
    fn new(revision: &Value, repository: &Value, place: &'static str) -> Option<Self> {
        let repository = repository.as_str().filter(|text| !text.is_empty()).map(String::from);
        is_commit(revision.text()).then(|| Self { revision: revision.text().to_lowercase(), repository, place })
    }

    /// The words of a tag that could be a commit, as in `v1-3f15cb8` and `1.2-4-g3f15cb8`.
    pub fn in_tag(tag: &str) -> impl Iterator<Item = Self> {
        let words = tag.split(['-', '_', '.']).map(|word| word.strip_prefix('g').unwrap_or(word));
        words.filter_map(|word| Self::new(&word.into(), &Value::Null, "tag"))
    }

    /// Base images pass their labels on. Only the last part of the name counts, so that a mirror or a fork is the same repository.
    pub fn is_about(&self, repository: &str) -> bool {
        let name = |address: &str| {
            let path = address.split(['#', '?']).next().unwrap_or(address);
            let path = path.split("/tree/").next().unwrap_or(path).trim_end_matches('/');
            path.trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next().map(str::to_lowercase)
        };
        self.repository.as_deref().is_none_or(|named| name(named) == name(repository))
    }
}

pub(super) fn in_labels(labels: &Value, place: &'static str) -> impl Iterator<Item = Evidence> {
    LABELS.iter().filter_map(move |(revision, source)| Evidence::new(&labels[revision], &labels[source], place))
}

pub(super) fn in_provenance(statement: &Value) -> impl Iterator<Item = Evidence> {
    PROVENANCE.iter().filter_map(|(parent, revision, source)| {
        let parent = statement["predicate"].pointer(parent)?;
        Evidence::new(parent.pointer(revision)?, parent.pointer(source).unwrap_or(&Value::Null), "provenance")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_each_layout_of_provenance() {
        let (commit, uri) = ("a".repeat(40), "https://example.com/team/op.git#main");
        let (remote, local) =
            (json!({"uri": uri, "digest": {"sha1": commit}}), json!({"vcs": {"revision": commit, "source": uri}}));
        for predicate in [
            json!({"invocation": {"configSource": remote}}),
            json!({"metadata": {"https://mobyproject.org/buildkit@v1#metadata": local}}),
            json!({"buildDefinition": {"externalParameters": {"configSource": remote}}}),
            json!({"runDetails": {"metadata": {"buildkit_metadata": local}}}),
        ] {
            let found: Vec<Evidence> = in_provenance(&json!({"predicate": predicate})).collect();
            assert_eq!(found[0].revision, commit);
            assert!(found[0].is_about("git@mirror.example:op") && !found[0].is_about("https://example.com/team/base"));
        }
    }
}
