//! The sources that a bundle could be pinned to, newest first.

use semver::Version;

use super::pairing;
use crate::diagnostic::{Failure, Finding, Result, abridge, nearest};
use crate::lockfile::Pin;
use crate::render::stale;
use crate::source::Sources;
use crate::source::charts::Address;
use crate::source::git::Tree;
use crate::stack::definition::{Definition, Origin, Remote, Selector};
use crate::stack::range::{self, Range, TagPattern};
use crate::stack::validate;

/// Each pin says only where its content comes from. `floor` is a pin that the stack still allows: nothing older is listed.
pub async fn list(
    definition: &Definition,
    floor: Option<&Pin>,
    sources: &Sources,
    skip_images: bool,
) -> Result<Vec<Pin>> {
    let origin: Pin = stale::origin_of(definition);
    match &definition.origin {
        Origin::Here { .. } => Ok(vec![origin]),
        Origin::Chart { repo, chart, range } => {
            let address = Address { repo, chart };
            let pin = |tag: &String| {
                Some(Pin { version: Some(range::version(tag)?), tag: Some(tag.clone()), ..origin.clone() })
            };
            let all: Vec<String> = sources.charts.versions(address).await?;
            within(range, floor, all.iter().filter_map(pin).collect(), &address.shown(), &all)
        }
        Origin::Git { remote, selector: Selector::Range(range), tags } => {
            let refs = sources.git.tags(remote).await?;
            let all = refs.iter().filter_map(|(name, commit)| Some((name.strip_prefix("refs/tags/")?, commit)));
            let pin = |(tag, commit): (&str, &String)| {
                Some(Pin {
                    version: Some(tags.version_of(tag)?),
                    tag: Some(tag.into()),
                    commit: Some(commit.clone()),
                    ..origin.clone()
                })
            };
            within(
                range,
                floor,
                all.clone().filter_map(pin).collect(),
                &remote.shown,
                &all.map(|(tag, _)| tag.into()).collect::<Vec<String>>(),
            )
        }
        Origin::Git { remote, selector: Selector::Ref(name), tags } => {
            let (commit, version): (String, Option<Version>) = resolve(remote, name, tags, sources).await?;
            Ok(vec![Pin { reference: Some(name.clone()), commit: Some(commit), version, ..origin }])
        }
        Origin::Git { selector: Selector::FromImage, .. } if skip_images => match floor {
            Some(_) => Ok(Vec::new()),
            None => Err(definition
                .refuse("has `commit: from-image`, which needs its registry", "lock it once without --skip-images")),
        },
        Origin::Git { remote, selector: Selector::FromImage, .. } => {
            let (name, tag): (String, String) = stale::first_image(definition).unwrap_or_default();
            let commit: String = pairing::commit_of(remote, &name, &tag, sources).await?;
            Ok(vec![Pin { from_image: Some(format!("{name}:{tag}")), commit: Some(commit), ..origin }])
        }
    }
}

fn within(range: &Range, floor: Option<&Pin>, mut pins: Vec<Pin>, source: &str, tags: &[String]) -> Result<Vec<Pin>> {
    pins.sort_by(|one, other| (&other.version, &other.tag).cmp(&(&one.version, &one.tag)));
    pins.dedup_by(|later, earlier| later.version == earlier.version);
    let is_allowed = |pin: &&Pin| pin.version.as_ref().is_some_and(|version| range.0.matches(version));
    let allowed: Vec<Pin> = pins
        .iter()
        .filter(is_allowed)
        .filter(|pin| floor.is_none_or(|floor| pin.version >= floor.version))
        .cloned()
        .collect();
    if !allowed.is_empty() || floor.is_some() {
        return Ok(allowed);
    }
    let finding: Finding = Finding::error(format!("{source} has no version in the range {range}"));
    Err(match (pins.is_empty(), tags.is_empty()) {
        (false, _) => {
            finding.note(format!("it has {}", abridge(pins.iter().filter_map(Pin::label), 6))).hint("change `version`")
        }
        (true, false) => finding
            .note(format!("none of its tags spells a version as expected: {}", abridge(tags.iter().rev(), 6)))
            .hint("say how they do, such as tag: \"release-{version}\", or name one with `ref`"),
        (true, true) => finding.note("it has no tags").hint("follow a branch, such as with `ref: main`"),
    }
    .bad_input())
}

/// The commit that a `ref` names, and its version if it is a release's tag.
pub async fn resolve(
    remote: &Remote,
    name: &str,
    tags: &TagPattern,
    sources: &Sources,
) -> Result<(String, Option<Version>)> {
    let is_hash: bool = validate::is_commit(name);
    if is_hash && matches!(name.len(), 40 | 64) {
        let tree: Option<Tree> = sources.git.find_tree(remote, &name.to_lowercase()).await?;
        return tree.map(|tree| (tree.commit, None)).ok_or_else(|| {
            let finding: Finding = Finding::error(format!("{} has no commit {name}", remote.shown));
            finding.hint("check the hash, and that it has been pushed to this repository").bad_input()
        });
    }
    if let Some((full, commit)) = sources.git.resolve(remote, name).await? {
        return Ok((commit, full.strip_prefix("refs/tags/").and_then(|tag| tags.version_of(tag))));
    }
    if is_hash && let Some(tree) = sources.git.find_tree(remote, &name.to_lowercase()).await? {
        return Ok((tree.commit, None));
    }
    Err(no_such_ref(remote, name, sources).await)
}

async fn no_such_ref(remote: &Remote, name: &str, sources: &Sources) -> Failure {
    let refs = sources.git.tags_and_branches(remote).await.unwrap_or_default();
    let names = refs.keys().filter_map(|full| full.splitn(3, '/').nth(2));
    Finding::error(format!("{} has no branch, tag or commit `{name}`", remote.shown))
        .hint(match nearest(name, names.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("correct `ref`; it has {}", abridge(names, 6)),
        })
        .bad_input()
}
