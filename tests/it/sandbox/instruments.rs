//! The audit log, restarts, the slow link, and the proxy that other tests rely on.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::objects::{self, has_condition};
use crate::support::{Cluster, Fault, Invocation, Moment, Proxy, Target, Workspace};

/// One write for each name, in order.
fn create_config_maps(work: &Workspace, namespace: &str, names: &[&str]) -> Invocation {
    let maps: Vec<_> = names.iter().map(|name| objects::config_map(namespace, name)).collect();
    work.command("kubectl")
        .args(["apply", "--server-side", "--validate=false", "-f", "-"])
        .stdin(objects::stream(&maps))
}

#[test]
fn the_audit_log_holds_each_users_own_requests() {
    let (cluster, work) = (Cluster::shared(), Workspace::new());
    let namespace = cluster.namespace("audit");
    create_config_maps(&work, &namespace, &["first", "second"]).on(&cluster).run().succeeds();
    create_config_maps(&work, &namespace, &["third"]).arg("--dry-run=server").on(&cluster).run().succeeds();
    let reader = cluster.as_account(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]));
    create_config_maps(&work, &namespace, &["fourth"]).on(&reader).run().exits(1).stderr_has("forbidden");

    let audit = cluster.audit();
    assert_eq!(audit.writes().lines(), ["patch configmaps/first", "patch configmaps/second"]);
    assert_eq!(audit.in_namespace(&namespace).dry_runs().lines(), ["patch configmaps/third"]);
    assert_eq!(audit.rejected_writes(), []);
    audit.assert_written_in_order("configmaps/first", "configmaps/second");
    assert_eq!(reader.audit().rejected_writes().lines(), ["patch configmaps/fourth"]);
}

#[test]
fn the_cluster_outlives_its_api_server_behind_a_slow_link() {
    let cluster = Cluster::fresh("--round-trip 20ms");
    cluster.apply_objects(&[objects::config_map("default", "before")]);
    cluster.restart_api_server();
    assert!(cluster.exists("configmap before"));
    cluster.apply_objects(&[objects::deployment("default", "after")]);
    cluster.wait_for("deployment after", |after| has_condition(after, "Available"));
    assert!(cluster.sandbox_stderr().contains("kube-apiserver ended (signal: 9 (SIGKILL)), and was started again"));
}

#[test]
fn the_proxy_kills_at_an_exact_write() {
    let (cluster, work) = (Cluster::shared(), Workspace::new());
    let proxy = Proxy::start(&cluster);
    for (moment, written) in [(Moment::Before, 1), (Moment::After, 2)] {
        let namespace = cluster.namespace("killed");
        proxy.kill_at_write(2, moment, create_config_maps(&work, &namespace, &["a", "b", "c"])).exits(137);
        assert_eq!(cluster.audit().in_namespace(&namespace).writes().len(), written);
    }
}

#[test]
fn the_proxy_spoils_requests_by_seed_and_passes_watches_on() {
    let (cluster, work) = (Cluster::shared(), Workspace::new());
    let namespace = cluster.namespace("flaky");
    let faults = |seed: u64| {
        let proxy = Proxy::flaky(&cluster, seed, 60);
        for _ in 0..40 {
            let address = proxy.server().trim_start_matches("http://");
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(b"GET /version HTTP/1.1\r\nHost: proxy\r\nConnection: close\r\n\r\n").unwrap();
            stream.read_to_end(&mut Vec::new()).unwrap();
        }
        proxy.faults()
    };
    let first = faults(1);
    assert_eq!(first, faults(1));
    assert_ne!(first, faults(2));
    let kinds = [Fault::Drop(Moment::Before), Fault::Drop(Moment::After), Fault::Answer(429), Fault::Answer(503)];
    assert!(kinds.iter().all(|kind| first.contains(kind)), "{first:?}");

    let proxy = Proxy::start(&cluster);
    let watch = format!("/api/v1/namespaces/{namespace}/configmaps?watch=true");
    let mut watching = work.command("kubectl").args(["get", "--raw", &watch]).on(&proxy).spawn();
    watching.until_stdout_has("kube-root-ca.crt");
    create_config_maps(&work, &namespace, &["news"]).on(&proxy).run().succeeds();
    watching.until_stdout_has("news");
    assert!(proxy.peak_connections() >= 2);
}
