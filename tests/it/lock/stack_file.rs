//! The stack file and bundle files: their keys, and how they can be wrong.

use serde_json::{Value, json};

use super::{note, pin, rendered, run, stack, upstream};
use crate::support::{Workspace, objects};

#[test]
fn a_mistake_gets_its_line_its_cause_and_the_next_step() {
    let work = Workspace::new();
    work.write("a.yaml", note("a", "red"));
    for (line, cause, hint) in [
        ("namespce: a", "unknown key `namespce`", "did you mean `namespace`?"),
        ("version: newest", "`newest` is no version range", "write it like \"^1.4\""),
        ("tag: v1", "lacks {version}", "name one tag with `ref`"),
        ("provides: [Widget]", "`Widget` is no API", "group/version/Kind"),
        ("bootstrap: [1]", "expected a boolean", "lockstep schema"),
        ("requires: [{version: '1'}]", "a requirement has one of", "one item for each need"),
        ("images: [{name: 'a/b:v1'}]", "`a/b:v1` is no image name", "its tag under `tag`"),
        ("ready: [{target: {}, field: status, equals: 1}]", "`status` is no JSON pointer", "/spec/replicas"),
        (
            "patches: [{target: {kind: Service}, merge: {}, live: true}]",
            "must name one object",
            "a `kind` and a `name`",
        ),
        ("patches: [{target: {}, json: [{op: frob}]}]", "not a list of JSON patch operations", "op: replace"),
        ("patches: [{target: {kind: ConfigMap, name: b}, delete: true}]", "it has ConfigMap/default/a", "live: true"),
        (
            "patches: [{target: {}, json: [{op: remove, path: /nothing}]}]",
            "does not apply to ConfigMap/default/a",
            "render",
        ),
        ("versions: [{when: '1', git: a}]", "`git` cannot differ by version", "move it up"),
    ] {
        work.write("lockstep.yaml", format!("name: test\nbundles:\n  - name: a\n    manifests: a.yaml\n    {line}\n"));
        run(&work, "lock").exits(2).stderr_has("lockstep.yaml:5\n").stderr_has(cause).stderr_has(hint);
    }
    for (bundles, cause) in [
        ("[{name: a}]", "does not say what to install"),
        ("[{manifests: a.yaml}]", "has no name"),
        ("[{use: cert-manger}]", "did you mean `cert-manager`?"),
        ("[{use: ./lockstep.yaml}]", "unknown key `bundles`"),
        ("[{name: a, manifests: a.yaml, version: ^1}]", "nowhere to look for versions"),
        ("[{name: a, manifests: a.yaml, ref: main}]", "no `git`"),
        ("[{name: a, manifests: a.yaml, git: ., commit: from-image}]", "no image to take it from"),
        ("[{name: a, manifests: a.yaml}, {name: a, manifests: a.yaml}]", "two bundles are named a"),
    ] {
        work.write("lockstep.yaml", format!("bundles: {bundles}\n"));
        run(&work, "lock").exits(2).stderr_has(cause).stderr_has("lockstep.yaml:1").stderr_has("hint:");
    }
    run(&work, "render --stack a.yaml").exits(2).stderr_has("is a manifest, not a stack file");
    run(&work, "render --stack nowhere.yaml").exits(2).stderr_has("lockstep init");
}

#[test]
fn a_damaged_lock_says_how_to_mend_it() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    stack(&work, json!([{"name": "app", "git": repository.url(), "manifests": "all.yaml"}]));
    run(&work, "lock").succeeds();
    let (good, commit) = (work.read("lockstep.lock"), repository.git("rev-parse HEAD"));
    for (text, said) in [
        (good.replace("    version:", "<<<<<<< HEAD\n    version:"), "take either side whole"),
        (good.replace("format: 1", "format: 99\nnovelty: true"), "upgrade lockstep"),
        (good.replace(&commit, "../elsewhere"), "`commit` of bundle app is missing or damaged"),
        (good[..good.find("    rendered").unwrap()].to_owned(), "`rendered` of bundle app is missing"),
        (String::new(), "the file is empty"),
    ] {
        work.write("lockstep.lock", &text);
        for command in ["render", "lock"] {
            run(&work, command).exits(2).stderr_has(said).stderr_has("--> lockstep.lock");
        }
        assert_eq!(work.read("lockstep.lock"), text);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.1.0", "1.10.0", "1.11.0"]);
    work.write("my stack/für alle/a.yaml", note("site", "grün"));
    let text: String = format!(
        "---\n# größer\nname: test\nkubernetes: 1.30\nbundles:\n- name: app\n  git: {}\n  version: 1.10\n  manifests: all.yaml\n- name: site\n  manifests: für alle\n",
        repository.url()
    );
    work.write("my stack/lockstep.yaml", &text);
    let with = |words: &str| work.lockstep(words).args(["--stack", "my stack"]).run().succeeds();
    with("lock").stdout_has("locked app 1.10.0");
    let (lock, expected) = (work.read("my stack/lockstep.lock"), with("render").stdout);
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "  \n").into(),
        |text| format!("{text}---\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        work.write("my stack/lockstep.yaml", form(&text));
        work.write("my stack/lockstep.lock", form(&lock));
        assert_eq!(with("render").stdout, expected);
    }
}

#[test]
fn a_bundle_file_is_overridden_by_version_and_then_by_the_stack() {
    let work = Workspace::new();
    let repository = upstream(&work, "app", &["1.0.0"]);
    repository.write("new.yaml", note("app", "new")).release("v2.0.0");
    let patch = |key: &str| json!([{"target": {"kind": "ConfigMap"}, "merge": {"data": {key: "set"}}}]);
    let file = json!({"git": repository.url(), "manifests": "new.yaml", "patches": patch("file"), "versions": [{"when": "<2", "manifests": "all.yaml"}]});
    work.write("bundles/app.yaml", file.to_string());
    for (version, colour) in [("2.0.0", "new"), ("1.0.0", "1.0.0")] {
        stack(&work, json!([{"use": "bundles/app.yaml", "version": version, "patches": patch("stack")}]));
        run(&work, "lock").succeeds();
        assert_eq!(pin(&work, "app")["version"], version);
        assert_eq!(
            rendered(&work, "ConfigMap", "app")["data"],
            json!({"colour": colour, "file": "set", "stack": "set"})
        );
    }
    work.write("bundles/app.yaml", "use: ./app.yaml");
    run(&work, "lock").exits(2).stderr_has("no bundle file uses itself");
}

#[test]
fn patches_apply_in_order_to_objects_in_the_bundles_namespace() {
    let work = Workspace::new();
    work.write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {old: x}}");
    let patches = json!([
        {"target": {"namespace": "shop", "name": "a"}, "merge": {"data": {"new": "green"}}},
        {"target": {"kind": "ConfigMap"}, "json": [{"op": "move", "from": "/data/new", "path": "/data/moved"}]},
        {"target": {"kind": "ConfigMap", "name": "a"}, "merge": {"data": {"live": "z"}}, "live": true},
    ]);
    stack(&work, json!([{"name": "a", "manifests": "a.yaml", "namespace": "shop", "patches": patches}]));
    run(&work, "lock").succeeds();
    assert_eq!(rendered(&work, "ConfigMap", "a")["data"], json!({"old": "x", "moved": "green"}));
}

#[test]
fn identical_crds_merge_and_different_ones_need_an_owner() {
    let work = Workspace::new();
    let crd = objects::crd("example.com", "Gateway");
    let both = |patches: Value| {
        stack(
            &work,
            json!([{"name": "one", "manifests": "one.yaml"}, {"name": "two", "manifests": "two.yaml", "patches": patches}]),
        )
    };
    work.write("one.yaml", crd.to_string());
    work.write("two.yaml", crd.to_string());
    both(json!([]));
    run(&work, "lock").succeeds();
    assert_eq!(run(&work, "render -o json").succeeds().json()["objects"], json!([crd]));

    work.write("two.yaml", objects::with(crd.clone(), json!({"spec": {"scope": "Cluster"}})).to_string());
    run(&work, "render").exits(3).stderr_has("bundle one").stderr_has("bundle two").stderr_has("delete: true");
    both(json!([{"target": {"kind": "CustomResourceDefinition"}, "delete": true}]));
    assert_eq!(run(&work, "render -o json").succeeds().json()["objects"], json!([crd]));
}

#[test]
fn a_url_under_a_key_for_paths_is_refused_without_its_password() {
    let work = Workspace::new();
    let url = "http://me:s3cret@127.0.0.1:1/a";
    for keys in [
        json!({"use": url}),
        json!({"kustomize": url}),
        json!({"helm": {"chart": url}}),
        json!({"helm": {"chart": "a", "valuesFiles": [url]}}),
    ] {
        stack(&work, json!([crate::support::objects::with(json!({"name": "a"}), keys)]));
        run(&work, "lock").exits(2).stderr_has("this key takes a path").never_says("s3cret");
    }
}

#[test]
fn manifests_may_lie_beside_the_stack_file_and_a_rule_that_matches_none_is_reported() {
    let work = Workspace::new();
    run(&work, "init --name test").succeeds();
    work.write("a.yaml", super::note("a", "red"));
    let ignore = json!([{"target": {"kind": "ConfigMap"}, "fields": ["/data"]}]);
    let ready = json!([{"target": {"kind": "Confgmap"}, "wait": false}]);
    stack(&work, json!([{"name": "a", "manifests": ".", "ignore": ignore, "ready": ready}]));
    run(&work, "lock").succeeds();
    run(&work, "check").exits(3).stderr_has("under `ready` matches no object").never_says("`ignore`");
    run(&work, "check -o markdown").exits(2).stderr_has("only plan and diff");
}

#[test]
fn a_required_bundle_that_the_cluster_has_already_can_be_waived() {
    let work = Workspace::new();
    let repository = super::upstream(&work, "app", &["1.0.0"]);
    let app =
        json!([{"name": "app", "git": repository.url(), "manifests": "all.yaml", "requires": [{"bundle": "base"}]}]);
    stack(&work, app.clone());
    run(&work, "lock").exits(3).stderr_has("override `requires`");
    super::stack_with(&work, json!({"allow": [{"check": "requires"}]}), app);
    run(&work, "lock").succeeds();
    run(&work, "check").succeeds();
}
