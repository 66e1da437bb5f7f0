//! Keeps the credentials in a URL out of messages and lockfiles.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Query parameters that say what to fetch. Any other could be a token.
const PLAIN_PARAMETERS: [&str; 5] = ["at", "path", "ref", "tag", "version"];

/// Parts of the names of credentials, and of what a signed URL changes with each signature.
const CREDENTIAL_WORDS: [&str; 13] = [
    "accessid",
    "auth",
    "credential",
    "expires",
    "jwt",
    "key",
    "pass",
    "policy",
    "secret",
    "signature",
    "token",
    "x-amz-",
    "x-goog-",
];
/// Those of Azure's shared access signatures.
const SIGNED_PARAMETERS: [&str; 15] =
    ["se", "si", "sig", "ske", "skoid", "sks", "skt", "sktid", "skv", "sp", "spr", "sr", "srt", "st", "sv"];

/// The URL without its user, its password and most of its query. An SSH user is no secret.
pub fn url(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.into() };
    let rest = without_user(scheme, rest);
    let query = rest.split_once('?').map_or("", |(_, query)| query);
    let is_plain = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| PLAIN_PARAMETERS.contains(&name));
    let kept: Vec<&str> = query.split('&').filter(is_plain).collect();
    let start = rest.split(['?', '#']).next().unwrap_or(rest);
    format!("{scheme}://{start}{}{}", if kept.is_empty() { "" } else { "?" }, kept.join("&"))
}

/// The query parameters that [`url`] leaves out and that are not known to be credentials, sorted.
pub fn other_parameters(address: &str) -> Vec<&str> {
    let query = address.split('#').next().and_then(|address| address.split_once('?')).map_or("", |(_, query)| query);
    let is_other = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or(pair);
        let lower = name.to_lowercase();
        !name.is_empty()
            && !PLAIN_PARAMETERS.contains(&name)
            && !SIGNED_PARAMETERS.contains(&&*lower)
            && !CREDENTIAL_WORDS.iter().any(|word| lower.contains(word))
    };
    let mut others = Vec::from_iter(query.split('&').filter(is_other));
    others.sort_unstable();
    others
}

fn without_user<'a>(scheme: &str, rest: &'a str) -> &'a str {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    // A password with an unescaped `/`, `?` or `#` ends the authority early, at what looks like a port that is no number.
    let is_cut = !authority.contains('@')
        && !authority.starts_with('[')
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    match if is_cut { rest.rfind('@') } else { authority.rfind('@') } {
        Some(at) if !scheme.contains("ssh") || rest[..at].contains(':') => &rest[at + 1..],
        _ => rest,
    }
}

/// Text, such as a program's complaint, with [`url`] applied to each URL in it.
pub fn text(text: &str) -> String {
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"[a-zA-Z][a-zA-Z0-9+]*://[^\s'"`<>]+"#).ok());
    URL.as_ref()
        .map_or_else(String::new, |pattern| pattern.replace_all(text, |found: &Captures<'_>| url(&found[0])).into())
}

/// Where the password of each URL is.
pub(super) fn passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"://[^\s/:@"]*:([^\s/"]+)@"#).ok());
    LOGIN.iter().flat_map(|login| login.captures_iter(text)).filter_map(|found| Some(found.get(1)?.range()))
}

/// Whether a text holds a URL with a password.
pub fn has_password(text: &str) -> bool {
    passwords(text).next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_whatever_could_be_a_token() {
        for (given, shown) in [
            ("https://me:s3cret@example.com/a.git", "https://example.com/a.git"),
            ("https://s3cret@example.com/a@v1/b", "https://example.com/a@v1/b"),
            ("https://me:s3/cret@example.com/a", "https://example.com/a"),
            ("https://me:s3#cret@example.com/a", "https://example.com/a"),
            ("https://me:s3[?cret@example.com/a?ref=v2", "https://example.com/a?ref=v2"),
            ("https://[::1]:8443/a@v1", "https://[::1]:8443/a@v1"),
            ("https://example.com:8443/a@v1.yaml?token=s3cret", "https://example.com:8443/a@v1.yaml"),
            ("https://example.com/a?private_token=s3cret&ref=v2", "https://example.com/a?ref=v2"),
            ("ssh://git@example.com/a.git", "ssh://git@example.com/a.git"),
            ("git@example.com:a.git", "git@example.com:a.git"),
        ] {
            assert_eq!(url(given), shown);
        }
        assert_eq!(text("cannot reach 'https://a:b@example.com/x': 403"), "cannot reach 'https://example.com/x': 403");
    }
}
