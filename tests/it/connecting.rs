//! Every way to reach a cluster and to prove who one is, against a real API server.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{Cluster, Invocation, Workspace, objects, programs};

/// A name that only a proxy can reach.
const HIDDEN: &str = "cluster.invalid:6443";

struct Scene {
    cluster: Cluster,
    work: Workspace,
    /// That of a ServiceAccount, with a token of its own.
    config: Value,
}

impl Scene {
    fn new() -> Self {
        let cluster = Cluster::shared().as_account(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
        let config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig()).unwrap()).unwrap();
        let work = Workspace::new();
        work.write(
            "in.yaml",
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "reached"}}).to_string(),
        );
        Self { cluster, work, config }
    }

    fn token(&self) -> &str {
        self.config["users"][0]["user"]["token"].as_str().unwrap()
    }

    fn authority(&self) -> Vec<u8> {
        let encoded = &self.config["clusters"][0]["cluster"]["certificate-authority-data"];
        BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()
    }

    fn address(&self) -> &str {
        self.cluster.server().strip_prefix("https://").unwrap()
    }

    fn plan(&self) -> Invocation {
        self.work.lockstep("plan -f in.yaml --timeout 60s")
    }

    /// A plan with these merge patches to the kubeconfig's cluster and user. The file is in a folder of its own.
    fn plan_with(&self, cluster: Value, user: Value) -> Invocation {
        let mut config = self.config.clone();
        json_patch::merge(&mut config["clusters"][0]["cluster"], &cluster);
        json_patch::merge(&mut config["users"][0]["user"], &user);
        self.plan().env("KUBECONFIG", self.work.write("kube/config", config.to_string()))
    }

    fn plan_with_plugin(&self, script: &str) -> Invocation {
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script],
            "env": [{"name": "TOKEN", "value": self.token()}], "interactiveMode": "Never",
        });
        self.plan_with(json!({}), json!({"token": null, "exec": exec}))
    }

    fn plan_for_hidden_server(&self) -> Invocation {
        self.plan_with(json!({"server": format!("https://{HIDDEN}"), "tls-server-name": "127.0.0.1"}), json!({}))
    }
}

/// An HTTP proxy that joins every CONNECT to one loopback address.
struct Tunnel {
    address: String,
    heads: Arc<Mutex<String>>,
}

impl Tunnel {
    fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let (target, heads): (String, Arc<Mutex<String>>) = (target.into(), tunnel.heads.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                heads.lock().unwrap().extend(lines.map(|line| line + "\n"));
                let server: TcpStream = TcpStream::connect(&target).unwrap();
                let _ = (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
                }
            }
        });
        tunnel
    }

    /// The head of each request so far.
    fn heads(&self) -> String {
        self.heads.lock().unwrap().clone()
    }
}

#[test]
fn the_files_of_a_list_are_merged_and_the_first_to_say_wins() {
    let scene = Scene::new();
    let context =
        |name: &str| json!({"name": name, "context": {"cluster": "sandbox", "user": "sandbox", "namespace": name}});
    let first = json!({"current-context": "kube-public", "contexts": [context("kube-public"), context("kube-system")]});
    let mut last = scene.config.clone();
    last["contexts"] = json!([objects::with(context("kube-public"), json!({"context": {"namespace": "default"}}))]);
    for (file, content) in [("first", first.to_string()), ("empty", String::new()), ("last", last.to_string())] {
        scene.work.write(file, content);
    }
    let plan = || scene.plan().env("KUBECONFIG", "absent:first::empty:last");
    plan().run().succeeds().stdout_has("ConfigMap/kube-public/reached");
    plan().args(["--context", "kube-system"]).run().succeeds().stdout_has("ConfigMap/kube-system/reached");
    plan()
        .args(["--context", "other"])
        .run()
        .exits(2)
        .stderr_has("no context `other`")
        .stderr_has("kube-public, kube-system");
    plan().arg("--kubeconfig").arg(scene.cluster.kubeconfig()).run().succeeds().stdout_has("ConfigMap/default/reached");
}

#[test]
fn the_home_folder_has_the_default_kubeconfig() {
    let scene = Scene::new();
    scene.plan().run().exits(2).stderr_has("there is no kubeconfig");
    scene.work.write("../home/.kube/config", scene.config.to_string());
    scene.plan().run().succeeds().stdout_has("ConfigMap/default/reached");
}

#[test]
fn a_broken_kubeconfig_is_not_passed_over_and_not_quoted() {
    let scene = Scene::new();
    scene.work.write("broken", "users:\n- user:\n    token: [s3cret\n");
    let list = format!("broken:{}", scene.cluster.kubeconfig().display());
    scene.plan().env("KUBECONFIG", list).run().exits(2).stderr_has("--> broken").never_says("s3cret");
    assert_eq!(scene.cluster.audit().lines(), [""; 0]);
}

#[test]
fn a_credential_plugin_supplies_the_token() {
    let scene = Scene::new();
    let reply =
        r#"{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}"#;
    scene.plan_with_plugin(&format!("printf '{reply}' $TOKEN")).arg("-v").run().succeeds().never_says(scene.token());
    assert!(!scene.cluster.audit().lines().is_empty());
}

#[test]
fn a_credential_plugin_that_fails_is_quoted_without_its_stdout() {
    let scene = Scene::new();
    for (script, said) in [
        ("echo $TOKEN; echo the session has expired >&2; exit 3", "the session has expired"),
        (r#"echo "{\"status\": [$TOKEN""#, "no valid ExecCredential"),
    ] {
        scene
            .plan_with_plugin(script)
            .args(["-v", "-o", "json"])
            .run()
            .exits(1)
            .stderr_has(said)
            .never_says(&scene.token()[..20]);
    }
}

#[test]
fn a_refused_token_is_named_as_the_cause() {
    Scene::new()
        .plan_with(json!({}), json!({"token": "s3cret"}))
        .run()
        .exits(1)
        .stderr_has("log in again")
        .never_says("s3cret");
}

#[test]
fn the_authority_may_be_a_file_beside_the_kubeconfig_and_no_other_will_do() {
    let scene = Scene::new();
    let plan =
        || scene.plan_with(json!({"certificate-authority-data": null, "certificate-authority": "ca.pem"}), json!({}));
    scene.work.write("kube/ca.pem", rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap().cert.pem());
    plan().run().exits(1).stderr_has("certificate");
    assert_eq!(scene.cluster.audit().lines(), [""; 0]);
    scene.work.write("kube/ca.pem", scene.authority());
    plan().run().succeeds();
}

#[test]
fn with_no_authority_in_the_kubeconfig_those_of_the_system_count() {
    let scene = Scene::new();
    let plan = || scene.plan_with(json!({"certificate-authority-data": null}), json!({}));
    plan().run().exits(1).stderr_has("certificate");
    plan().env("SSL_CERT_FILE", scene.work.write("roots.pem", scene.authority())).run().succeeds();
}

#[test]
fn https_proxy_is_followed_with_or_without_a_scheme() {
    let scene = Scene::new();
    for (variable, start) in [("HTTPS_PROXY", "http://"), ("https_proxy", "")] {
        let tunnel = Tunnel::to(scene.address());
        scene.plan_for_hidden_server().env(variable, format!("{start}{}", tunnel.address)).run().succeeds();
        assert!(tunnel.heads().starts_with(&format!("CONNECT {HIDDEN} ")), "{}", tunnel.heads());
    }
}

#[test]
fn a_proxy_gets_its_password_and_the_output_does_not() {
    let scene = Scene::new();
    let tunnel = Tunnel::to(scene.address());
    let proxy = format!("http://me:s3cret@{}", tunnel.address);
    scene.plan_for_hidden_server().env("HTTPS_PROXY", proxy).arg("-v").run().succeeds().never_says("s3cret");
    assert!(tunnel.heads().contains(&BASE64_STANDARD.encode("me:s3cret")), "{}", tunnel.heads());
}

#[test]
fn as_in_kubectl_loopback_skips_https_proxy_and_proxy_url_always_holds() {
    let scene = Scene::new();
    let tunnel = Tunnel::to(scene.address());
    let proxy = format!("http://{}", tunnel.address);
    scene.plan().on(&scene.cluster).env("HTTPS_PROXY", &proxy).run().succeeds();
    assert_eq!(tunnel.heads(), "");
    scene.plan_with(json!({"proxy-url": proxy}), json!({})).env("NO_PROXY", "127.0.0.1").run().succeeds();
    assert!(tunnel.heads().starts_with(&format!("CONNECT {} ", scene.address())));
}

/// A pod's account is at a fixed path, which a mount namespace lets a test provide without touching the host's.
#[test]
fn inside_a_pod_its_account_and_namespace_are_used() {
    let scene = Scene::new();
    let isolated =
        |script: &str| scene.work.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", script]);
    if isolated("mount --bind . /var/run").run().code != 0 {
        return eprintln!("skipped: this machine gives its users no mount namespaces");
    }
    for (file, content) in
        [("token", scene.token().into()), ("ca.crt", scene.authority()), ("namespace", "kube-public".into())]
    {
        scene.work.write(&format!("run/secrets/kubernetes.io/serviceaccount/{file}"), content);
    }
    let (host, port) = scene.address().split_once(':').unwrap();
    let in_pod = isolated(r#"mount --bind run /var/run; exec "$0" plan -f in.yaml"#).arg(programs::LOCKSTEP);
    let in_pod = in_pod.env("KUBERNETES_SERVICE_HOST", host).env("KUBERNETES_SERVICE_PORT", port);
    in_pod.run().succeeds().stderr_has("this pod's cluster").stdout_has("ConfigMap/kube-public/reached");
}
