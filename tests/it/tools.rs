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
use serde_json::json;

use crate::lock::{pin, stack, upstream};
use crate::support::{Invocation, Running, Workspace, eventually};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const SERVER: &str = "kube-apiserver";

#[derive(Default)]
struct Files {
    bodies: HashMap<String, Vec<u8>>,
    requests: Vec<String>,
    /// While set, the API server's download stops halfway, and its connection is kept here.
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

    /// The source has no hash for the servers, so any content passes with its checksum. Returns the API server's address.
    fn publish_servers(&self) -> String {
        let address = |name: &str| format!("dl.k8s.io/release/v1.34.3/bin/linux/{ARCH}/{name}");
        for name in [SERVER, "kube-controller-manager"] {
            self.put(&format!("{}.sha256", address(name)), sha256(program(name).as_bytes()));
            self.put(&address(name), program(name));
        }
        address(SERVER)
    }

    /// An archive with a script for kustomize, and a list of checksums in which it is not the first.
    fn publish_kustomize(&self, version: &str, script: &str) {
        let folder = format!("github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{version}");
        let (file, archive) = (format!("kustomize_v{version}_linux_{ARCH}.tar.gz"), archive("kustomize", script));
        let list = format!("{}  another.tar.gz\n{}  {file}\n", sha256(b"another"), sha256(&archive));
        self.put(&format!("{folder}/checksums.txt"), list);
        self.put(&format!("{folder}/{file}"), archive);
    }

    fn downloads(&self) -> usize {
        self.files.lock().unwrap().requests.iter().filter(|path| path.ends_with(SERVER)).count()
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
    match files.stalled.as_mut().filter(|_| path.ends_with(SERVER)) {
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

fn archive(member: &str, script: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, text) in [("LICENSE", ""), (member, script)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn put_on_path(work: &Workspace, name: &str, script: &str) -> PathBuf {
    let file = work.write(&format!("bin/{name}"), script);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

#[test]
fn downloads_every_program_of_a_package_and_then_needs_no_network() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_servers();
    let fetched = mirror.tools(&work, "kube-apiserver kube-controller-manager -o json").run().succeeds();
    let document = fetched.json();
    assert_eq!(document["tools"].as_object().unwrap().len(), 2);
    for (name, path) in document["tools"].as_object().unwrap() {
        assert!(Path::new(path.as_str().unwrap()).starts_with(work.cache()));
        assert_eq!(work.command(path.as_str().unwrap()).run().succeeds().stdout.trim(), name);
    }
    let again = mirror.tools(&work, "kube-apiserver kube-controller-manager -o json --offline").run().succeeds();
    assert_eq!(again.stdout, fetched.stdout);
}

#[test]
fn a_program_on_path_comes_first() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_servers();
    mirror.tools(&work, SERVER).run().succeeds();
    let own = put_on_path(&work, SERVER, &program(SERVER));
    assert_eq!(mirror.tools(&work, SERVER).run().succeeds().stdout.trim(), own.to_str().unwrap());
}

#[test]
fn a_download_that_does_not_match_its_checksum_is_not_kept() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.put(&mirror.publish_servers(), "something else");
    mirror.tools(&work, SERVER).run().exits(1).stderr_has("does not match its published checksum");
    mirror.tools(&work, SERVER).arg("--offline").run().exits(1).stderr_has("lockstep tools kube-apiserver");

    mirror.publish_kustomize("5.8.1", &program("forged"));
    mirror.tools(&work, "kustomize").run().exits(1).stderr_has("does not match the checksum that lockstep has");
}

#[test]
fn the_locked_renderer_is_fetched_and_kept_until_an_update_finds_a_newer_one() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    let script = |version: &str| {
        let map = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: by-{version}, namespace: default}}}}");
        format!("#!/bin/sh\nif [ $1 = version ]; then echo v{version}; else echo '{map}'; fi\n")
    };
    let repository = upstream(&work, "app", &[]);
    repository.write("kustomization.yaml", "{}").release("v1.0.0");
    stack(&work, json!([{"name": "app", "git": repository.url(), "kustomize": "."}]));
    put_on_path(&work, "git", &format!("#!/bin/sh\nPATH='{}' exec git \"$@\"\n", std::env::var("PATH").unwrap()));
    let with = |version: &str, words: &str| {
        put_on_path(&work, "kustomize", &script(version));
        work.lockstep(words).env("PATH", work.path("bin")).env("LOCKSTEP_TOOLS_MIRROR", &mirror.url).run()
    };
    with("5.2.0", "lock").succeeds();
    with("5.10.0", "render").exits(3).stderr_has("v5.2.0 cannot be fetched").stderr_has("[renderer-drift]");

    mirror.publish_kustomize("5.2.0", &script("5.2.0"));
    with("5.10.0", "render").succeeds().stdout_has("by-5.2.0");
    with("5.10.0", "lock --offline").succeeds().stdout_has("unchanged");
    repository.write("more", "").release("v1.1.0");
    with("5.1.0", "lock update app").succeeds();
    assert_eq!(pin(&work, "app")["renderer"]["version"], "v5.2.0");
    with("5.10.0", "lock update app").succeeds();
    assert_eq!(pin(&work, "app")["renderer"]["version"], "v5.10.0");
}

#[test]
fn says_what_each_way_of_fetching_ran_into_without_credentials() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    put_on_path(&work, "micromamba", "#!/bin/sh\necho \"nothing provides $*\" >&2\nexit 1\n");
    let with_password = mirror.url.replace("http://", "http://user:hunter2@");
    let run = mirror.tools(&work, "helm").env("LOCKSTEP_TOOLS_MIRROR", with_password).run();
    run.exits(1).stderr_has("--channel conda-forge kubernetes-helm==4.2.0").stderr_has("404").never_says("hunter2");

    mirror.publish_servers();
    mirror.tools(&work, SERVER).run().succeeds();
    mirror.tools(&work, "hlem").run().exits(2).stderr_has("helm");
}

#[test]
fn concurrent_runs_download_once() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_servers();
    let running: Vec<Running> = (0..4).map(|_| mirror.tools(&work, SERVER).spawn()).collect();
    let paths: Vec<String> = running.into_iter().map(|running| running.wait().succeeds().stdout).collect();
    assert!(paths.iter().all(|path| *path == paths[0]));
    assert_eq!(mirror.downloads(), 1);
}

#[test]
fn a_killed_download_is_neither_used_nor_in_the_way() {
    let (mirror, work) = (Mirror::start(), Workspace::new());
    mirror.publish_servers();
    mirror.files.lock().unwrap().stalled = Some(Vec::new());
    let running = mirror.tools(&work, SERVER).spawn();
    eventually("the download has begun", || mirror.downloads() == 1);
    running.signal(Signal::KILL);
    running.wait().exits(137);
    mirror.tools(&work, SERVER).arg("--offline").run().exits(1);

    mirror.files.lock().unwrap().stalled = None;
    let server = mirror.tools(&work, SERVER).run().succeeds().stdout;
    assert_eq!(work.command(server.trim()).run().stdout, "kube-apiserver\n");
    assert_eq!(fs::read_dir(work.cache().join("tools/store/kubernetes-server-1.34.3")).unwrap().count(), 1);
}
