//! Image references, and mirrors for them.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

pub const DOCKER_HUB: &str = "docker.io";

/// `name[:tag][@digest]`
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Image {
    pub name: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

pub fn is_tag(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=128).contains(&text.len()) && text.bytes().all(allowed) && !text.starts_with(['.', '-'])
}

/// Whether a tag follows a branch, as `latest`, `main-arm64` and `release-0.5` do.
pub fn is_moving(tag: &str) -> bool {
    let (first, rest) = tag.split_once(['-', '_']).unwrap_or((tag, ""));
    let is_build = |word: &str| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_branch = match first {
        "release" => rest.matches('.').count() < 2,
        "latest" | "main" | "master" => true,
        _ => !tag.contains(|character: char| character.is_ascii_digit()),
    };
    is_branch && !tag.split(['-', '_', '.']).any(is_build)
}

pub fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.split_once(':')
        .is_some_and(|(hash, hex)| matches!((hash, hex.len()), ("sha256", 64) | ("sha512", 128)) && is_hex(hex))
}

/// Docker's rule for telling a registry from the first part of a name on Docker Hub.
fn looks_like_host(part: &str) -> bool {
    part.contains(['.', ':']) || part == "localhost"
}

fn is_host(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((text, "1"));
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    port.parse::<u16>().is_ok()
        && address
            .map_or_else(|| host.split('.').all(is_label), |address| address.parse::<core::net::Ipv6Addr>().is_ok())
}

fn is_component(text: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|character| is_plain(character) || "._-".contains(character))
}

impl Image {
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = match rest.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (rest, None),
        };
        let (host, path) = split(name);
        let is_valid = name.len() <= 255 && is_host(host) && path.split('/').all(is_component);
        (is_valid && tag.is_none_or(is_tag) && digest.is_none_or(is_digest)).then(|| Self {
            name: name.into(),
            tag: tag.map(String::from),
            digest: digest.map(String::from),
        })
    }

    pub fn has_version(&self) -> bool {
        self.tag.is_some() || self.digest.is_some()
    }

    /// With its [`full_name`].
    pub fn in_full(self) -> Self {
        Self { name: full_name(&self.name), ..self }
    }

    pub fn names_registry(&self) -> bool {
        self.name.split_once('/').is_some_and(|(first, _)| looks_like_host(first))
    }
}

/// The registry and the repository in it.
pub fn split(name: &str) -> (&str, &str) {
    name.split_once('/').filter(|(first, _)| looks_like_host(first)).unwrap_or((DOCKER_HUB, name))
}

/// The name in full, as a container runtime understands it: `redis` is `docker.io/library/redis`.
pub fn full_name(name: &str) -> String {
    match split(name) {
        (DOCKER_HUB | "index.docker.io", path) if path.contains('/') => format!("{DOCKER_HUB}/{path}"),
        (DOCKER_HUB | "index.docker.io", path) => format!("{DOCKER_HUB}/library/{path}"),
        _ => name.into(),
    }
}

/// A text without the digests of its images, and without the tag that a name alone stands for.
pub fn unpinned(text: &str) -> Cow<'_, str> {
    static PIN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"@sha256:[0-9a-f]{64}|:latest\b").ok());
    PIN.as_ref().map_or(text.into(), |pin| pin.replace_all(text, ""))
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        self.tag.iter().try_for_each(|tag| write!(out, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(out, "@{digest}"))
    }
}

#[derive(Clone, Default)]
pub struct Mirrors(Vec<(String, String)>);

impl Mirrors {
    /// False unless both are the start of an image name.
    pub fn insert(&mut self, from: &str, to: &str) -> bool {
        let (from, to) = (from.trim_end_matches('/'), to.trim_end_matches('/'));
        let is_start = |start: &str| Image::parse(&format!("{start}/x")).is_some();
        let has_host = from.split('/').next().is_some_and(looks_like_host);
        let start = if has_host { from.into() } else { format!("{DOCKER_HUB}/{from}") };
        match start.split_once('/').unwrap_or((&start, "")) {
            (DOCKER_HUB | "index.docker.io", "") => self.0.push((DOCKER_HUB.into(), to.into())),
            // One word on Docker Hub is an account, or else an official image.
            (DOCKER_HUB | "index.docker.io", path) => {
                self.0.extend([format!("{DOCKER_HUB}/{path}"), full_name(&start)].map(|start| (start, to.into())));
            }
            _ => self.0.push((start.clone(), to.into())),
        }
        is_start(from) && is_start(to)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name under the mirror with the longest match, or else as it is.
    pub fn apply(&self, name: &str) -> String {
        let full = full_name(name);
        let matches = self.0.iter().filter_map(|(from, to)| Some((full.strip_prefix(from)?, to)));
        let best =
            matches.filter(|(rest, _)| rest.is_empty() || rest.starts_with('/')).min_by_key(|(rest, _)| rest.len());
        best.map_or_else(|| name.into(), |(rest, to)| format!("{to}{rest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_references_and_nothing_else() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for text in ["redis", "a/b:1.0", "localhost:5000/a", "[::1]:5000/a:b", &format!("quay.io/a/b:v1@{digest}")] {
            assert_eq!(Image::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(Image::parse("localhost:5000/a").unwrap().tag, None);
        for text in ["", "ko://a/b", "$(IMAGE)", "quay.io/A", "a/../b", "a:b?c", "a@sha256:12", "https://a.io/b:c"] {
            assert_eq!(Image::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_tag_moves_unless_it_names_a_version_or_a_build() {
        assert!(["latest", "main-arm64", "nightly", "release-0.5"].into_iter().all(is_moving));
        assert!(!["v1.2.3", "16", "main-3f15cb8", "release-0.5.1", "1.2-alpine"].into_iter().any(is_moving));
    }

    #[test]
    fn the_longest_mirror_wins_at_a_slash() {
        let mut mirrors = Mirrors::default();
        for (from, to) in [("quay.io", "m.example/quay"), ("quay.io/team", "t.example"), ("docker.io", "m.example/hub")]
        {
            assert!(mirrors.insert(from, to));
        }
        assert_eq!(mirrors.apply("quay.io/team/a"), "t.example/a");
        assert_eq!(mirrors.apply("quay.io/teams/a"), "m.example/quay/teams/a");
        assert_eq!(mirrors.apply("redis"), "m.example/hub/library/redis");
        assert_eq!(mirrors.apply("ghcr.io/a"), "ghcr.io/a");
        assert!(!mirrors.insert("quay.io", "https://m.example"));
    }

    #[test]
    fn a_mirror_takes_each_spelling_of_docker_hub() {
        for (from, name, mirrored) in [
            ("redis", "redis", "m.example/a"),
            ("docker.io/redis", "docker.io/library/redis", "m.example/a"),
            ("team", "team/web", "m.example/a/web"),
            ("index.docker.io", "team/web", "m.example/a/team/web"),
            ("redis", "redis-tools", "redis-tools"),
        ] {
            let mut mirrors = Mirrors::default();
            assert!(mirrors.insert(from, "m.example/a"));
            assert_eq!(mirrors.apply(name), mirrored);
        }
    }
}
