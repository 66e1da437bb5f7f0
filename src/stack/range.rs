//! Versions, ranges of them, and how tags spell them.

use std::fmt;
use std::str::FromStr;

use semver::{Op, Version, VersionReq};

pub const VERSION: &str = "{version}";

/// A semver range. As in Helm and npm, and unlike in Cargo, a bare `1.4.2` is that version alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Range(pub VersionReq);

impl Range {
    pub const ANY: Self = Self(VersionReq::STAR);

    /// The one version that it allows.
    pub fn exact(&self) -> Option<Version> {
        let [only] = self.0.comparators.as_slice() else { return None };
        let version = Version { pre: only.pre.clone(), ..Version::new(only.major, only.minor?, only.patch?) };
        (only.op == Op::Exact).then_some(version)
    }

    /// For `when`. A pre-release counts as its release, and a branch as newer than every release.
    pub fn covers(&self, version: Option<&Version>) -> bool {
        let Some(version) = version else { return self.0.matches(&Version::new(u64::MAX, 0, 0)) };
        meets(version, &self.0)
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
                comparators.push(format!("{default}{operator}{}", number.strip_prefix('v').unwrap_or(number)));
                operator.clear();
            }
        }
        VersionReq::parse(&comparators.join(", ")).ok().filter(|_| operator.is_empty()).map(Self).ok_or_else(|| {
            format!("`{text}` is no version range; write it like \"^1.4\", \">=1.2, <2\" or \"1.4.2\", and a branch as `ref`")
        })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Whether a version meets a constraint as Helm reads one, with `||`, `1 - 2` and `!=`. An empty one allows any release.
pub fn helm_allows(constraint: &str, spelt: &str) -> bool {
    let allows = |version: &Version, alternative: &str| {
        let text = match alternative.split_once(" - ") {
            Some((low, high)) => format!(">={low} <={high}"),
            None => alternative.replace("=>", ">=").replace("=<", "<=").replace("~>", "~").replace("!= ", "!="),
        };
        let (excluded, mut bounds): (Vec<&str>, Vec<&str>) =
            text.split([' ', ',']).partition(|word| word.starts_with("!="));
        bounds.retain(|word| !word.is_empty() && !word.starts_with(['*', 'x', 'X']));
        // A pre-release anywhere in it lets in those of every version.
        let takes_pre_releases =
            bounds.iter().any(|word| word.split('+').next().is_some_and(|word| word.contains('-')));
        let bounds = Vec::from_iter(bounds.iter().map(|word| word.strip_suffix("-0").unwrap_or(word)));
        let is_within = |text: &str| text.parse().is_ok_and(|range: Range| meets(version, &range.0));
        (takes_pre_releases || version.pre.is_empty())
            && (bounds.is_empty() || is_within(&bounds.join(" ")))
            && !excluded.iter().any(|word| is_within(&word[1..]))
    };
    // A pre-release of the very version that it names is not that version.
    match (Version::parse(constraint.trim().trim_start_matches(['=', 'v'])), version(spelt)) {
        (Ok(exact), Some(version)) => {
            exact.cmp_precedence(&version).is_eq() && (exact.build.is_empty() || exact == version)
        }
        (_, Some(version)) => constraint.split("||").any(|alternative| allows(&version, alternative.trim())),
        (_, None) => constraint == spelt,
    }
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
        range.parse::<Range>().unwrap().0.matches(&version.parse().unwrap())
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
    fn helms_constraints_mean_what_they_mean_to_helm() {
        for (constraint, inside, outside) in [
            ("", "3.0.0", "3.0.0-rc.1"),
            ("x.x.x", "3.0.0", "3.0.0-rc.1"),
            ("2.x.x", "2.31.4", "3.0.0"),
            ("1.2.*", "v1.2.9", "1.3.0"),
            ("v1.2.3", "1.2.3+up4", "1.2.3-rc.1"),
            ("1.2.3-rc.1", "1.2.3-rc.1", "1.2.3"),
            ("1.2.3+up4", "1.2.3+up4", "1.2.3+up5"),
            ("^1 || ~3.1", "3.1.4", "2.0.0"),
            ("1.2 - 1.4.5", "1.4.5", "1.4.6"),
            (">= 1.0, != 1.2.0", "1.2.1", "1.2.0"),
            (">=1.0.0-0", "2.0.0-beta.1", "0.9.0"),
            ("~> 1.2.0", "1.2.7", "1.3.0"),
        ] {
            assert!(helm_allows(constraint, inside) && !helm_allows(constraint, outside), "{constraint}");
        }
    }

    #[test]
    fn when_covers_release_candidates_and_branches() {
        let (from, below): (Range, Range) = (">=1.5".parse().unwrap(), "<1.5".parse().unwrap());
        assert!(from.covers(Some(&"1.5.0-rc.1".parse().unwrap())));
        assert!(!">=1.5.0-rc.2".parse::<Range>().unwrap().covers(Some(&"1.5.0-rc.1".parse().unwrap())));
        assert!(from.covers(None) && !below.covers(None));
    }
}
