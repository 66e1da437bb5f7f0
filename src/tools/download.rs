//! Downloads a package from its makers, and checks it against the checksums that they publish.

use std::fs::{File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ring::digest;
use url::Url;

use super::pins::{self, Package};
use super::retry::{Fault, retry};
use super::{Tool, http};
use crate::event::Events;
use crate::redact;

/// Names a server that has each download under `HOST/PATH`.
pub const MIRROR: &str = "LOCKSTEP_TOOLS_MIRROR";

const LARGEST_PROGRAM: usize = 1 << 30;
const LARGEST_CHECKSUM_FILE: usize = 1 << 20;

/// Puts every program of the package into `folder`.
pub async fn install(package: &Package, folder: &Path, events: &Events) -> Result<(), String> {
    let base = base(std::env::var(MIRROR).ok().as_deref())?;
    let downloads = package.tools.iter().map(|tool| install_one(&base, *tool, &package.version, folder, events));
    futures::future::try_join_all(downloads).await.map(drop)
}

/// What goes before an address. Checksums come from the same server, so the link to it must be trusted.
fn base(mirror: Option<&str>) -> Result<String, String> {
    let Some(mirror) = mirror.filter(|mirror| !mirror.is_empty()) else { return Ok("https://".into()) };
    let url = Url::parse(mirror).map_err(|error| format!("{MIRROR} is not a URL: {error}"))?;
    if url.scheme() == "https" || (url.scheme() == "http" && http::is_loopback(mirror)) {
        Ok(format!("{}/", url.as_str().trim_end_matches('/')))
    } else {
        Err(format!("{MIRROR} must be an https URL; plain http is for loopback only"))
    }
}

async fn install_one(base: &str, tool: Tool, version: &str, folder: &Path, events: &Events) -> Result<(), String> {
    let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
    let release = pins::release(tool, version, system, processor)
        .ok_or_else(|| format!("{} has no official download for {system} on {processor}", tool.name()))?;
    let (url, checksums_url) = (format!("{base}{}", release.address), format!("{base}{}", release.checksums));
    let (mut checksums, _) = get(&checksums_url, LARGEST_CHECKSUM_FILE, folder, events).await?;
    let file_name = release.address.rsplit('/').next().unwrap_or_default();
    let expected = io::read_to_string(&mut checksums)
        .ok()
        .and_then(|text| checksum_of(file_name, &text))
        .ok_or_else(|| format!("{} has no SHA-256 checksum for {file_name}", redact::url(&checksums_url)))?;
    let (download, actual) = get(&url, LARGEST_PROGRAM, folder, events).await?;
    if actual != expected {
        return Err(format!(
            "{} does not match its published checksum\nexpected {expected}\nreceived {actual}",
            redact::url(&url)
        ));
    }
    let (member, target) = (release.member.clone(), folder.join(tool.file_name()));
    tokio::task::spawn_blocking(move || unpack(download, member.as_deref(), &target))
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)))
        .map_err(|error| format!("cannot unpack {}: {error}", redact::url(&url)))
}

/// Reads the output of `sha256sum`, or a file that holds one bare checksum.
fn checksum_of(file_name: &str, text: &str) -> Option<String> {
    let lines: Vec<Vec<&str>> = text
        .lines()
        .map(|line| line.split_whitespace().collect())
        .filter(|words: &Vec<&str>| !words.is_empty())
        .collect();
    lines
        .iter()
        .find_map(|words| match words.as_slice() {
            [checksum] if lines.len() == 1 => Some(*checksum),
            [checksum, name] if name.rsplit(['/', '*']).next() == Some(file_name) => Some(*checksum),
            _ => None,
        })
        .filter(|checksum| checksum.len() == 64 && checksum.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(str::to_ascii_lowercase)
}

/// The body in a nameless file, with its SHA-256.
async fn get(url: &str, most: usize, folder: &Path, events: &Events) -> Result<(File, String), String> {
    let unwritable = |error: io::Error| Fault::Permanent(format!("cannot write to {}: {error}", folder.display()));
    let once = || async {
        let response = http::send_without_downgrade(http::client(url)?.get(url), events).await?;
        if !response.status().is_success() {
            return Err(http::refusal(response.status()));
        }
        let file = tempfile::tempfile_in(folder).map_err(unwritable)?;
        let mut download = HashedFile { file, hash: digest::Context::new(&digest::SHA256) };
        http::copy_body(response, most, &mut download).await?;
        download.file.rewind().map_err(unwritable)?;
        Ok((download.file, hex::encode(download.hash.finish())))
    };
    let shown = redact::url(url);
    retry(&shown, events, once).await.map_err(|cause| format!("cannot download {shown}: {cause}"))
}

struct HashedFile {
    file: File,
    hash: digest::Context,
}

impl Write for HashedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hash.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Copies one member's bytes, so no path or link in the archive decides where anything is written.
fn unpack(mut download: File, member: Option<&str>, target: &Path) -> io::Result<()> {
    let mut program = File::create(target)?;
    match member {
        None => io::copy(&mut download, &mut program)?,
        Some(member) => {
            let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(download));
            let wanted = |entry: &tar::Entry<'_, _>| {
                entry.header().entry_type().is_file()
                    && entry.path().is_ok_and(|path| path.strip_prefix(".").unwrap_or(&path) == Path::new(member))
            };
            let mut entry = archive
                .entries()?
                .find(|entry| entry.as_ref().map_or(true, wanted))
                .unwrap_or_else(|| Err(io::Error::other(format!("it holds no file {member}"))))?;
            io::copy(&mut entry, &mut program)?
        }
    };
    program.set_permissions(Permissions::from_mode(0o755))?;
    program.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_checksum_of_the_named_file_only() {
        let (one, two) = ("a".repeat(64), "B".repeat(64));
        let list = format!("{one}  tool.tar.gz.sig\r\n{two} *dist/tool.tar.gz\r\n");
        assert_eq!(checksum_of("tool.tar.gz", &list), Some("b".repeat(64)));
        assert_eq!(checksum_of("other.tar.gz", &list), None);
        assert_eq!(checksum_of("tool", &format!("{one}\n")), Some(one));
        assert_eq!(checksum_of("tool", "<html>"), None);
    }

    #[test]
    fn a_mirror_is_https_or_on_loopback() {
        assert_eq!(base(None).unwrap(), "https://");
        assert_eq!(base(Some("https://mirror.example/files/")).unwrap(), "https://mirror.example/files/");
        assert_eq!(base(Some("http://127.0.0.1:8080")).unwrap(), "http://127.0.0.1:8080/");
        assert!(base(Some("http://mirror.example")).unwrap_err().contains("https"));
    }
}
