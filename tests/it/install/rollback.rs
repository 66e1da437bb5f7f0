//! Revisions, and going back to one from the stack's name alone.

use serde_json::{Value, json};

use super::delete_hooks::failing;
use super::migration::crd_with;
use super::{Scene, annotated, with_image};
use crate::support::objects::{self, with};
use crate::support::{Fault, Proxy};

impl Scene {
    /// Such as `2 install failed`.
    pub fn history(&self) -> Vec<String> {
        let line = |one: &Value| format!("{} {} {}", one["number"], one["command"], one["outcome"]).replace('"', "");
        self.by_name("history -o json").succeeds().json()["revisions"].as_array().unwrap().iter().map(line).collect()
    }

    pub fn stored_renderings(&self) -> Vec<String> {
        let all = self.cluster.list(&format!("secrets -n kube-system -l lockstep.dev/rendering-of={}", self.name));
        all.iter().map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    fn edition(&self, edition: &str) -> [Value; 1] {
        [with(self.config_map("app"), json!({"data": {"edition": edition}}))]
    }
}

#[test]
fn a_rollback_needs_only_the_name_and_keeps_what_the_newer_crd_stores() {
    let scene = Scene::new();
    let release = |name: &str, fields: &[&str]| {
        let web = with_image(scene.deployment("web"), &format!("registry.example/app:{name}"));
        vec![
            crd_with(&scene, "Widget", &[("v1", fields)]),
            web,
            scene.secret("login", json!({"key": name})),
            scene.config_map(name),
        ]
    };
    let state = || {
        let image = scene.get("deployment web")["spec"]["template"]["spec"]["containers"][0]["image"].clone();
        json!([image, scene.get("secret login")["data"]["key"], scene.has("configmap one"), scene.has("configmap two")])
    };
    scene.stack(&release("one", &["size"]), json!({}));
    let commit =
        "init -q . && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git rev-parse HEAD";
    let commit = scene.work.command("sh").arg("-c").arg(format!("git {commit}")).run().succeeds().stdout;
    scene.run("install").succeeds();
    let first = state();
    assert_eq!(
        scene.stack(&release("two", &["size", "depth"]), json!({})).run("install --yes -o json").succeeds().json()["revision"],
        2
    );
    let second = state();
    assert_eq!(scene.writes_of(|| drop(scene.run("install").succeeds())), []);
    for file in ["lockstep.yaml", "lockstep.lock", "site.yaml"] {
        std::fs::remove_file(scene.work.path(file)).unwrap();
    }
    scene.cluster.apply_objects(&[with(scene.custom("Widget", "theirs"), json!({"spec": {"depth": 3}}))]);

    let listed = scene.run(&format!("list -n {} -o json", scene.name)).succeeds().json()["stacks"].take();
    assert_eq!(json!([listed[0]["name"], listed[0]["revision"]["number"], listed[1]]), json!([scene.name, 2, null]));
    scene.by_name("diff --revision 1").succeeds().stdout_has("+      - image: registry.example/app:one");
    scene.by_name("rollback").exits(3).stderr_has("[needs-confirmation]");
    scene.by_name("rollback --yes").succeeds().stderr_has("these CRDs stay as they are").never_says("unpinned-image");
    assert_eq!(state(), first);
    let widget = format!("widgets.{} theirs", scene.group);
    scene.cluster.patch(&scene.at(&widget), json!({"spec": {"size": 2}}));
    assert_eq!(scene.get(&widget)["spec"]["depth"], 3);
    scene.by_name("status").succeeds();

    scene.by_name("rollback 2 --yes").succeeds();
    assert_eq!(state(), second);
    assert_eq!(
        scene.history(),
        ["1 install succeeded", "2 install succeeded", "3 rollback succeeded", "4 rollback succeeded"]
    );
    let revisions = &scene.by_name("history -o json").json()["revisions"];
    assert_eq!(
        json!([revisions[0]["commit"], revisions[0]["modified"], revisions[1]["modified"]]),
        json!([commit.trim(), false, true])
    );
    assert!(revisions[0]["user"].as_str().is_some_and(|user| !user.is_empty()));
    assert_eq!(scene.stored_renderings().len(), 2);
    scene.by_name("rollback 9").exits(2).stderr_has("its revisions are: 1, 2, 3, 4");
    scene.by_name("uninstall --yes").succeeds();
    assert_eq!((scene.stored_renderings().len(), scene.history().len()), (0, 0));
}

#[test]
fn a_failed_upgrade_is_rolled_back_with_its_hooks_and_still_fails() {
    let scene = Scene::new();
    let hook = |name, events| annotated(objects::job(&scene.name, name), "helm.sh/hook", events);
    let stack = |edition, check| {
        [&scene.edition(edition)[..], &[hook("setup", "pre-install"), hook("undo", "pre-rollback"), check]].concat()
    };
    let (passing, failing) = (hook("check", "post-upgrade"), failing(hook("check", "post-upgrade")));
    scene.install(&stack("one", passing.clone()), "").succeeds();
    let setup = scene.uid("job setup");

    let summary =
        scene.install(&stack("two", failing), "--rollback-on-failure -o json").exits(1).stderr_has("Job.batch/").json();
    assert_eq!([&summary["result"], &summary["rollback"]["result"]], ["failed", "done"]);
    assert_eq!(scene.get("configmap app")["data"]["edition"], "one");
    assert_eq!((scene.uid("job setup"), scene.has("job undo")), (setup, true));
    assert_eq!(scene.history(), ["1 install succeeded", "2 install failed", "3 rollback succeeded"]);
    scene.by_name("status").succeeds();
    assert_eq!(scene.writes_of(|| drop(scene.install(&stack("one", passing), "").succeeds())), []);
}

#[test]
fn a_revision_that_cannot_be_stored_or_read_costs_nothing() {
    let scene = Scene::new();
    for edition in ["one", "two", "three"] {
        scene.install(&scene.edition(edition), "--keep-revisions 2").succeeds();
    }
    let (history, stored) = (scene.history(), scene.stored_renderings());
    assert_eq!((&history[0][..], history.len(), stored.len()), ("2 install succeeded", 2, 2));

    let proxy = Proxy::start(&scene.cluster);
    proxy.script(|call, _| {
        (call.method == "POST" && call.uri.contains("/kube-system/secrets")).then_some(Fault::Answer(403))
    });
    scene
        .installing(&scene.edition("four"), "--keep-revisions 1")
        .on(&proxy)
        .run()
        .exits(1)
        .stderr_has("its revision cannot be stored");
    assert_eq!((scene.history(), scene.stored_renderings()), (history, stored.clone()));

    stored.iter().for_each(|name| scene.cluster.delete(&format!("secret {name} -n kube-system")));
    let writes = scene.writes_of(|| drop(scene.by_name("rollback --yes").exits(1).stderr_has("it has been deleted")));
    assert_eq!((writes.len(), &scene.get("configmap app")["data"]["edition"]), (0, &json!("three")));
    scene.install(&scene.edition("five"), "--rollback-on-failure").exits(1).stderr_has("with no way back");
    assert_eq!(scene.get("configmap app")["data"]["edition"], "three");
}

#[test]
fn a_bundle_that_became_ready_in_a_failed_run_is_not_taken_back_with_another() {
    let scene = Scene::new();
    let stack = |database: &str, web: &str| {
        let check = annotated(objects::job(&scene.name, "check"), "helm.sh/hook", "post-upgrade");
        let of = |name, edition| with(scene.config_map(name), json!({"data": {"edition": edition}}));
        let web = [of("web", web), if web == "bad" { failing(check) } else { check }];
        scene.bundles(&[("database", &[of("database", database)], json!({})), ("web", &web, json!({}))])
    };
    stack("one", "one").run("install").succeeds();
    stack("two", "bad").run("install --yes").exits(1);
    stack("two", "three").run("install --yes --only web").succeeds();
    stack("two", "bad").run("install --yes --rollback-on-failure").exits(1).stdout_has("Rolled back");
    let edition = |name: &str| scene.get(&format!("configmap {name}"))["data"]["edition"].clone();
    assert_eq!([edition("database"), edition("web")], ["two", "three"]);
}

#[test]
fn a_revision_has_the_secret_that_was_changed_alike_in_the_input_and_by_hand() {
    let scene = Scene::new();
    let stack = |key: &str, edition: &str| {
        let login = [scene.secret("login", json!({"key": key}))];
        scene
            .bundles(&[("login", &login, json!({})), ("web", &scene.edition(edition), json!({}))])
            .run("install")
            .succeeds()
    };
    stack("leaked", "one");
    scene.work.write("fix.json", scene.secret("login", json!({"key": "rotated"})).to_string());
    scene
        .cluster
        .kubectl(&format!("apply --server-side --force-conflicts -f {}", scene.work.path("fix.json").display()));
    for edition in ["one", "two", "three"] {
        stack("rotated", edition);
    }
    scene.by_name("rollback --yes").succeeds();
    assert_eq!(scene.get("secret login")["data"]["key"], "cm90YXRlZA==");
}

#[test]
fn a_password_that_was_given_then_or_since_goes_back() {
    let scene = Scene::new();
    scene.work.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let data = "data: {key: {{ .Values.password | default (randAlphaNum 12) | b64enc | quote }}}";
    scene
        .work
        .write("chart/templates/a.yaml", format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\n{data}"));
    let live = || scene.get("secret login")["data"]["key"].clone();
    let install = |password: &str| {
        let bundle = json!({"name": "app", "namespace": scene.name, "helm": {"chart": "chart", "values": {"password": password}}});
        scene.work.write("lockstep.yaml", json!({"name": scene.name, "bundles": [bundle]}).to_string());
        scene.run("lock").succeeds();
        scene.run("install --yes").succeeds();
        live()
    };
    let [generated, first, second, kept] = ["", "first", "second", ""].map(install);
    assert_eq!(kept, second);
    for (revision, expected) in [(2, first), (1, generated), (3, second)] {
        scene.by_name(&format!("rollback {revision} --yes")).succeeds();
        assert_eq!(live(), expected, "{revision}");
    }
}

#[test]
fn a_preview_does_not_fetch_the_stored_rendering_of_plain_manifests() {
    let scene = Scene::new();
    let login = [scene.secret("login", json!({"key": "unchanged"}))];
    let stack = |edition| scene.bundles(&[("login", &login, json!({})), ("web", &scene.edition(edition), json!({}))]);
    stack("one").run("install").succeeds();
    let stored = scene.stored_renderings();
    let fetches = |words| {
        let proxy = Proxy::start(&scene.cluster);
        stack("two").command(words).on(&proxy).run().succeeds();
        proxy.calls().iter().filter(|call| stored.iter().any(|name| call.uri.contains(name))).count()
    };
    assert_eq!([fetches("plan"), fetches("diff")], [0, 0]);
    assert_ne!(fetches("install --yes"), 0);
}
