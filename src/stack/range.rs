//! Versions, ranges of them, and how tags spell them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use semver::{BuildMetadata, Op, Version, VersionReq};

pub const VERSION: &str = "{version}";

/// A semver range. As in Helm and npm, and unlike in Cargo, a bare `1.4.2` is that version alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub bounds: VersionReq,
    /// That of a version such as `2.0.0+up1`.
    build: BuildMetadata,
    written: String,
}

impl Range {
    pub const ANY: Self = Self { bounds: VersionReq::STAR, build: BuildMetadata::EMPTY, written: String::new() };

    /// The one version that it allows.
    pub fn exact(&self) -> Option<Version> {
        let [only] = self.bounds.comparators.as_slice() else { return None };
        let version = Version { pre: only.pre.clone(), ..Version::new(only.major, only.minor?, only.patch?) };
        (only.op == Op::Exact).then_some(version)
    }

    /// For a tag in git.
    pub fn allows(&self, version: &Version) -> bool {
        self.bounds.matches(version) && (self.build.is_empty() || self.build == version.build)
    }

    /// For a chart, where it means what it means to Helm.
    pub fn as_constraint(&self) -> &str {
        &self.written
    }

    /// For `when`. A pre-release counts as its release, and a branch as newer than every release.
    pub fn covers(&self, version: Option<&Version>) -> bool {
        let Some(version) = version else { return self.bounds.matches(&Version::new(u64::MAX, 0, 0)) };
        meets(version, &self.bounds)
    }
}

/// Whether a version that is already chosen lies in a range. A pre-release counts as its release.
pub fn meets(version: &Version, range: &VersionReq) -> bool {
    range.matches(version) || (!names_pre_release(range, version) && range.matches(&release(version)))
}

fn release(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

/// A range such as `>=1.5.0-rc.2` tells the pre-releases of that version apart.
fn names_pre_release(range: &VersionReq, version: &Version) -> bool {
    range.comparators.iter().any(|bound| {
        !bound.pre.is_empty()
            && (bound.major, bound.minor, bound.patch) == (version.major, Some(version.minor), Some(version.patch))
    })
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut comparators = Vec::new();
        let mut operator = String::new();
        for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
            let number = word.trim_start_matches(['^', '~', '<', '>', '=']);
            operator += &word[..word.len() - number.len()];
            if !number.is_empty() {
                let is_wild = number.split('.').any(|part| matches!(part, "*" | "x" | "X"));
                let default = if operator.is_empty() && !is_wild { "=" } else { "" };
                comparators
                    .push(format!("{default}{operator}{}", without_zeros(number.strip_prefix('v').unwrap_or(number))));
                operator.clear();
            }
        }
        let bounds = VersionReq::parse(&comparators.join(", ")).ok().filter(|_| operator.is_empty()).ok_or_else(|| {
            format!("`{text}` is no version range; write it like \"^1.4\", \">=1.2, <2\" or \"1.4.2\", and a branch as `ref`")
        })?;
        let range = Self { bounds, build: BuildMetadata::EMPTY, written: text.trim().into() };
        let build = comparators.first().filter(|_| range.exact().is_some()).and_then(|only| only.split_once('+'));
        Ok(Self { build: build.and_then(|(_, build)| build.parse().ok()).unwrap_or_default(), ..range })
    }
}

/// `24.09.1` as `24.9.1`.
fn without_zeros(version: &str) -> String {
    let (numbers, rest) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let plain = |part: &str| part.parse::<u64>().map_or_else(|_| part.into(), |number| number.to_string());
    Vec::from_iter(numbers.split('.').map(plain)).join(".") + rest
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.bounds, if self.build.is_empty() { "" } else { "+" }, self.build)
    }
}

/// SemVer gives builds no order. Those who number them mean `+k3s10` to come after `+k3s9`.
pub fn compare(one: &Version, other: &Version) -> Ordering {
    fn parts(build: &str) -> impl Iterator<Item = (Option<u128>, &[u8])> {
        let runs = build.as_bytes().chunk_by(|one, other| one.is_ascii_digit() == other.is_ascii_digit());
        runs.map(|run| (str::from_utf8(run).ok().and_then(|run| run.parse().ok()), run))
    }
    one.cmp_precedence(other).then_with(|| parts(&one.build).cmp(parts(&other.build)))
}

/// Reads `1.2.3`, `v1.2.3`, and `1.2` as 1.2.0.
pub fn version(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    Version::parse(text).or_else(|_| Version::parse(&format!("{text}.0"))).ok()
}

#[derive(Clone, Debug)]
pub struct KubernetesVersion(pub Version);

impl FromStr for KubernetesVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        version(text).map(Self).ok_or_else(|| format!("`{text}` is no Kubernetes version; write it like \"1.34\""))
    }
}

/// How tags spell versions. By default it is the version, with or without a v.
#[derive(Clone, Debug, Default)]
pub struct TagPattern(Option<(String, String)>);

impl TagPattern {
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let text = match &self.0 {
            Some((before, after)) => tag.strip_prefix(before)?.strip_suffix(after)?,
            None => tag.strip_prefix('v').unwrap_or(tag),
        };
        // A tag such as v1.2 is left out: it tends to move with each patch release.
        Version::parse(text).ok()
    }
}

impl FromStr for TagPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (before, after) = text.split_once(VERSION).ok_or_else(|| {
            format!("the pattern `{text}` lacks {VERSION}; write it like \"v{VERSION}\", or name one tag with `ref`")
        })?;
        Ok(Self(Some((before.into(), after.into()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(range: &str, version: &str) -> bool {
        range.parse::<Range>().unwrap().allows(&version.parse().unwrap())
    }

    #[test]
    fn a_bare_version_is_exact_in_the_parts_that_it_has() {
        assert!(allows("v1.4.2", "1.4.2") && !allows("1.4.2", "1.4.3"));
        assert!(allows("1.10", "1.10.7") && !allows("1.10", "1.11.0"));
        assert!(allows(">= 1.2 <2", "1.9.0") && !allows(">=1.2, <2", "2.0.0"));
        assert!(allows("1.x", "1.9.0") && allows("*", "3.0.0") && !allows("*", "3.0.0-rc.1"));
        for bad in ["", "main", "1 || 2", ">=1 <"] {
            assert!(bad.parse::<Range>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_build_that_is_named_is_the_only_one_and_builds_count_up() {
        assert!(allows("2.0.0+up1", "2.0.0+up1") && !allows("2.0.0+up1", "2.0.0+up2") && allows("2.0.0", "2.0.0+up2"));
        assert!(allows(">=2.0.0+up1", "2.1.0") && allows("24.09.1", "24.9.1"));
        assert_eq!("v2.0.0+up1".parse::<Range>().unwrap().to_string(), "=2.0.0+up1");
        let rising = ["1.3.2", "1.3.2+k3s9", "1.3.2+k3s10", "1.3.2+k3s10.1", "1.3.3-rc.1+k3s1", "1.3.3"];
        assert!(rising.map(|text| version(text).unwrap()).is_sorted_by(|one, other| compare(one, other).is_lt()));
    }

    #[test]
    fn when_covers_release_candidates_and_branches() {
        let (from, below): (Range, Range) = (">=1.5".parse().unwrap(), "<1.5".parse().unwrap());
        assert!(from.covers(Some(&"1.5.0-rc.1".parse().unwrap())));
        assert!(!">=1.5.0-rc.2".parse::<Range>().unwrap().covers(Some(&"1.5.0-rc.1".parse().unwrap())));
        assert!(from.covers(None) && !below.covers(None));
    }
}
