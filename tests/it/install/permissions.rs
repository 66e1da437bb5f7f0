//! The permission check asks for exactly what a run needs.

use serde_json::{Value, json};

use super::Scene;
use crate::support::objects::{self, webhook};
use crate::support::{Fault, Proxy, eventually};

/// The rules that grant each verb in a `permissions` finding.
fn granting(result: &Value) -> Vec<Value> {
    let findings = result["findings"].as_array().unwrap().iter().filter(|finding| finding["check"] == "permissions");
    let rule = |note: &Value| {
        let (verbs, resource) = note.as_str().unwrap().split(" in ").next().unwrap().rsplit_once(' ').unwrap();
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        json!({"apiGroups": [group], "resources": [plural], "verbs": verbs.split(", ").collect::<Vec<_>>()})
    };
    findings.flat_map(|finding| finding["notes"].as_array().unwrap()).map(rule).collect()
}

#[test]
fn the_verbs_that_it_names_are_enough_to_install_and_to_uninstall() {
    let mut scene = Scene::new();
    let administrator = scene.cluster.as_another_user();
    let mut rules = vec![json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]})];
    scene.work.write("site.yaml", objects::stream(&[scene.service("web"), scene.deployment("web")]));
    for words in ["install -f site.yaml", "uninstall"] {
        let words = format!("{words} --yes -o json");
        scene.cluster = administrator.as_account(json!(rules));
        let more = granting(&scene.by_name(&words).exits(3).json());
        assert!(!more.is_empty());
        rules.extend(more);
        scene.cluster = administrator.as_account(json!(rules));
        eventually("the grant holds", || scene.cluster.kubectl_command("auth can-i create leases").run().code == 0);
        scene.by_name(&words).succeeds();
    }
    assert!(!administrator.exists(&format!("configmap lockstep-{} -n kube-system", scene.name)));
}

#[test]
fn a_refusal_before_admission_does_not_count_as_the_webhooks_answer() {
    let scene = Scene::new();
    let mut stack = vec![scene.service("guard"), webhook(&scene.name, "guard", "", "pods")];
    stack[1]["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"app": "web"}});
    stack.extend([scene.deployment("guard"), scene.deployment("web")]);
    let proxy = Proxy::start(&scene.cluster);
    proxy.script(|call, _| (call.method == "POST" && call.uri.contains("/pods?")).then_some(Fault::Answer(403)));
    scene.installing(&stack, "").on(&proxy).run().succeeds();
    let mut after_the_refusal =
        proxy.calls().into_iter().skip_while(|call| !call.uri.contains("/pods?") || call.method != "POST");
    let next = after_the_refusal
        .find(|call| call.uri.contains("/endpointslices") || (call.write.is_some() && call.uri.contains("/web?")));
    assert!(next.unwrap().uri.contains("/endpointslices"));
}
