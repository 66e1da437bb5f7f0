//! What `git ls-remote` prints.

use std::collections::BTreeMap;

use crate::lockfile::is_whole_commit;

/// Each full ref name with its commit.
pub type Refs = BTreeMap<String, String>;

/// A commit becomes a path in the cache and a value in the lock, so any other line is left out.
pub fn parse(listing: &str) -> Refs {
    let lines = listing.lines().filter_map(|line| line.split_once('\t'));
    let commits = lines.filter(|(commit, _)| is_whole_commit(commit));
    // An annotated tag is listed again, with ^{} and the commit that it points to.
    commits.map(|(commit, name)| (name.trim_end_matches("^{}").into(), commit.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotated_tag_gives_its_commit_and_only_whole_hashes_count() {
        let (tag, commit) = ("a".repeat(40), "b".repeat(40));
        let listing =
            format!("warning: moved\n{tag}\trefs/tags/v1\n{commit}\trefs/tags/v1^{{}}\nabcdef0\trefs/heads/short\n");
        assert_eq!(parse(&listing), Refs::from([("refs/tags/v1".into(), commit)]));
    }
}
