//! The address of a remote base, as kustomize reads it.

use std::path::Path;

use crate::stack::definition::Remote;

pub struct Base {
    pub remote: Remote,
    /// The folder in the repository.
    pub path: String,
    pub reference: String,
}

pub fn is_remote(entry: &str) -> bool {
    entry.contains("://")
        || entry.starts_with("github.com")
        || entry.split('/').next().is_some_and(|start| start.contains('@'))
}

impl Base {
    pub fn parse(entry: &str) -> Option<Self> {
        let (address, query) = entry.split_once('?').unwrap_or((entry, ""));
        let parameter = |wanted: &str| {
            url::form_urlencoded::parse(query.as_bytes()).find(|(name, value)| name == wanted && !value.is_empty())
        };
        let reference =
            parameter("ref").or_else(|| parameter("version")).map_or("HEAD".into(), |(_, value)| value.into());
        let address = address.strip_prefix("git::").unwrap_or(address);
        let address = match address.strip_prefix("github.com/").or(address.strip_prefix("github.com:")) {
            Some(rest) => format!("https://github.com/{rest}"),
            None => address.into(),
        };
        let start = match address.find("://") {
            Some(scheme) => scheme + 4 + address[scheme + 3..].find('/')?,
            None => address.find([':', '/'])? + 1,
        };
        let (host, rest) = address.split_at(start);
        let after_parts = |from: usize, parts: usize| {
            rest[from..].match_indices('/').nth(parts - 1).map_or(rest.len(), |(slash, _)| from + slash)
        };
        let end = (rest.find("_git/").map(|marker| after_parts(marker, 2)))
            .or(rest.find("//"))
            .or(format!("{rest}/").find(".git/").map(|marker| marker + 4))
            .unwrap_or_else(|| if host.starts_with("file://") { rest.len() } else { after_parts(0, 2) });
        let (repository, path) = rest.split_at(end);
        // git needs the colon to tell such a host from a folder.
        let host = if host.contains(':') { host.into() } else { host.replace('/', ":") };
        let remote = Remote::new(&format!("{host}{repository}"), Path::new(""));
        Some(Self { remote, path: path.trim_matches('/').into(), reference })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_parts_into_repository_folder_and_ref() {
        for (entry, expected) in [
            ("github.com/team/op/config/crd?ref=v1.2.3", "https://github.com/team/op config/crd v1.2.3"),
            (
                "https://example.com/group/team/op//config?version=main&timeout=9",
                "https://example.com/group/team/op config main",
            ),
            ("git::https://example.com:8443/a/b/op.git/config/", "https://example.com:8443/a/b/op.git config HEAD"),
            ("git@example.com:team/op.git//config?ref=api%2Fv1", "git@example.com:team/op.git config api/v1"),
            ("git@example.com/team/op", "git@example.com:team/op  HEAD"),
            ("ssh://git@example.com/team/op?ref=a", "ssh://git@example.com/team/op  a"),
            ("https://example.com/org/project/_git/op/config", "https://example.com/org/project/_git/op config HEAD"),
            ("file:///srv/git/op//config?ref=a", "file:///srv/git/op config a"),
            ("file:///srv/git/op", "file:///srv/git/op  HEAD"),
        ] {
            let Base { remote, path, reference } = Base::parse(entry).unwrap();
            assert_eq!(format!("{} {path} {reference}", remote.address), expected);
        }
    }
}
