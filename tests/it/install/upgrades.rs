//! The order of an upgrade, where it differs from that of a first install.

use base64::Engine;
use serde_json::{Value, json};

use super::{Scene, annotated, with_image};
use crate::support::objects::{self, object, webhook, with};
use crate::support::{Workspace, eventually};

#[test]
fn a_pre_upgrade_hook_that_fails_leaves_the_crds_as_they_were() {
    let scene = Scene::new();
    let release = |number: &str, hook: Value| {
        [annotated(scene.crd("Widget"), "release", number), annotated(hook, "helm.sh/hook", "pre-upgrade")]
    };
    let job = objects::job(&scene.name, "may-we");
    scene.install(&release("one", job.clone()), "").succeeds();
    let refusing =
        with(objects::controlled(job.clone(), "start", "never"), json!({"spec": {"activeDeadlineSeconds": 1}}));
    scene.install(&release("two", refusing), "--yes").exits(1);
    assert_eq!(scene.get(&format!("crd widgets.{}", scene.group))["metadata"]["annotations"]["release"], "one");
    scene.install(&release("two", job.clone()), "--yes").succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(&release("two", job), "").succeeds())), []);
}

#[test]
fn a_policy_that_changes_goes_before_what_it_guards() {
    let scene = Scene::new();
    let admission = |kind| object("admissionregistration.k8s.io/v1", kind, "", &scene.name);
    let release = |number: &str| {
        let rule =
            json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
        let constraints = json!({"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.name}}});
        let validations = json!([{"expression": format!("object.data.release == '{number}'")}]);
        [
            with(
                admission("ValidatingAdmissionPolicy"),
                json!({"spec": {"matchConstraints": constraints, "validations": validations}}),
            ),
            with(
                admission("ValidatingAdmissionPolicyBinding"),
                json!({"spec": {"policyName": scene.name, "validationActions": ["Deny"]}}),
            ),
            with(scene.config_map("guarded"), json!({"data": {"release": number}})),
        ]
    };
    if !scene.cluster.kubectl("api-resources --api-group admissionregistration.k8s.io").stdout.contains("Policy") {
        scene.install(&release("one"), "").exits(3).stderr_has("it is part of Kubernetes");
        return;
    }
    scene.install(&release("one"), "").succeeds();
    let probe = scene.at(r#"patch configmap guarded --dry-run=server -p {"data":{"release":"x"}}"#);
    eventually("the policy is in force", || scene.cluster.kubectl_command(&probe).run().code != 0);
    scene.install(&release("two"), "").succeeds().stdout_has("2 updated");
}

#[test]
fn a_custom_resource_waits_for_the_new_operator_behind_a_webhook_that_it_registered() {
    let scene = Scene::new();
    let release = |image: &str, size: u32| {
        let widget = with(scene.custom("Widget", "one"), json!({"spec": {"size": size}}));
        [scene.crd("Widget"), with_image(scene.deployment("operator"), image), scene.service("operator"), widget]
    };
    scene.install(&release("registry.example/app:1", 1), "").succeeds();
    scene.cluster.apply_objects(&[webhook(&scene.name, "operator", &scene.group, "widgets")]);
    let mut stuck = release("registry.example/app:2", 2);
    stuck[1] = objects::controlled(stuck[1].clone(), "start", "never");
    let mut running = scene.installing(&stuck, "").spawn();
    running.until_stderr_has("waiting for Deployment");
    let widget = format!("widgets.{} one", scene.group);
    assert_eq!(scene.get(&widget)["spec"]["size"], 1);
    scene.cluster.kubectl(&scene.at("annotate pods --all --overwrite sandbox.lockstep.dev/start=0s"));
    running.wait().succeeds();
    assert_eq!(scene.get(&widget)["spec"]["size"], 2);
}

#[test]
fn a_ca_that_an_operator_wrote_over_a_dummy_stays_through_an_upgrade() {
    let scene = Scene::new();
    let ca = || base64::prelude::BASE64_STANDARD.encode(rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
    let (dummy, real, crd) = (ca(), ca(), format!("crd widgets.{}", scene.group));
    let conversion = |ca: &str| json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": ca}}}}});
    let webhook = json!({"clientConfig": {"url": "https://127.0.0.1:1/convert"}, "conversionReviewVersions": ["v1"]});
    let shipped = with(
        with(scene.crd("Widget"), json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})),
        conversion(&dummy),
    );
    scene.install(std::slice::from_ref(&shipped), "").succeeds();
    scene.cluster.patch(&format!("{crd} --field-manager operator"), conversion(&real));
    scene.by_name("plan -f site.yaml --check").succeeds();
    scene.install(&[annotated(shipped, "release", "two")], "").succeeds().stdout_has("1 updated");
    assert_eq!(scene.get(&crd)["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"], real);
}

#[test]
fn one_downgrade_is_one_finding() {
    let scene = Scene::new();
    let release =
        |number| ["Widget", "Gadget", "Gizmo"].map(|kind| annotated(scene.crd(kind), "example.com/version", number));
    scene.install(&release("2.0.0"), "").succeeds();
    let blocked = scene.install(&release("1.0.0"), "-o json").exits(3).stderr_has("from 2.0.0 to 1.0.0").json();
    assert_eq!(blocked["findings"].as_array().unwrap().len(), 1);
    scene.install(&release("1.0.0"), "--allow crd-downgrade").succeeds();
}

#[test]
fn a_rehearsal_from_an_earlier_stack_needs_no_secret_and_finds_what_only_the_upgrade_breaks() {
    let work = Workspace::new();
    for (folder, version) in [("old", "v1"), ("new", "v2")] {
        let mut crd = objects::crd("example.com", "Widget");
        crd["spec"]["versions"][0]["name"] = version.into();
        work.write(&format!("{folder}/crd.yaml"), crd.to_string());
        work.write(&format!("{folder}/db/Chart.yaml"), "{apiVersion: v2, name: db, version: 1.0.0}");
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: {{ .Values.password }} }}";
        work.write(&format!("{folder}/db/templates/a.yaml"), secret);
        let chart = "{name: db, helm: {chart: db, valuesFromEnv: {password: NOT_SET}}}";
        let stack = format!("{{name: shop, bundles: [{{name: crds, manifests: crd.yaml}}, {chart}]}}");
        work.write(&format!("{folder}/lockstep.yaml"), stack);
        work.lockstep(&format!("lock --stack {folder}")).run().succeeds();
    }
    let rehearsal = work.lockstep("install --sandbox --stack new --from-stack old -o json").run().exits(3);
    rehearsal.stderr_has("The earlier stack is installed").stdout_has("crd-stored-version").json();
}
