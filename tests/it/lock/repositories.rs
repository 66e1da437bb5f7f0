//! Chart repositories of every make, each with helm as the control on the same server.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use flate2::write::GzEncoder;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{pin, run, stack};
use crate::support::registry::digest;
use crate::support::web::{Message, Web};
use crate::support::{Workspace, programs};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

fn metadata(version: &str) -> Value {
    json!({"apiVersion": "v2", "name": "web", "version": version})
}

fn archive(version: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}";
    for (path, text) in [("web/Chart.yaml", &*metadata(version).to_string()), ("web/templates/a.yaml", map)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

/// Serves an index below `/folder`, and gives its URL. The archives are beside it, unless `link` says where.
fn publish(web: &Web, folder: &str, versions: &[&str], link: Option<&str>) -> String {
    let listing = |version: &&str| {
        let (mut listing, file) = (metadata(version), format!("web-{version}.tgz"));
        web.put(&format!("/{folder}/{file}"), archive(version));
        listing["urls"] = json!([link.unwrap_or(&file)]);
        listing
    };
    let nameless = json!({"version": "99.0.0", "urls": ["none.tgz"]});
    let listings = Vec::from_iter(versions.iter().map(listing).chain([nameless]));
    let index = json!({"apiVersion": "v1", "entries": {"web": listings, "gone": null, "odd": [null]}});
    web.put(&format!("/{folder}/index.yaml"), serde_yaml::to_string(&index).unwrap());
    web.url(&format!("/{folder}"))
}

/// Serves the chart `folder/web` as a registry does, and gives the `oci://` address of the folder.
fn push(web: &Web, folder: &str, versions: &[&str], layer: &str, is_in_index: bool) -> String {
    let put = |section: &str, kind: &str, content: Vec<u8>| {
        web.put(&format!("/v2/{folder}/web/{section}/{}", digest(&content)), content.clone());
        json!({"mediaType": kind, "digest": digest(&content), "size": content.len()})
    };
    for version in versions {
        let config = put("blobs", "application/vnd.cncf.helm.config.v1+json", metadata(version).to_string().into());
        let layers = [put("blobs", layer, archive(version))];
        let mut top = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        if is_in_index {
            let (kind, inner) =
                ("application/vnd.oci.image.index.v1+json", put("manifests", MANIFEST, top.to_string().into()));
            top = json!({"schemaVersion": 2, "mediaType": kind, "manifests": [inner]});
        }
        put("manifests", "", top.to_string().into());
        web.put(&format!("/v2/{folder}/web/manifests/{version}"), top.to_string());
    }
    web.put(&format!("/v2/{folder}/web/tags/list"), json!({"tags": versions}).to_string());
    format!("oci://{}/{folder}", web.address)
}

/// Stands before plain files, with the demands of the host that a path's first folder names.
fn front(files: &Web) -> Web {
    let files = files.address.clone();
    Web::answering(move |request| {
        let target = request.target();
        let is_refused = match target.split('/').nth(1) {
            Some("signed") => !target.ends_with("?sig=abc"),
            Some("private") => request.header("authorization").is_empty(),
            Some("assets") => target.ends_with(".tgz") && !request.header("accept").contains("octet-stream"),
            _ => false,
        };
        let found = Message::request("GET", &target.replace("%2B", "+"), "").send(&files);
        let kind = serde_json::from_slice::<Value>(&found.body).unwrap_or_default()["mediaType"].clone();
        let found = found.clone().with("docker-content-digest", &digest(&found.body));
        Some(if is_refused {
            Message::response(403, "")
        } else {
            found.with("content-type", kind.as_str().unwrap_or("a/b"))
        })
    })
}

/// Locks one bundle for each repository, constraint and flags of `helm repo add`, and compares it with helm's choice.
fn assert_takes_what_helm_takes(work: &Workspace, cases: &[(String, &str, &str, &str)]) {
    let helm = |words: String| work.command(programs::path("helm")).args(words.split_whitespace()).run().succeeds();
    let mut bundles = Vec::new();
    for (number, (repo, constraint, flags, expected)) in cases.iter().enumerate() {
        let chart = match (repo.starts_with("oci:"), flags.is_empty()) {
            (true, _) => format!("{repo}/web"),
            (false, true) => format!("web --repo={repo}"),
            (false, false) => {
                helm(format!("repo add r{number} {repo} {flags}"));
                format!("r{number}/web")
            }
        };
        let shown = helm(format!("show chart {chart} --plain-http --version={constraint}")).stdout;
        assert!(shown.contains(&format!("version: {expected}\n")), "{repo} {constraint}: {shown}");
        let version = Some(constraint).filter(|constraint| !constraint.is_empty());
        bundles.push(json!({"name": format!("b{number}"), "version": version, "helm": {"repo": repo, "chart": "web"}}));
    }
    stack(work, bundles.into());
    run(work, "lock").succeeds();
    for (number, (repo, constraint, _, expected)) in cases.iter().enumerate() {
        assert_eq!(pin(work, &format!("b{number}"))["tag"], *expected, "{repo} {constraint}");
    }
    run(work, "lock --check --offline").succeeds();
    assert!(!work.read("lockstep.lock").contains("sig="));
}

#[test]
fn the_version_is_the_one_that_helm_takes() {
    let (work, files) = (Workspace::new(), Web::new());
    let versions = ["25.0.0-rc.1", "24.09.1", "2.0.0+up2", "2.0.0+up1", "2.0.0", "1.0.0"];
    let (repo, host) = (publish(&files, "all", &versions, None), front(&files));
    let registry =
        push(&files, "mixed", &["1.0.0", "v2.0.0"], CHART_LAYER, false).replace(&files.address, &host.address);
    let repo = repo.replace(&files.address, &host.address);
    let cases = [
        (repo.clone(), "", "", "24.09.1"),
        (repo.clone(), "2.0.0+up1", "", "2.0.0+up1"),
        (repo.clone(), "2.0.0", "", "2.0.0"),
        (repo, ">=1.0.0-0", "", "25.0.0-rc.1"),
        (registry, "", "", "1.0.0"),
    ];
    assert_takes_what_helm_takes(&work, &cases);
}

#[test]
fn what_helm_can_fetch_is_fetched() {
    let (work, files) = (Workspace::new(), Web::new());
    let (host, other, one) = (front(&files), front(&files), &["1.0.0"]);
    let at_host = |url: String| url.replace(&files.address, &host.address);
    let pushed = at_host(push(&files, "usual", one, CHART_LAYER, false)) + "/web:1.0.0";
    let elsewhere = other.url("/private/web-1.0.0.tgz");
    let cases = [
        (publish(&files, "signed", one, None) + "?sig=abc", "--force-update"),
        (publish(&files, "assets", one, None), "--force-update"),
        (publish(&files, "private", one, Some(&elsewhere)), "--username=me --password=hunter2 --pass-credentials"),
        (publish(&files, "linking", one, Some(&pushed)), "--force-update"),
        (push(&files, "legacy", one, "application/tar+gzip", false), ""),
        (push(&files, "indexed", one, CHART_LAYER, true), ""),
    ];
    assert_takes_what_helm_takes(&work, &cases.map(|(repo, flags)| (at_host(repo), "", flags, "1.0.0")));
}

#[test]
fn a_private_authority_and_a_client_certificate_are_those_of_helm_repo_add() {
    [false, true].into_iter().for_each(read_over_tls);
}

fn read_over_tls(is_own_authority: bool) {
    let (work, files) = (Workspace::new(), Web::new());
    let mut parameters = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let [ca, cert, key_file] = [("ca", authority.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())]
        .map(|(name, pem)| work.write(&format!("../home/{name}.pem"), pem).display().to_string());

    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring is the only provider linked")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let (served, served_key) =
        if is_own_authority { (authority.der(), authority.key()) } else { (certificate.der(), &key) };
    let config = (ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap())
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![served.clone()], PrivateKeyDer::Pkcs8(served_key.serialize_der().into()));
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let (repo, plain) = (format!("https://{}/tls", listener.local_addr().unwrap()), files.address.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (mut stream, mut head) =
                (StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream), [0; 4096]);
            let Ok(length) = stream.read(&mut head) else { continue };
            let Some(path) = str::from_utf8(&head[..length]).unwrap().split(' ').nth(1) else { continue };
            let body = Message::request("GET", path, "").send(&plain).body;
            let start = format!("HTTP/1.0 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[start.as_bytes(), &body].concat());
        }
    });

    publish(&files, "tls", &["1.0.0"], None);
    stack(&work, json!([{"name": "web", "helm": {"repo": repo, "chart": "web"}}]));
    run(&work, "lock").exits(2).stderr_has("helm repo add --ca-file");
    let flags = format!("--ca-file={ca} --cert-file={cert} --key-file={key_file}");
    assert_takes_what_helm_takes(&work, &[(repo, "", &flags, "1.0.0")]);
}
