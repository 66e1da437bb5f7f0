//! The versions of charts and the constraints on them, as Helm reads both.

use semver::{BuildMetadata, Prerelease, Version};

/// Also reads `v1`, `1.2` and `24.09.1`.
pub fn version(text: &str) -> Option<Version> {
    parse(text, |_| false).map(|(version, _)| version)
}

/// The version, and how many of its numbers are given before one that is missing or `is_wild`.
fn parse(text: &str, is_wild: fn(&str) -> bool) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').map_or((text, None), |(text, build)| (text, Some(build)));
    let (text, pre) = text.split_once('-').map_or((text, None), |(text, pre)| (text, Some(pre)));
    if pre == Some("") || build == Some("") || text.split('.').count() > 3 {
        return None;
    }
    let numbers = text.split('.').take_while(|part| !is_wild(part)).map(|part| part.parse().ok());
    let numbers = numbers.collect::<Option<Vec<u64>>>()?;
    let [major, minor, patch] = [0, 1, 2].map(|position| numbers.get(position).copied().unwrap_or(0));
    let (pre, build) = (Prerelease::new(pre.unwrap_or("")).ok()?, BuildMetadata::new(build.unwrap_or("")).ok()?);
    Some((Version { major, minor, patch, pre, build }, numbers.len()))
}

/// One operator with its version, such as `>=1.2`.
struct Bound<'a> {
    operator: &'a str,
    version: Version,
    /// How many numbers are given.
    given: usize,
}

impl Bound<'_> {
    fn allows(&self, version: &Version) -> bool {
        let [own, other] = [&self.version, version].map(|one| [one.major, one.minor, one.patch]);
        let (order, given) = (version.cmp_precedence(&self.version), self.given);
        let agree = |numbers: usize| own[..numbers] == other[..numbers];
        let is_equal = if given < 3 { order.is_ge() && agree(given) } else { order.is_eq() };
        let is_greater = if given < 3 { other[..given] > own[..given] } else { order.is_gt() };
        match self.operator {
            // Helm would fall back to another build, which is another chart.
            "" | "=" => is_equal && (self.version.build.is_empty() || self.version.build == version.build),
            "!=" => !is_equal,
            ">" => is_greater,
            "<" => order.is_lt(),
            ">=" | "=>" => order.is_ge(),
            "<=" | "=<" => !is_greater,
            "~" | "~>" => order.is_ge() && (agree(given.min(2)) || (given == 3 && own == [0; 3])),
            "^" => order.is_ge() && agree(own.iter().position(|number| *number > 0).map_or(3, |at| at + 1).min(given)),
            _ => false,
        }
    }
}

/// Those of one alternative. `1 - 2` is from 1 and up to 2.
fn bounds(text: &str) -> Option<Vec<Bound<'_>>> {
    let (mut bounds, mut pending) = (Vec::<Bound<'_>>::new(), "");
    for word in text.split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
        let number = word.trim_start_matches(['^', '~', '<', '>', '=', '!']);
        if word == "-" {
            (bounds.last_mut()?.operator, pending) = (">=", "<=");
        } else if number.is_empty() {
            pending = word;
        } else {
            let (version, given) = parse(number, |part| matches!(part, "*" | "x" | "X"))?;
            let operator = if pending.is_empty() { &word[..word.len() - number.len()] } else { pending };
            bounds.push(Bound { operator, version, given });
            pending = "";
        }
    }
    pending.is_empty().then_some(bounds)
}

/// An empty constraint allows any release.
pub fn allows(constraint: &str, spelt: &str) -> bool {
    let Some(version) = version(spelt) else { return constraint == spelt };
    constraint.split("||").filter_map(bounds).any(|bounds| {
        // A pre-release anywhere in it lets in those of every version.
        (version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty()))
            && bounds.iter().all(|bound| bound.allows(&version))
    })
}

/// The versions that meet a constraint, with the one that Helm takes first, and each older one as Helm would take it
/// if those before it were gone. `listed` is in the repository's order, which decides between builds of one version.
pub fn choices<'a>(constraint: &str, listed: &[&'a str], is_registry: bool) -> Vec<&'a str> {
    let listed = listed.iter().copied().filter(|spelt| !spelt.is_empty());
    if let Some(exact) = listed.clone().find(|spelt| *spelt == constraint) {
        return vec![exact];
    }
    let mut allowed = Vec::from_iter(listed.filter(|spelt| allows(constraint, spelt)));
    // In a registry, Helm sees no tag such as v1.2.3. Where it would find none at all, those are better than nothing.
    let is_strict = |spelt: &&str| Version::parse(spelt).is_ok();
    if is_registry && allowed.iter().any(is_strict) {
        allowed.retain(is_strict);
    }
    let precedence = |spelt: &&str| version(spelt).map(|version| Version { build: BuildMetadata::EMPTY, ..version });
    allowed.sort_by_cached_key(|spelt| std::cmp::Reverse(precedence(spelt)));
    allowed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_mean_to_helm() {
        for (constraint, inside, outside) in [
            ("", "3.0.0", "3.0.0-rc.1"),
            ("x.x.x", "3.0.0", "3.0.0-rc.1"),
            ("2.x.x", "2.31.4", "3.0.0"),
            ("1.2.*", "v1.2.9", "1.3.0"),
            ("v1.2.3", "1.2.3+up4", "1.2.3-rc.1"),
            ("1.2.3-rc.1", "1.2.3-rc.1", "1.2.3"),
            ("1.2.3+up4", "1.2.3+up4", "1.2.3+up5"),
            ("^1 || ~3.1", "3.1.4", "2.0.0"),
            ("^0.11", "0.11.9", "0.12.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.7.0", "1.0.0"),
            ("1.2 - 1.4.5", "1.4.5", "1.4.6"),
            ("1.2 - 1.4", "1.4.9", "1.1.9"),
            (">= 1.0, != 1.2.0", "1.2.1", "1.2.0"),
            (">1.2", "1.3.0", "1.2.9"),
            (">=1.0.0-0", "2.0.0-beta.1", "0.9.0"),
            (">=1.5.0 <2.0.0-0", "1.6.0-rc.1", "1.5.0-rc.1"),
            (">=1.0.0-0 <2.0.0", "2.0.0-rc.1", "2.0.0"),
            ("~> 1.2.0", "1.2.7", "1.3.0"),
            ("^24.09", "24.10", "24.08.1"),
            ("7", "7", "7.0.0.1"),
        ] {
            assert!(allows(constraint, inside) && !allows(constraint, outside), "{constraint}");
        }
        assert!(["1 -", ">=", "main", "><1"].iter().all(|constraint| !allows(constraint, "1.0.0")));
    }

    #[test]
    fn the_first_choice_is_helms() {
        let listed = ["1.2", "1.2.5", "2.0.0+up1", "2.0.0+up2", "2.0.0", "v3.0.0", "03.1.0"];
        assert_eq!(choices("1.2", &listed, false), ["1.2"]);
        assert_eq!(choices("2.0.0", &listed, false), ["2.0.0"]);
        assert_eq!(choices(">=2", &listed, false), ["03.1.0", "v3.0.0", "2.0.0+up1", "2.0.0+up2", "2.0.0"]);
        assert_eq!(choices(">=2", &listed, true)[0], "2.0.0+up1");
        assert_eq!(choices("", &["", "1.0.0"], false), ["1.0.0"]);
        assert_eq!(choices("^3", &listed, true), ["03.1.0", "v3.0.0"]);
    }
}
