//! Downloads a package from its makers, and checks it against the checksums that they publish.

use std::error::Error;
use std::fs::{File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, Response, StatusCode};
use ring::digest;
use url::{Host, Url};

use super::Tool;
use super::pins::{self, Package, Release};

/// Names a server that has each download under `HOST/PATH`.
pub const MIRROR: &str = "LOCKSTEP_TOOLS_MIRROR";

const LARGEST_PROGRAM: u64 = 1 << 30;
const LARGEST_CHECKSUM_FILE: u64 = 1 << 20;
const TRIES: u32 = 3;

/// Puts every program of the package into `folder`.
pub async fn install(package: &Package, folder: &Path) -> Result<(), String> {
    let base: String = base(std::env::var(MIRROR).ok().as_deref())?;
    let client: Client = Client::builder()
        .user_agent(concat!("lockstep/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(60))
        .https_only(base.starts_with("https:"))
        .build()
        .map_err(|error| causes(&error))?;
    let downloads = package.tools.iter().map(|tool| install_one(&client, &base, *tool, folder));
    futures::future::try_join_all(downloads).await.map(drop)
}

/// What goes before an address. Checksums come from the same server, so the link to it must be trusted.
fn base(mirror: Option<&str>) -> Result<String, String> {
    let Some(mirror) = mirror.filter(|mirror| !mirror.is_empty()) else { return Ok("https://".into()) };
    let url: Url = Url::parse(mirror).map_err(|error| format!("{MIRROR} is not a URL: {error}"))?;
    let loopback: bool = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if url.scheme() == "https" || (url.scheme() == "http" && loopback) {
        Ok(format!("{}/", url.as_str().trim_end_matches('/')))
    } else {
        Err(format!("{MIRROR} must be an https URL; plain http is for loopback only"))
    }
}

async fn install_one(client: &Client, base: &str, tool: Tool, folder: &Path) -> Result<(), String> {
    let (system, processor): (&str, &str) = (std::env::consts::OS, std::env::consts::ARCH);
    let release: Release = pins::release(tool, system, processor)
        .ok_or_else(|| format!("{} has no official download for {system} on {processor}", tool.name()))?;
    let (mut checksums, _) = get(client, base, &release.checksums, folder, LARGEST_CHECKSUM_FILE).await?;
    let file_name: &str = release.address.rsplit('/').next().unwrap_or_default();
    let expected: String = io::read_to_string(&mut checksums)
        .ok()
        .and_then(|text| checksum_of(file_name, &text))
        .ok_or_else(|| format!("{} has no SHA-256 checksum for {file_name}", shown(base, &release.checksums)))?;
    let (download, actual) = get(client, base, &release.address, folder, LARGEST_PROGRAM).await?;
    if actual != expected {
        return Err(format!(
            "{} does not match its published checksum\nexpected {expected}\nreceived {actual}",
            shown(base, &release.address)
        ));
    }
    let (member, target): (Option<String>, PathBuf) = (release.member.clone(), folder.join(tool.name()));
    tokio::task::spawn_blocking(move || unpack(download, member.as_deref(), &target))
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)))
        .map_err(|error| format!("cannot unpack {}: {error}", shown(base, &release.address)))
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

enum Fault {
    Transient(String),
    Permanent(String),
}

/// The body in a nameless file, with its SHA-256.
async fn get(client: &Client, base: &str, address: &str, folder: &Path, most: u64) -> Result<(File, String), String> {
    let mut tries: u32 = 1;
    loop {
        match get_once(client, &format!("{base}{address}"), folder, most).await {
            Ok(body) => return Ok(body),
            Err(Fault::Transient(_)) if tries < TRIES => tokio::time::sleep(Duration::from_millis(300) * tries).await,
            Err(Fault::Transient(cause) | Fault::Permanent(cause)) => {
                return Err(format!("cannot download {}: {cause}", shown(base, address)));
            }
        }
        tries += 1;
    }
}

async fn get_once(client: &Client, url: &str, folder: &Path, most: u64) -> Result<(File, String), Fault> {
    let lost = |error: reqwest::Error| Fault::Transient(causes(&error.without_url()));
    let unwritable = |error: io::Error| Fault::Permanent(format!("cannot write to {}: {error}", folder.display()));
    let mut response: Response = client.get(url).send().await.map_err(lost)?;
    let status: StatusCode = response.status();
    if !status.is_success() {
        let transient: bool = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        let cause: String = format!("the server answered {status}");
        return Err(if transient { Fault::Transient(cause) } else { Fault::Permanent(cause) });
    }
    let mut file: File = tempfile::tempfile_in(folder).map_err(unwritable)?;
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut size: u64 = 0;
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        size += chunk.len() as u64;
        if size > most {
            return Err(Fault::Permanent(format!("it is larger than {} MiB", most >> 20)));
        }
        hash.update(&chunk);
        file.write_all(&chunk).map_err(unwritable)?;
    }
    file.rewind().map_err(unwritable)?;
    Ok((file, hex::encode(hash.finish())))
}

/// Copies one member's bytes, so no path or link in the archive decides where anything is written.
fn unpack(mut download: File, member: Option<&str>, target: &Path) -> io::Result<()> {
    let mut program: File = File::create(target)?;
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

/// The URL without the credentials that a mirror's may hold.
fn shown(base: &str, address: &str) -> String {
    let Ok(mut url) = Url::parse(&format!("{base}{address}")) else { return address.into() };
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.into()
}

fn causes(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", causes(source)),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_checksum_of_the_named_file_only() {
        let (one, two): (String, String) = ("a".repeat(64), "B".repeat(64));
        let list: String = format!("{one}  tool.tar.gz.sig\r\n{two} *dist/tool.tar.gz\r\n");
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
