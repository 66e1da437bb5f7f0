//! `lockstep tools`, against a mirror on loopback and with nothing on PATH.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use flate2::write::GzEncoder;
use rustix::process::Signal;

use crate::support::{Invocation, Running, Workspace, eventually};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

#[derive(Default)]
struct Files {
    bodies: HashMap<String, Vec<u8>>,
    requests: Vec<String>,
    /// While set, an archive's download stops halfway, and its connection is kept here.
    stalled: Option<Vec<TcpStream>>,
}

struct Mirror {
    url: String,
    files: Arc<Mutex<Files>>,
}

impl Mirror {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = Self { url: format!("http://{}", listener.local_addr().unwrap()), files: Arc::default() };
        let files = mirror.files.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| answer(stream, &files)));
        mirror
    }

    fn put(&self, address: &str, body: impl Into<Vec<u8>>) {
        self.files.lock().unwrap().bodies.insert(format!("/{address}"), body.into());
    }

    /// An archive with one program, and a list of checksums in which it is not the first.
    fn publish(&self, folder: &str, file: &str, checksums: &str, member: &str) {
        let archive = archive(member);
        let list = format!("{}  another.tar.gz\n{}  {file}\n", sha256(b"another"), sha256(&archive));
        self.put(&format!("{folder}/{checksums}"), list);
        self.put(&format!("{folder}/{file}"), archive);
    }

    /// Returns the archive's address.
    fn publish_helm(&self) -> String {
        let file = format!("helm-v4.2.0-linux-{ARCH}.tar.gz");
        self.publish("get.helm.sh", &file, &format!("{file}.sha256sum"), &format!("linux-{ARCH}/helm"));
        format!("get.helm.sh/{file}")
    }

    fn downloads(&self) -> usize {
        self.files.lock().unwrap().requests.iter().filter(|path| path.ends_with(".tar.gz")).count()
    }

    fn tools(&self, work: &Workspace, words: &str) -> Invocation {
        work.lockstep(&format!("tools {words}")).env("PATH", work.path("bin")).env("LOCKSTEP_TOOLS_MIRROR", &self.url)
    }
}

fn answer(mut stream: TcpStream, files: &Mutex<Files>) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let mut files = files.lock().unwrap();
    files.requests.push(path.to_owned());
    let (code, body) = files.bodies.get(path).map_or((404, Vec::new()), |body| (200, body.clone()));
    let _ = write!(stream, "HTTP/1.1 {code} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    match files.stalled.as_mut().filter(|_| path.ends_with(".tar.gz")) {
        Some(stalled) => {
            let _ = stream.write_all(&body[..body.len() / 2]);
            stalled.push(stream);
        }
        None => drop(stream.write_all(&body)),
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

/// A program that prints its own name.
fn program(path: &str) -> String {
    format!("#!/bin/sh\necho {}\n", path.rsplit('/').next().unwrap())
}

fn archive(member: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for path in ["LICENSE", member] {
        let mut header = tar::Header::new_gnu();
        header.set_size(program(path).len() as u64);
        builder.append_data(&mut header, path, program(path).as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn put_on_path(work: &Workspace, name: &str, script: &str) -> PathBuf {
    let file = work.write(&format!("bin/{name}"), script);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

#[test]
fn downloads_every_program_and_then_needs_no_network() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
        let address = format!("dl.k8s.io/release/v1.34.3/bin/linux/{ARCH}/{name}");
        mirror.put(&format!("{address}.sha256"), sha256(program(name).as_bytes()));
        mirror.put(&address, program(name));
    }
    mirror.publish_helm();
    let etcd = format!("etcd-v3.6.5-linux-{ARCH}");
    let folder = "github.com/etcd-io/etcd/releases/download/v3.6.5";
    mirror.publish(folder, &format!("{etcd}.tar.gz"), "SHA256SUMS", &format!("{etcd}/etcd"));
    let folder = "github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1";
    mirror.publish(folder, &format!("kustomize_v5.8.1_linux_{ARCH}.tar.gz"), "checksums.txt", "kustomize");
    let folder = "github.com/google/go-containerregistry/releases/download/v0.21.6";
    let file = format!("go-containerregistry_Linux_{}.tar.gz", ARCH.replace("amd64", "x86_64"));
    mirror.publish(folder, &file, "checksums.txt", "crane");

    let fetched = mirror.tools(&work, "-o json").run().succeeds();
    let document = fetched.json();
    assert_eq!(document["tools"].as_object().unwrap().len(), 7);
    for (name, path) in document["tools"].as_object().unwrap() {
        assert!(Path::new(path.as_str().unwrap()).starts_with(work.cache()));
        assert_eq!(work.command(path.as_str().unwrap()).run().succeeds().stdout.trim(), name);
    }
    assert_eq!(mirror.tools(&work, "-o json --offline").run().succeeds().stdout, fetched.stdout);
}

#[test]
fn a_program_on_path_comes_first() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_helm();
    mirror.tools(&work, "helm").run().succeeds();
    let own = put_on_path(&work, "helm", &program("helm"));
    assert_eq!(mirror.tools(&work, "helm").run().succeeds().stdout.trim(), own.to_str().unwrap());
}

#[test]
fn a_download_that_does_not_match_its_checksum_is_not_kept() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    let address = mirror.publish_helm();
    mirror.put(&address, archive("something-else"));
    mirror.tools(&work, "helm").run().exits(1).stderr_has("does not match its published checksum");
    mirror.tools(&work, "helm --offline").run().exits(1).stderr_has("lockstep tools helm");
}

#[test]
fn says_what_each_way_of_fetching_ran_into_without_credentials() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    put_on_path(&work, "micromamba", "#!/bin/sh\necho \"nothing provides $*\" >&2\nexit 1\n");
    let with_password = mirror.url.replace("http://", "http://user:hunter2@");
    let run = mirror.tools(&work, "helm").env("LOCKSTEP_TOOLS_MIRROR", with_password).run();
    run.exits(1).stderr_has("--channel conda-forge kubernetes-helm==4.2.0").stderr_has("404").never_says("hunter2");

    mirror.publish_helm();
    mirror.tools(&work, "helm").run().succeeds();
    mirror.tools(&work, "hlem").run().exits(2).stderr_has("helm");
}

#[test]
fn concurrent_runs_download_once() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_helm();
    let running: Vec<Running> = (0..4).map(|_| mirror.tools(&work, "helm").spawn()).collect();
    let paths: Vec<String> = running.into_iter().map(|running| running.wait().succeeds().stdout).collect();
    assert!(paths.iter().all(|path| *path == paths[0]));
    assert_eq!(mirror.downloads(), 1);
}

#[test]
fn a_killed_download_is_neither_used_nor_in_the_way() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_helm();
    mirror.files.lock().unwrap().stalled = Some(Vec::new());
    let running = mirror.tools(&work, "helm").spawn();
    eventually("the download has begun", || mirror.downloads() == 1);
    running.signal(Signal::KILL);
    running.wait().exits(137);
    mirror.tools(&work, "helm --offline").run().exits(1);

    mirror.files.lock().unwrap().stalled = None;
    let helm = mirror.tools(&work, "helm").run().succeeds().stdout;
    assert_eq!(work.command(helm.trim()).run().stdout, "helm\n");
    assert_eq!(fs::read_dir(work.cache().join("tools/store/kubernetes-helm-4.2.0")).unwrap().count(), 1);
}
