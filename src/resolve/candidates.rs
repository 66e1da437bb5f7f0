//! The sources that a bundle could be pinned to, newest first.

use std::cmp::Ordering;

use semver::Version;

use super::pairing;
use crate::diagnostic::{Finding, Result, abridge};
use crate::lockfile::{ChartPin, GitPin, GitSelector, SourcePin};
use crate::render::stale;
use crate::source::Sources;
use crate::source::charts::Address;
use crate::source::refs::Refs;
use crate::stack::constraint;
use crate::stack::definition::{Definition, Origin, Remote, Selector};
use crate::stack::range::{self, Range, TagPattern};

/// A source whose downloads are not pinned yet.
#[derive(Clone)]
pub enum Candidate {
    Git(GitPin),
    Chart { repo: String, chart: String, version: Version, tag: String },
    Local,
}

impl Candidate {
    /// `source` is a pin that `origin` still allows.
    pub fn of(origin: &Origin, source: &SourcePin) -> Self {
        match (origin, source.clone()) {
            (_, SourcePin::Git(git)) => Self::Git(git),
            (Origin::Chart { repo, chart, .. }, SourcePin::Chart(ChartPin { version, tag, .. })) => {
                Self::Chart { repo: repo.clone(), chart: chart.clone(), version, tag }
            }
            _ => Self::Local,
        }
    }

    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Git(git) => git.version.as_ref(),
            Self::Chart { version, .. } => Some(version),
            Self::Local => None,
        }
    }

    pub fn label(&self) -> Option<String> {
        if let Self::Git(git) = self { Some(git.label()) } else { self.version().map(Version::to_string) }
    }
}

/// What a source offers.
#[derive(Default)]
pub struct Listing {
    /// Those that the stack allows, newest first.
    pub candidates: Vec<Candidate>,
    /// Every release, in the range or not, newest first.
    pub releases: Vec<Version>,
    /// The source no longer has the locked release, so older ones are listed too.
    pub is_withdrawn: bool,
}

/// `floor` is a pin that the stack still allows: no older candidate is listed, unless it has been withdrawn.
pub async fn list(
    definition: &Definition,
    floor: Option<&SourcePin>,
    sources: &Sources,
    skip_images: bool,
) -> Result<Listing> {
    let git = |remote: &Remote, selected_by, version, commit| {
        Candidate::Git(GitPin { repository: remote.shown.clone(), selected_by, version, commit, files: Vec::new() })
    };
    let only = |candidate| Listing { candidates: vec![candidate], ..Listing::default() };
    match &definition.origin {
        Origin::Here { .. } => Ok(only(Candidate::Local)),
        Origin::Chart { repo, chart, range } => {
            let address = Address { repo, chart };
            let candidate = |tag: &str| {
                let version = constraint::version(tag)?;
                Some(Candidate::Chart { repo: repo.clone(), chart: chart.clone(), version, tag: tag.into() })
            };
            let choose = |tags: &[&str]| {
                let choices = constraint::choices(range.as_constraint(), tags, address.is_in_registry());
                choices.into_iter().filter_map(candidate).collect()
            };
            within(range, floor, &address.shown(), &sources.charts.versions(address).await?, candidate, choose)
        }
        Origin::Git { remote, selector: Selector::Range(range), tags } => {
            let refs = sources.git.tags(remote).await?;
            let candidate = |tag: &str| {
                let (version, commit) = (tags.version_of(tag)?, refs.get(&format!("refs/tags/{tag}"))?);
                Some(git(remote, GitSelector::Tag(tag.into()), Some(version), commit.clone()))
            };
            let choose = |tags: &[&str]| {
                let all = newest_first(tags.iter().rev().copied().filter_map(candidate));
                all.into_iter().filter(|one| one.version().is_some_and(|version| range.allows(version))).collect()
            };
            within(range, floor, &remote.shown, &tag_names(&refs), candidate, choose)
        }
        Origin::Git { remote, selector: Selector::Ref(name), tags } => {
            let (commit, version) = resolve(remote, name, tags, sources).await?;
            let names =
                if version.is_some() { tag_names(&*sources.git.tags_and_branches(remote).await?) } else { Vec::new() };
            let candidates = vec![git(remote, GitSelector::Ref(name.clone()), version, commit)];
            let releases = releases(names.iter().filter_map(|tag| tags.version_of(tag)));
            Ok(Listing { candidates, releases, is_withdrawn: false })
        }
        Origin::Git { selector: Selector::FromImage, .. } if skip_images => match floor {
            Some(_) => Ok(Listing::default()),
            None => Err(definition
                .refuse("has `commit: from-image`, which needs its registry", "lock it once without --skip-images")),
        },
        Origin::Git { remote, selector: Selector::FromImage, .. } => {
            let (name, tag) = stale::first_image(definition).unwrap_or_default();
            let commit = pairing::commit_of(remote, &name, &tag, sources).await?;
            Ok(only(git(remote, GitSelector::FromImage(format!("{name}:{tag}")), None, commit)))
        }
    }
}

fn tag_names(refs: &Refs) -> Vec<String> {
    refs.keys().filter_map(|name| name.strip_prefix("refs/tags/")).map(String::from).collect()
}

fn releases(versions: impl Iterator<Item = Version>) -> Vec<Version> {
    let mut releases = Vec::from_iter(versions.filter(|version| version.pre.is_empty()));
    releases.sort_by(|one, other| range::compare(other, one));
    releases.dedup();
    releases
}

fn newest_first(candidates: impl Iterator<Item = Candidate>) -> Vec<Candidate> {
    let mut all = Vec::from_iter(candidates);
    all.sort_by(|one, other| other.version().zip(one.version()).map_or(Ordering::Equal, |(a, b)| range::compare(a, b)));
    all
}

impl Listing {
    /// The last release of the minor before a version's own, unless that is simply the number before.
    pub fn previous_minor(&self, version: &Version) -> Option<Version> {
        let previous = self.releases.iter().find(|one| (one.major, one.minor) < (version.major, version.minor))?;
        (previous.major != version.major || previous.minor + 1 != version.minor).then(|| previous.clone())
    }
}

/// `choose` gives the candidates among some tags that the range allows, the best first.
fn within(
    range: &Range,
    floor: Option<&SourcePin>,
    source: &str,
    tags: &[String],
    candidate: impl Fn(&str) -> Option<Candidate>,
    choose: impl Fn(&[&str]) -> Vec<Candidate>,
) -> Result<Listing> {
    let mut all = newest_first(tags.iter().filter_map(|tag| candidate(tag)));
    all.dedup_by(|later, earlier| later.version() == earlier.version());
    let locked = floor.and_then(SourcePin::version);
    let withdrawn = locked.filter(|locked| all.iter().all(|one| one.version() != Some(locked)));
    let floor = locked.filter(|_| withdrawn.is_none());
    let is_open = |tag: &&str| {
        let is_above = |floor| {
            candidate(tag).is_some_and(|one| one.version().is_some_and(|own| range::compare(own, floor).is_ge()))
        };
        floor.is_none_or(is_above)
    };
    let mut candidates = choose(&Vec::from_iter(tags.iter().map(String::as_str).filter(is_open)));
    candidates.dedup_by(|later, earlier| later.version() == earlier.version());
    if !candidates.is_empty() || floor.is_some() {
        let releases = releases(all.iter().filter_map(Candidate::version).cloned());
        return Ok(Listing { candidates, releases, is_withdrawn: withdrawn.is_some() });
    }
    let notes = Vec::from_iter(withdrawn.map(|locked| format!("the locked version {locked} has been withdrawn")));
    let finding = Finding { notes, ..Finding::error(format!("{source} has no version in the range {range}")) };
    Err(match (all.is_empty(), tags.is_empty()) {
        (false, _) => finding
            .note(format!("it has {}", abridge(all.iter().filter_map(Candidate::label), 6)))
            .hint("change `version`"),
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
    let (commit, tag) = sources.git.commit(remote, name).await?;
    Ok((commit, tag.and_then(|tag| tags.version_of(&tag))))
}
