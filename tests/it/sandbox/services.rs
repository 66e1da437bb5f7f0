//! Webhooks and aggregated APIs answer only while a ready pod stands behind their Service's port.

use serde_json::{Value, json};

use crate::support::objects::{self, controlled, has_condition, with};
use crate::support::{Cluster, Run, eventually};

/// A webhook on the ConfigMaps of a new namespace, behind the Service `hook`.
struct Guarded {
    cluster: Cluster,
    namespace: String,
}

impl Guarded {
    fn new(service: impl FnOnce(Value) -> Value) -> Self {
        let cluster = Cluster::shared();
        let namespace = cluster.namespace("guarded");
        let webhook = objects::webhook(&namespace, "hook", "", "configmaps");
        cluster.apply_objects(&[service(objects::service(&namespace, "hook")), webhook]);
        Self { cluster, namespace }
    }

    fn start_pod(&self) {
        self.cluster.apply_objects(&[objects::pod(&self.namespace, "hook")]);
        self.cluster.wait_for(&format!("pod hook -n {}", self.namespace), |pod| has_condition(pod, "Ready"));
    }

    fn control(&self, name: &str, value: &str) {
        self.cluster.apply_objects(&[controlled(objects::service(&self.namespace, "hook"), name, value)]);
    }

    fn has_ca(&self) -> bool {
        let configuration = self.cluster.get(&format!("validatingwebhookconfiguration {}-hook", self.namespace));
        configuration["webhooks"][0]["clientConfig"]["caBundle"].is_string()
    }

    fn probe(&self) -> Run {
        self.cluster.kubectl_command(&format!("create configmap probe -n {} --dry-run=server", self.namespace)).run()
    }

    #[track_caller]
    fn until_refused_with(&self, text: &str) {
        eventually(&format!("a write is refused with `{text}`"), || self.probe().stderr.contains(text));
    }

    #[track_caller]
    fn until_admitted(&self) {
        eventually("a write is admitted", || self.probe().code == 0);
    }
}

#[test]
fn a_webhook_answers_only_while_its_pod_is_ready() {
    let guarded = Guarded::new(|service| service);
    guarded.until_refused_with("connection refused");
    assert!(!guarded.has_ca());
    guarded.start_pod();
    guarded.until_admitted();
    assert!(guarded.has_ca());
    guarded.cluster.delete(&format!("pod hook -n {}", guarded.namespace));
    guarded.until_refused_with("connection refused");
}

#[test]
fn a_port_that_leads_to_no_container_is_refused() {
    let ports = |port: u16, target: &str| json!({"spec": {"ports": [{"port": port, "targetPort": target}]}});
    for wrong in [ports(8443, "https"), ports(443, "metrics")] {
        let guarded = Guarded::new(|service| with(service, wrong));
        guarded.start_pod();
        guarded.until_refused_with("failed calling webhook");
        assert!(!guarded.has_ca());
    }
}

#[test]
fn a_webhook_can_listen_late_and_then_deny() {
    let guarded = Guarded::new(|service| controlled(service, "answer-after", "1h"));
    guarded.start_pod();
    eventually("the CA is injected", || guarded.has_ca());
    guarded.probe().exits(1).stderr_has("connection refused");
    guarded.control("deny", "blue is out of fashion");
    guarded.until_refused_with("denied the request: blue is out of fashion");
}

#[test]
fn a_ca_can_come_late() {
    let guarded = Guarded::new(|service| controlled(service, "inject-after", "1h"));
    guarded.start_pod();
    guarded.until_refused_with("unknown authority");
    guarded.control("inject-after", "2s");
    guarded.until_admitted();
}

#[test]
fn a_webhook_with_a_url_reaches_nothing() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("url");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut webhook = objects::webhook(&namespace, "hook", "", "configmaps");
    webhook["webhooks"][0]["clientConfig"] = json!({"url": format!("https://{}", listener.local_addr().unwrap())});
    cluster.apply_objects(&[webhook]);
    Guarded { cluster, namespace }.until_refused_with("connection refused");
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

/// Either of these, while it has no backend, would hold up the deletion of other tests' namespaces.
#[test]
fn conversion_and_aggregated_apis_work_once_their_pod_is_ready() {
    let cluster = Cluster::fresh("");
    let service = json!({"namespace": "default", "name": "operator"});
    let mut crd = objects::crd("shop.example", "Widget");
    let second = with(crd["spec"]["versions"][0].clone(), json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    crd["spec"]["conversion"] = json!({
        "strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}},
    });
    let api = |group: &str, insecure: bool| {
        json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{group}")},
            "spec": {
                "group": group, "version": "v1", "service": service, "insecureSkipTLSVerify": insecure,
                "groupPriorityMinimum": 100, "versionPriority": 100,
            },
        })
    };
    let apis = [api("secure.example", false), api("insecure.example", true)];
    cluster.apply_objects(&[crd, objects::service("default", "operator")]);
    cluster.wait_for_crd("widgets.shop.example");
    cluster.apply_objects(&apis);
    let unavailable = |api: &Value| api["status"]["conditions"][0]["status"] == "False";
    cluster.wait_for("apiservice v1.secure.example", unavailable);

    cluster.apply_objects(&[objects::deployment("default", "operator")]);
    for group in ["secure.example", "insecure.example"] {
        cluster.wait_for(&format!("apiservice v1.{group}"), |api| has_condition(api, "Available"));
        eventually("it answers", || cluster.kubectl_command(&format!("get --raw /apis/{group}/v1")).run().code == 0);
    }
    let widget = objects::stream(&[objects::object("shop.example/v2", "Widget", "default", "first")]);
    eventually("a widget is converted", || cluster.try_apply(&widget).code == 0);
    assert_eq!(cluster.get("widgets.v2.shop.example first")["apiVersion"], "shop.example/v2");
}
