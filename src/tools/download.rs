//! Downloads a package from its makers, and checks it against the hash in `SHA256SUMS` here.
//! For one that is not listed, it is the checksum that they publish beside it.

use std::fs::{File, Permissions};
use std::io::{self, BufRead, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use reqwest::Method;
use ring::digest;
use url::Url;

use super::paths::is_out_of_space;
use super::pins::{self, Package, Release};
use super::retry::{Fault, retry};
use super::{Tool, http};
use crate::event::Events;
use crate::redact;

/// Names a server that has each download under `HOST/PATH`.
pub const MIRROR: &str = "LOCKSTEP_TOOLS_MIRROR";

const LARGEST_PROGRAM: usize = 1 << 30;
const LARGEST_CHECKSUM_FILE: usize = 1 << 20;

/// Puts every program of the package into `folder`.
pub async fn install(package: &Package, folder: &Path, events: &Events) -> Result<(), Fault> {
    let base = base(std::env::var(MIRROR).ok().as_deref()).map_err(Fault::Permanent)?;
    let downloads = package.tools.iter().map(|tool| install_one(&base, *tool, &package.version, folder, events));
    futures::future::try_join_all(downloads).await.map(drop)
}

/// What goes before an address. Checksums may come from the same server, so the link to it must be trusted.
fn base(mirror: Option<&str>) -> Result<String, String> {
    let Some(mirror) = mirror.filter(|mirror| !mirror.is_empty()) else { return Ok("https://".into()) };
    let url = Url::parse(mirror).map_err(|error| format!("{MIRROR} is not a URL: {error}"))?;
    if url.scheme() == "https" || (url.scheme() == "http" && http::is_loopback(mirror)) {
        Ok(format!("{}/", url.as_str().trim_end_matches('/')))
    } else {
        Err(format!("{MIRROR} must be an https URL; plain http is for loopback only"))
    }
}

async fn install_one(base: &str, tool: Tool, version: &str, folder: &Path, events: &Events) -> Result<(), Fault> {
    let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
    let release = pins::release(tool, version, system, processor).ok_or_else(|| {
        Fault::Permanent(format!("{} has no official download for {system} on {processor}", tool.name()))
    })?;
    let (expected, whose) = match pins::sha256(&release.address) {
        Some(known) => (known.into(), "the checksum that lockstep has for it"),
        None => (published_checksum(base, &release, folder, events).await?, "its published checksum"),
    };
    let url = format!("{base}{}", release.address);
    let mut download = get(&url, LARGEST_PROGRAM, folder, events).await?;
    let (shown, target) = (redact::url(&url), folder.join(tool.file_name()));
    let finish = move || {
        let actual = sha256(&mut download).map_err(Fault::Storage)?;
        if actual != expected {
            let cause = format!("{shown} does not match {whose}\nexpected {expected}\nreceived {actual}");
            return Err(Fault::Permanent(cause));
        }
        unpack(download, release.member.as_deref(), &target).map_err(|error| match is_out_of_space(&error) {
            true => Fault::Storage(error),
            false => Fault::Permanent(format!("cannot unpack {shown}: {error}")),
        })
    };
    tokio::task::spawn_blocking(finish).await.unwrap_or_else(|error| Err(Fault::Permanent(error.to_string())))
}

async fn published_checksum(base: &str, release: &Release, folder: &Path, events: &Events) -> Result<String, Fault> {
    let (url, file_name) =
        (format!("{base}{}", release.checksums), release.address.rsplit('/').next().unwrap_or_default());
    let text = io::read_to_string(get(&url, LARGEST_CHECKSUM_FILE, folder, events).await?).unwrap_or_default();
    checksum_of(file_name, &text)
        .ok_or_else(|| Fault::Permanent(format!("{} has no SHA-256 checksum for {file_name}", redact::url(&url))))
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

async fn get(url: &str, most: usize, folder: &Path, events: &Events) -> Result<File, Fault> {
    let options = http::Options { keeps_tls: true, ..http::Options::default() };
    let once = || async {
        let response = http::send(http::request(Method::GET, url)?, &options, events).await?;
        if !response.status().is_success() {
            return Err(http::refusal(response.status()));
        }
        http::spool(response, most, folder).await
    };
    let shown = redact::url(url);
    retry(&shown, events, once).await.map_err(|fault| match fault {
        Fault::Storage(_) => fault,
        _ => Fault::Permanent(format!("cannot download {shown}: {}", fault.cause())),
    })
}

fn sha256(file: &mut File) -> io::Result<String> {
    let (mut hash, mut reader) = (digest::Context::new(&digest::SHA256), io::BufReader::new(&*file));
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    file.rewind().map(|()| hex::encode(hash.finish()))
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
