//! Files as people and programs save them: encodings, JSON, lists, and objects taken from a cluster.

use serde_json::{Value, json};

use super::{kubectl, objects, probe, refusal, values};
use crate::manifest::{read, write};

fn places(text: impl AsRef<[u8]>) -> Vec<String> {
    objects(text).iter().map(|object| format!("{} {}", object.id, object.place)).collect()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(unit).collect()
}

#[test]
fn every_encoding_and_line_ending_gives_the_same_objects_at_the_same_lines() {
    let clean = format!("# Grüße\n{}---\n\n{}", probe("|\n    日本\n    🙂"), probe("\"a\n    b\""));
    let crlf = clean.replace('\n', "\r\n");
    assert_eq!(places(&clean), ["Probe.example.test/probe in.yaml:2", "Probe.example.test/probe in.yaml:12"]);
    for saved in [
        format!("\u{FEFF}{clean}").into_bytes(),
        crlf.clone().into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        utf16(&crlf, u16::to_le_bytes),
        utf16(&clean, u16::to_be_bytes),
    ] {
        assert_eq!((values(&saved), places(&saved)), (values(&clean), places(&clean)));
    }
    assert_eq!(kubectl(utf16(&crlf, u16::to_le_bytes)), Some(values(&clean)));
}

#[test]
fn text_in_another_encoding_is_refused_at_its_line() {
    assert!(refusal(b"a: b\nc: Gr\xFC\xDFe\n").starts_with("in.yaml:2: this line is not UTF-8"));
    assert!(refusal(&utf16("a: b", u16::to_le_bytes)[2..]).contains("UTF-16 with no byte order mark"));
    assert!(refusal(b"\xFF\xFEa\0\n\0\x00\xD8a\0").starts_with("in.yaml:2: this line is not valid UTF-16"));
    assert!(refusal(b"\xFF\xFEa\0b").contains("ends inside a character"));
}

#[test]
fn damage_from_pasting_is_named() {
    for (text, cause) in [
        (format!("```yaml\n{}```\n", probe("a")), "Markdown"),
        (probe("a").replace("apiVersion: ", "apiVersion:\u{A0}"), "no-break space"),
        (probe("a").replace("  value", "\tvalue"), "not tabs"),
        (probe("a\n<<<<<<< HEAD\n  b: 1\n=======\n  b: 2\n>>>>>>> main"), "merge conflict"),
        ("// exported\n{\n  \"kind\": \"A\"\n}".into(), "// comments"),
    ] {
        assert!(refusal(&text).contains(cause), "{}", refusal(&text));
    }
}

#[test]
fn json_objects_may_follow_one_another() {
    let object = |name: &str| {
        let spec = r#"{"n": 1.0, "big": 1e3, "text": "\ud83d\ude42\/", "yes": "no"}"#;
        format!(
            "{{\"apiVersion\": \"a.test/v1\", \"kind\": \"A\",\n\t\"metadata\": {{\"name\": \"{name}\"}}, \"spec\": {spec}}}"
        )
    };
    let stream = format!("\n{}\n\n{}{}", object("a"), object("b"), object("c"));
    assert_eq!(places(&stream), ["A.a.test/a in.yaml:2", "A.a.test/b in.yaml:5", "A.a.test/c in.yaml:6"]);
    assert_eq!(objects(&stream)[0].spec(), &json!({"n": 1, "big": 1000, "text": "🙂/", "yes": "no"}));
    assert_eq!(kubectl(&stream), Some(values(&stream)));
    assert!(refusal(&stream[..stream.len() - 1]).starts_with("in.yaml:"));
}

#[test]
fn a_key_given_twice_is_noticed_in_json_too() {
    let object = |rest: &str| format!(r#"{{"apiVersion": "v1", "kind": "A", "metadata": {{"name": "a"}}, {rest}}}"#);
    assert_eq!(read("in.json", object(r#""data": {"k": "1", "k": "2"}"#).as_bytes()).unwrap().warnings.len(), 1);
    assert!(refusal(object(r#""kind": "B""#)).contains("`kind` is given twice"));
}

#[test]
fn each_item_of_a_list_has_its_own_line() {
    let lists = "# lists\n---\napiVersion: v1\nkind: List\nitems:\n\
        - {apiVersion: v1, kind: Secret, metadata: {name: a}}\n\
        - apiVersion: v1\n  kind: List\n  items:\n  - {apiVersion: v1, kind: Secret, metadata: {name: inner}}\n\
        - apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: b\n\
        ---\napiVersion: apps/v1\nkind: DeploymentList\nitems:\n- metadata: {name: typed}\n\
        ---\n{apiVersion: v1, kind: List, items: null}\n\
        ---\n{apiVersion: a.test/v1, kind: AllowList, metadata: {name: no-list}, items: [a]}\n";
    let expected = [
        "Secret/a in.yaml:6",
        "Secret/inner in.yaml:10",
        "ConfigMap/b in.yaml:11",
        "Deployment.apps/typed in.yaml:19",
        "AllowList.a.test/no-list in.yaml:23",
    ];
    assert_eq!(places(lists), expected);
    assert_eq!(objects(lists)[2].place_of("/metadata/name/absent").to_string(), "in.yaml:14");
    assert!(
        refusal(lists.replace("name: b", "labels: {}")).starts_with("in.yaml:11: this object has no metadata.name")
    );
}

#[test]
fn what_is_no_object_is_refused_with_all_its_like() {
    let stream = [
        "[a]",
        "{kind: A, metadata: {name: a}}",
        "{apiVersion: a/b/c, kind: A, metadata: {name: a}}",
        "{apiVersion: v1, kind: A, metadata: {generateName: a}}",
        "{apiVersion: v1, kind: A, metadata: {name: 1.10}}",
        "{apiVersion: v1, kind: A, metadata: {name: a, namespace: ../b}}",
    ];
    let expected = [
        "in.yaml:1: this is not a Kubernetes object",
        "in.yaml:3: this object has no apiVersion",
        "in.yaml:5: `a/b/c A` is no valid apiVersion and kind",
        "in.yaml:7: this object has no metadata.name",
        "in.yaml:9: metadata.name is not a string",
        "in.yaml:11: `../b` is no valid name",
    ];
    let said = refusal(stream.join("\n---\n"));
    assert_eq!(said.lines().map(|line| line.split_once("; ").unwrap().0).collect::<Vec<&str>>(), expected);
}

/// The object as `kubectl get -o yaml` prints it.
fn saved(mut object: Value, additions: Value) -> Value {
    let stamps = json!({"status": {"phase": "Active"}, "metadata": {
        "uid": "1", "resourceVersion": "7", "generation": 2, "creationTimestamp": "2024-01-01T00:00:00Z",
        "managedFields": [{"manager": "kubectl"}], "ownerReferences": [{"uid": "2"}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }});
    json_patch::merge(&mut object, &stamps);
    json_patch::merge(&mut object, &additions);
    object
}

#[test]
fn an_object_saved_from_a_cluster_reads_as_it_was_first_written() {
    let object = |api_version: &str, kind: &str, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let job_labels = json!({"labels": {"controller-uid": "1", "batch.kubernetes.io/controller-uid": "1"}});
    for (written, additions) in [
        (object("v1", "Service", json!({})), json!({"spec": {"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"]}})),
        (object("v1", "Service", json!({"clusterIP": "None"})), json!({})),
        (
            object("apps/v1", "Deployment", json!({})),
            json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": "3"}}}),
        ),
        (
            object("batch/v1", "Job", json!({"template": {"metadata": {"labels": {"app": "a"}}}})),
            json!({"metadata": job_labels, "spec": {"selector": {}, "template": {"metadata": job_labels}}}),
        ),
        (object("a.test/v1", "Custom", json!({})), json!({})),
    ] {
        assert_eq!(objects(write::yaml(&saved(written.clone(), additions)))[0].full(), written);
    }
}

#[test]
fn what_a_person_wrote_is_kept() {
    for written in [
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"clusterIP": "10.0.0.10"}}),
        json!({"apiVersion": "a.test/v1", "kind": "Custom", "metadata": {"name": "a"}, "status": "draft"}),
    ] {
        assert_eq!(objects(write::yaml(&written))[0].full(), written);
    }
}

#[test]
fn a_crd_keeps_the_schema_of_each_version() {
    let version = |name: &str| json!({"name": name, "schema": {"openAPIV3Schema": {"title": name, "default": null}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "a.a.test"},
        "spec": {"versions": [version("v1"), {"name": "v2"}, version("v3")]},
    });
    let object = objects(write::yaml(&crd)).remove(0);
    assert_eq!((object.json_of(object.value()), object.full()), (write::json(&crd), crd));
}

#[test]
fn a_saved_service_keeps_an_address_that_someone_chose() {
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": {"clusterIP": "10.0.0.10"}});
    let manager = |name| json!({"managedFields": [{"manager": name, "fieldsV1": {"f:spec": {"f:clusterIP": {}}}}]});
    for (metadata, is_kept) in [
        (json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": service.to_string()}}), true),
        (manager("kubeadm"), true),
        (manager("before-first-apply"), false),
    ] {
        let read = objects(write::yaml(&saved(service.clone(), json!({"metadata": metadata}))));
        assert_eq!(read[0].full() == service, is_kept, "{metadata}");
    }
}

#[test]
fn a_list_may_have_a_name_and_a_merge_key_its_tag() {
    let item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: &all {x: z}}, data: {!!merge <<: *all}}";
    for kind in ["List", "ConfigMapList"] {
        let text = format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: pair}}\nitems: [{item}]\n");
        assert_eq!(Some(Vec::from_iter(objects(&text).iter().map(|object| object.full()))), super::kubectl(&text));
    }
    let custom = objects("{apiVersion: a.test/v1, kind: AllowList, metadata: {name: a}, items: [10.0.0.1]}");
    assert_eq!(custom[0].id.kind, "AllowList");
}
