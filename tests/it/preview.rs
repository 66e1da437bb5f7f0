//! `plan` and `diff`.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use crate::check::{set, widget, widgets};
use crate::support::objects::{self, object, with};
use crate::support::{Cluster, Run, Workspace, unique};

const INVENTORY: &str = "inventory.json.gz";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// One named install on the shared cluster. Its name serves for a Namespace too.
struct Site {
    cluster: Cluster,
    name: String,
}

impl Site {
    fn new() -> Self {
        Self { cluster: Cluster::shared(), name: unique("preview") }
    }

    fn run_as(&self, cluster: &Cluster, words: &str, objects: &[Value]) -> Run {
        let workspace = Workspace::new();
        workspace.write("site.yaml", objects::stream(&[&[objects::namespace(&self.name)], objects].concat()));
        workspace
            .lockstep(&format!("{words} --name {} -f site.yaml --allow unpinned-image", self.name))
            .on(cluster)
            .run()
    }

    fn run(&self, words: &str, objects: &[Value]) -> Run {
        self.run_as(&self.cluster, words, objects)
    }

    /// The same cluster, for a user who may read everything and write nothing.
    fn reader(&self) -> Cluster {
        self.cluster.as_account(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]))
    }
}

/// Leaves a stack's inventory as a release that recorded no secret fields would have.
pub fn forget_secret_fields(cluster: &Cluster, name: &str) {
    let parent = format!("configmap lockstep-{name} -n kube-system");
    let packed = BASE64_STANDARD.decode(cluster.get(&parent)["binaryData"][INVENTORY].as_str().unwrap());
    let text = std::io::read_to_string(GzDecoder::new(&packed.unwrap()[..])).unwrap();
    let (text, mut packed) = (text.replace("secretFields", "unknown"), Vec::new());
    GzEncoder::new(text.as_bytes(), flate2::Compression::default()).read_to_end(&mut packed).unwrap();
    cluster.patch(&parent, json!({"binaryData": {INVENTORY: BASE64_STANDARD.encode(packed)}}));
}

/// The added and removed lines of a diff, without their indentation.
pub fn changed_lines(run: &Run) -> Vec<String> {
    let lines = run.stdout.lines().filter(|line| line.starts_with(['+', '-']));
    lines.map(|line| format!("{}{}", &line[..1], line[1..].trim())).collect()
}

/// `Kind action validation` for each object of a JSON plan that is not unchanged.
fn steps(run: Run) -> Vec<String> {
    let all = run.succeeds().json()["objects"].as_array().unwrap().clone();
    let step = |row: &Value| {
        let kind = row["id"].as_str().unwrap().split(['.', '/']).next().unwrap();
        format!("{kind} {} {}", row["action"].as_str().unwrap(), row["validation"].as_str().unwrap_or("-"))
    };
    all.iter().filter(|row| row["action"] != "unchanged").map(step).collect()
}

#[test]
fn a_new_namespace_is_planned_with_what_is_in_it_and_nothing_is_written() {
    let site = Site::new();
    let objects = [objects::config_map(&site.name, "settings")];
    assert_eq!(steps(site.run("plan -o json", &objects)), ["Namespace create server", "ConfigMap create schema"]);
    let expected = "\
stage 1
  site
    create  Namespace/NAME (checked by the server)

stage 2
  site
    create  ConfigMap/NAME/settings (checked locally)

2 to create.
1 checked by the server, 1 checked locally.
";
    assert_eq!(site.run("plan", &objects).succeeds().stdout.replace(&site.name, "NAME"), expected);
    site.run("diff", &objects).succeeds().stdout_has("+  colour: blue");
    site.run("plan --check", &objects).exits(4);
    assert_eq!(site.cluster.audit().writes(), []);
}

#[test]
fn a_field_that_comes_with_its_crd_is_checked_against_the_incoming_schema() {
    let site = Site::new();
    let group = format!("{}.example.com", site.name);
    let number = json!({"type": "integer"});
    let old = [widgets(&group, json!({"size": number})), widget(&group, "one", json!({"size": 1}))];
    assert!(steps(site.run("plan -o json", &old)).contains(&"Widget create schema".into()));
    site.run("install", &old).succeeds();

    let new = |spec: Value| [widgets(&group, json!({"size": number, "depth": number})), widget(&group, "one", spec)];
    let grown = new(json!({"size": 1, "depth": 2}));
    assert_eq!(
        steps(site.run("plan -o json", &grown)),
        ["CustomResourceDefinition update server", "Widget update schema"]
    );
    assert_eq!(
        changed_lines(&site.run("diff", &grown).succeeds()),
        ["+in v1, spec.depth is added: integer", "+depth: 2"]
    );
    site.run("plan", &new(json!({"detph": 2}))).exits(3).stderr_has("did you mean `depth`?");
}

/// Objects that the server does not store as they are written.
fn normalised(name: &str) -> Vec<Value> {
    let mut web = objects::deployment(name, "web");
    web["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    web["spec"]["template"]["spec"]["hostNetwork"] = false.into();
    let container = json!({
        "args": [],
        "livenessProbe": {"httpGet": {"port": 8443}},
        "env": [{"name": "EMPTY", "value": ""}, {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
    });
    json_patch::merge(&mut web["spec"]["template"]["spec"]["containers"][0], &container);
    let crd: Value =
        set(objects::crd(&format!("{name}.example.com"), "Widget"), "/spec/preserveUnknownFields", false.into());
    vec![
        web,
        crd,
        objects::service(name, "web"),
        with(object("v1", "Secret", name, "login"), json!({"stringData": {"user": "me"}})),
    ]
}

#[test]
fn a_second_plan_is_empty_and_one_change_shows_as_one_line() {
    let site = Site::new();
    let mut objects = normalised(&site.name);
    site.run("install", &objects).succeeds();
    let reader = site.reader();
    for user in [&site.cluster, &reader] {
        assert_eq!(
            site.run_as(user, "diff --check", &objects).succeeds().stdout,
            "No changes: 5 objects up to date.\n"
        );
    }
    *objects[0].pointer_mut(IMAGE).unwrap() = "registry.example/app:2.0".into();
    objects[1]["spec"]["names"]["shortNames"] = json!([site.name]);
    let short_name = format!("+- {}", site.name);
    for (user, how) in [(&site.cluster, "2 checked by the server"), (&reader, "2 checked locally")] {
        let run = site
            .run_as(user, "diff", &objects)
            .succeeds()
            .stdout_has(how)
            .stdout_has("@@ spec.template.spec.containers[0]");
        let expected =
            ["+shortNames:", &short_name, "-image: registry.example/app:1.0", "+image: registry.example/app:2.0"];
        assert_eq!(changed_lines(&run), expected);
    }
}

#[test]
fn a_reader_sees_the_same_removed_fields_as_a_dry_run_does() {
    let site = Site::new();
    let mut objects = normalised(&site.name);
    site.run("install", &objects).succeeds();
    let container = &mut objects[0]["spec"]["template"]["spec"]["containers"][0];
    container["env"] = json!([container["env"][1], {"name": "NEW", "value": "x"}]);
    container["resources"]["limits"] = json!({"cpu": "500m"});
    container.as_object_mut().unwrap().remove("livenessProbe");
    let by_server = changed_lines(&site.run("diff", &objects).succeeds());
    assert!(by_server.contains(&"-memory: 1Gi".into()), "{by_server:?}");
    assert_eq!(changed_lines(&site.run_as(&site.reader(), "diff", &objects).succeeds()), by_server);
}

#[test]
fn replacements_and_removals_are_named() {
    let site = Site::new();
    let job = objects::job(&site.name, "migrate");
    site.run("install", &[job.clone(), objects::config_map(&site.name, "old")]).succeeds();
    let objects = [set(job, IMAGE, "registry.example/app:2.0".into())];
    assert_eq!(steps(site.run("plan -o json", &objects)), ["Job replace server", "ConfigMap delete -"]);
    site.run("plan", &objects)
        .succeeds()
        .stdout_has("no longer in the stack")
        .stdout_has("1 to replace, 1 to delete, 1 unchanged.");
}

#[test]
fn no_form_of_a_diff_or_an_error_holds_a_secret() {
    let site = Site::new();
    let secret = |values: Value| [with(object("v1", "Secret", &site.name, "login"), json!({"stringData": values}))];
    let old = secret(json!({"password": "old-hunter", "user": "same-hunter"}));
    site.cluster.apply_objects(&[objects::namespace(&site.name)]);
    // A client-side apply leaves a copy of the values in an annotation.
    site.cluster.kubectl_command("apply -f -").stdin(old[0].to_string()).run().succeeds();
    let new = secret(json!({"password": "new-hunter", "user": "same-hunter"}));
    let invalid = secret(json!({"password": "new-hunter", "pin": 471147}));
    for form in ["text", "json", "markdown"] {
        let words = format!("diff --adopt --delete-data -o {form}");
        // With the local check waived, the refusal is the server's, which quotes the value.
        let refused = site
            .run(
                &format!(
                    "install --adopt --delete-data --yes --allow wrong-type --allow rejected -o {}",
                    form.replace("markdown", "text")
                ),
                &invalid,
            )
            .exits(1);
        let shown = site.run(&words, &new).succeeds().stdout_has("+  password: ").never_says("+  user: ");
        for run in [shown, site.run(&words, &invalid).exits(3), refused] {
            // The second is `-hunter` in base64, after three letters.
            ["hunter", "LWh1bnRlc", "c2FtZS1o", "471147"].into_iter().fold(run, Run::never_says);
        }
    }
}

#[test]
fn markdown_keeps_upstreams_text_inside_code() {
    let site = Site::new();
    let map =
        with(objects::config_map(&site.name, "notes"), json!({"data": {"text": "```\n@team <img src=x>\n````\n"}}));
    let role = object("rbac.authorization.k8s.io/v1", "Role", &site.name, "<b>@team");
    let text = site.run("diff -o markdown", &[map, role]).succeeds().stdout;
    let (mut fence, mut outside) = (None, String::new());
    for line in text.lines() {
        match fence {
            Some(open) if line.trim().starts_with(open) => fence = None,
            Some(_) => {}
            None if line.starts_with("```") => fence = Some(line.trim_end_matches(char::is_alphabetic)),
            None => outside += line,
        }
    }
    assert!(text.contains("@team <img src=x>") && fence.is_none(), "{text}");
    assert!(
        outside.contains("&lt;b&gt;@team</code>") && !outside.contains("<img") && !outside.contains("<b>"),
        "{text}"
    );
}

#[test]
fn markdown_fits_a_comment_and_says_when_the_plan_is_blocked() {
    let site = Site::new();
    let large = |number: usize| {
        with(
            objects::config_map(&site.name, &format!("map-{number}")),
            json!({"data": {"text": "line\n".repeat(2000)}}),
        )
    };
    let run = site
        .run("diff -o markdown", &(0..30).map(large).collect::<Vec<Value>>())
        .succeeds()
        .stdout_has("did not fit here");
    assert!(run.stdout.len() < 65_536);
    let run = site.run("plan -o markdown", &[object("nowhere.example.com/v1", "Widget", "", "one")]).exits(3);
    assert!(run.stdout.contains("**Blocked.**") && run.stdout.contains("[missing-api]"), "{run}");
}

#[test]
fn two_locks_are_compared_with_no_cluster() {
    let workspace = Workspace::new();
    let git = |words: &str| {
        let identity = ["-C", "upstream", "-c", "user.name=Test", "-c", "user.email=test@example.com"];
        workspace.command("git").args(identity).args(words.split(' ')).run().succeeds();
    };
    let release = |tag: &str, objects: &[Value]| {
        workspace.write("upstream/deploy/all.yaml", objects::stream(objects));
        ["init -q", "add -A", "commit -q -m release", &format!("tag {tag}")].into_iter().for_each(git);
    };
    let (text, same) = (json!({"type": "string"}), objects::config_map("default", "same"));
    release(
        "v1.0.0",
        &[widgets("example.com", json!({"host": text})), same.clone(), objects::config_map("default", "old")],
    );
    let bundle = json!({"name": "operator", "git": format!("file://{}", workspace.path("upstream").display()), "version": "^1", "manifests": "deploy"});
    workspace.write("lockstep.yaml", json!({"name": "shop", "bundles": [bundle]}).to_string());
    workspace.lockstep("lock").run().succeeds();
    workspace.write("old.lock", workspace.read("lockstep.lock"));
    workspace.lockstep("diff --from-lock old.lock --check").run().succeeds().stdout_has("No changes");

    release("v1.1.0", &[widgets("example.com", json!({"hostname": text})), same, objects::namespace("new")]);
    workspace.lockstep("lock update").run().succeeds();
    let steps = steps(workspace.lockstep("diff --from-lock old.lock -o json").run());
    assert_eq!(steps, ["CustomResourceDefinition update -", "Namespace create -", "ConfigMap delete -"]);
    let run = workspace
        .lockstep("diff --from-lock old.lock --check")
        .run()
        .exits(4)
        .stdout_has("in v1, spec.host is removed");
    assert_eq!(changed_lines(&run)[..2], ["-in v1, spec.host is removed", "+in v1, spec.hostname is added: string"]);
    workspace.lockstep("diff --from-lock missing.lock").run().exits(2).stderr_has("missing.lock");

    // The old lock alone cannot say what other paths, or a bundle that has gone, used to hold.
    ["lockstep.yaml", "lockstep.lock"]
        .into_iter()
        .for_each(|file| drop(workspace.write(&format!("old/{file}"), workspace.read(file))));
    workspace.write("upstream/config/all.yaml", objects::stream(&[objects::namespace("new")]));
    release("v2.0.0", &[objects::namespace("new")]);
    for (keys, why) in [
        (json!({"version": "^2", "manifests": "config"}), "does not exist"),
        (json!({"name": "other", "version": "^2"}), "it has left the stack"),
    ] {
        workspace.write("lockstep.yaml", json!({"name": "shop", "bundles": [with(bundle.clone(), keys)]}).to_string());
        workspace.lockstep("lock").run().succeeds();
        let run = workspace.lockstep("diff --from-lock old/lockstep.lock --check -o markdown").run().exits(4);
        assert!(run.stdout.contains("[not-compared]") && run.stdout.contains(why), "{run}");
        let waived = workspace.lockstep("diff --from-lock old/lockstep.lock --check --allow not-compared -o json");
        waived.run().exits(4).never_says("not-compared");
        workspace.lockstep("diff --from-stack old --check").run().exits(4).stdout_has("2 to delete, 1 unchanged");
    }
}

#[test]
fn a_value_from_the_environment_is_hidden_wherever_it_lands() {
    let (site, workspace) = (Site::new(), Workspace::new());
    workspace.write("chart/Chart.yaml", "apiVersion: v2\nname: site\nversion: 1.0.0\n");
    let data = "data: {plain: 'key={{ .Values.key }}', encoded: '{{ .Values.key | b64enc }}', login: '{{ print `u:` .Values.key | b64enc }}', colour: blue}";
    workspace.write(
        "chart/templates/map.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: settings}}\n{data}\n"),
    );
    let helm = json!({"chart": "chart", "valuesFromEnv": {"key": "LICENCE"}});
    let bundle = json!({"name": "site", "namespace": site.name, "helm": helm});
    workspace.write("lockstep.yaml", json!({"name": site.name, "bundles": [bundle]}).to_string());
    let run = |words: &str, key: &str| {
        let run = workspace.lockstep(words).env("LICENCE", key).on(&site.cluster).run().succeeds();
        run.never_says("hunter").never_says("LWh1bnRlc")
    };
    run("lock", "old-hunter");
    run("diff", "old-hunter").stdout_has("+  plain: \"(hidden)\"").stdout_has("+  colour: blue");
    run("diff", "old-hunter").stdout_has("+  login: \"(hidden)\"");
    run("install", "old-hunter");
    run("diff", "new-hunter")
        .stdout_has("+  encoded: \"(hidden, after)\"")
        .stdout_has("-  plain: \"(hidden, before)\"");

    // The variable leaves the stack.
    workspace.write("lockstep.yaml", workspace.read("lockstep.yaml").replace(r#""key":"LICENCE""#, ""));
    workspace.write("chart/values.yaml", "key: public");
    run("lock", "");
    run("diff", "").stdout_has("-  plain: \"(hidden, before)\"").never_says("until an install");
    forget_secret_fields(&site.cluster, &site.name);
    run("diff", "").stdout_has("-  plain: \"(hidden)\"").stdout_has("until an install");
}

#[test]
fn what_cannot_be_read_is_not_up_to_date() {
    let site = Site::new();
    let objects = [with(object("v1", "Secret", &site.name, "login"), json!({"stringData": {"user": "me"}}))];
    site.run("install", &objects).succeeds();
    let rules = json!([{"apiGroups": ["*"], "resources": ["namespaces", "configmaps"], "verbs": ["get", "list"]}]);
    let viewer = site.cluster.as_account(rules);
    site.run_as(&viewer, "plan", &objects).succeeds().stdout_has("Not all could be compared");
    // The Secret is in the stack, or has left it.
    for (objects, check) in [(&objects[..], "unreadable"), (&[], "not-pruned")] {
        site.run_as(&viewer, "plan --check", objects).exits(4).stderr_has(&format!("[{check}]"));
        let waived = site.run_as(&viewer, &format!("diff --check -o json --allow {check}"), objects);
        assert_eq!(waived.exits(4).never_says(check).json()["result"], "out-of-date");
    }
}

#[test]
fn in_a_sandbox_a_plan_takes_the_assumed_apis_as_an_install_does() {
    let (site, workspace) = (Site::new(), Workspace::new());
    let group = format!("{}.example.com", site.name);
    workspace.write("site.yaml", objects::stream(&[widget(&group, "one", json!({}))]));
    let bundles = json!([{"name": "site", "manifests": "site.yaml"}]);
    let stack = json!({"name": site.name, "assumes": [format!("{group}/v1/Widget")], "bundles": bundles});
    workspace.write("lockstep.yaml", stack.to_string());
    workspace.lockstep("lock").run().succeeds();
    workspace.lockstep("plan").on(&site.cluster).run().exits(3);
    for command in ["plan", "diff", "install"] {
        workspace.lockstep(command).rehearsing_on(&site.cluster).run().succeeds();
    }
}
