//! A distinct secret enters by every way in. No command but `render` lets one out, in any format.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::diagnosis::{MISSING, set_status};
use super::{Scene, with_pod};
use crate::lock::{sops, wrapped};
use crate::preview::forget_secret_fields;
use crate::support::git::Repository;
use crate::support::objects::{self, controlled};
use crate::support::web::Web;
use crate::support::{Invocation, Run};

/// The ways in whose secrets the input holds. The stack is installed with one edition of each, and then another.
const IN_INPUT: [&str; 5] = ["values", "valuesfile", "variable", "manifest", "encrypted"];
const ELSEWHERE: [&str; 7] = ["live", "unpatched", "patch", "log", "termination", "login", "query"];

const CHART: &str = r#"
{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {a: "{{ .Values.inline }}", b: "{{ .Values.filed }}"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  copy: "--inline={{ .Values.inline }} --filed={{ .Values.filed }} --encrypted={{ .Values.encrypted }}"
  {{- with .Values.variable }}
  plain: "{{ . }}"
  encoded: "{{ print "me:" . | b64enc }}"
  {{- end }}
"#;

const RANDOM_CHART: &str = r#"
{{- $password := randAlphaNum 24 }}
apiVersion: v1
kind: Secret
metadata: {name: random}
stringData: {password: "{{ $password }}"}
{{- if .Values.copies }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {copy: "{{ $password }}"}}
{{- end }}
"#;

fn canary(way: &str, edition: usize) -> String {
    format!("{way}{edition}Kanarie")
}

/// As it is, and as it looks within base64 at each of the three offsets.
fn spellings(secret: &str) -> impl Iterator<Item = String> {
    let encoded = |skipped: usize| {
        let rest = &secret.as_bytes()[skipped..];
        BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])
    };
    (0..3).map(encoded).chain([secret.into()])
}

fn files_in(path: &Path) -> Vec<(String, Vec<u8>)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(fs::read(path).map(|bytes| (path.display().to_string(), bytes))),
    }
}

struct Trial {
    scene: Scene,
    web: Web,
    upstream: String,
    /// On it, git and helm record their arguments.
    path: String,
    edition: usize,
    secrets: Vec<String>,
    commands: BTreeSet<String>,
}

impl Trial {
    fn new() -> Self {
        let (scene, web) = (Scene::new(), Web::new());
        let chart = "apiVersion: v2\nname: chart\nversion: 1.0.0\n";
        let repository = Repository::new(&scene.work, "app");
        repository.write("chart/Chart.yaml", chart).write("chart/templates/all.yaml", format!("---{CHART}"));
        repository.release("v1.0.0");
        let upstream = repository.url();
        scene.work.write("random/Chart.yaml", chart);
        scene.work.write("random/templates/all.yaml", RANDOM_CHART);
        web.put("/extra.yaml", objects::stream(&[scene.config_map("extra")]));
        let script = format!("echo \"$@\" >> '{}'; exec \"$REAL\" \"$@\"", scene.work.path("out/arguments").display());
        let [_, path] = ["git", "helm"].map(|program| wrapped(&scene.work, program, &script));
        scene.work.write("out/arguments", "");
        let theirs = json!({"a": canary("log", 0), "b": canary("termination", 0)});
        scene.cluster.apply_objects(&[scene.secret("theirs", theirs), scene.secret("patched", json!({}))]);
        // A live patch overwrites no one else's value unasked.
        let unpatched = json!({"stringData": {"a": canary("unpatched", 0)}});
        scene.cluster.patch(&scene.at("secret patched --field-manager lockstep-patch"), unpatched);
        let editions = [1, 2].into_iter().flat_map(|edition| IN_INPUT.map(|way| canary(way, edition)));
        let secrets = editions.chain(ELSEWHERE.map(|way| canary(way, 0))).collect();
        Self { scene, web, upstream, path, edition: 0, secrets, commands: BTreeSet::new() }
    }

    fn with_credentials(&self, path: &str) -> String {
        format!("http://me:{}@{}{path}", canary("login", 0), self.web.address)
    }

    fn write_stack(&mut self, edition: usize, has_variable: bool, more: &[Value]) {
        self.edition = edition;
        let Scene { work, name, .. } = &self.scene;
        work.write("values.yaml", json!({"filed": canary("valuesfile", edition)}).to_string());
        sops::encrypt(work, "secrets.yaml", format!("encrypted: {}", canary("encrypted", edition)), "");
        let own = self.scene.secret("own", json!({"key": canary("manifest", edition)}));
        work.write("site.yaml", objects::stream(&[&[own], more].concat()));
        let helm = json!({
            "chart": "chart", "values": {"inline": canary("values", edition)}, "valuesFiles": ["values.yaml", "secrets.yaml"],
            "valuesFromEnv": if has_variable { json!({"variable": "VARIABLE"}) } else { json!({}) },
        });
        let url = self.with_credentials(&format!("/extra.yaml?token={}", canary("query", 0)));
        let target = json!({"kind": "Secret", "namespace": name, "name": "patched"});
        let patch = json!({"target": target, "merge": {"stringData": {"a": canary("patch", 0)}}, "live": true});
        let bundles = json!([
            {"name": "app", "git": self.upstream, "namespace": name, "helm": helm},
            {"name": "random", "namespace": name, "helm": {"chart": "random", "values": {"copies": edition > 1}}},
            {"name": "site", "manifests": "site.yaml", "patches": [patch]},
            {"name": "extra", "manifests": url},
        ]);
        work.write("lockstep.yaml", json!({"name": name, "bundles": bundles}).to_string());
        self.in_each_format("lock --skip-images --summary out/summary.md", 0);
    }

    fn command(&mut self, words: &str) -> Invocation {
        self.commands.extend(words.split(' ').next().map(String::from));
        let command = self.scene.command(&format!("-vv {words}")).env("PATH", &self.path).env("GITHUB_ACTIONS", "true");
        command.env("VARIABLE", canary("variable", self.edition)).env("SOPS_AGE_KEY", sops::KEY)
    }

    fn inventory(&self) -> Vec<u8> {
        let get = format!("get configmap lockstep-{} -n kube-system --ignore-not-found -o json", self.scene.name);
        let mut text = self.scene.cluster.kubectl(&get).stdout.into_bytes();
        if let Ok(parent) = serde_json::from_slice::<Value>(&text) {
            let packed = BASE64_STANDARD.decode(parent["binaryData"]["inventory.json.gz"].as_str().unwrap()).unwrap();
            GzDecoder::new(&packed[..]).read_to_end(&mut text).unwrap();
        }
        text
    }

    #[track_caller]
    fn inspect(&self, run: Run) -> Run {
        let work = &self.scene.work;
        let written = [work.cache(), work.tmp(), work.home(), work.path("out"), work.path("lockstep.lock")];
        let shown = [("the output".into(), run.to_string().into()), ("the inventory".into(), self.inventory())];
        for (place, bytes) in written.iter().flat_map(|path| files_in(path)).chain(shown) {
            let text = String::from_utf8_lossy(&bytes);
            for secret in &self.secrets {
                assert!(!spellings(secret).any(|one| text.contains(&one)), "{secret} is in {place}, after\n{run}");
            }
        }
        run
    }

    #[track_caller]
    fn run(&mut self, words: &str, exit: i32) -> Run {
        let run = self.command(words).run();
        self.inspect(run).exits(exit)
    }

    /// Gives the run that wrote text.
    #[track_caller]
    fn in_each_format(&mut self, words: &str, exit: i32) -> Run {
        let text = self.run(words, exit);
        self.run(&format!("{words} -o json"), exit).json();
        if words.starts_with("plan") || words.starts_with("diff") {
            self.run(&format!("{words} -o markdown"), exit);
        }
        text
    }

    fn look_with_no_cluster(&mut self) {
        for words in ["check", "graph", "why own", "images", "lock --check", "lock update --skip-images", "outdated"] {
            self.in_each_format(words, 0);
        }
        self.in_each_format("config", 0).stdout_has("inline: ");
        self.in_each_format("vendor out/sources", 0);
        for format in ["dot", "mermaid", "html"] {
            self.run(&format!("graph --format {format}"), 0);
        }
        for format in ["text", "json"] {
            let rendered = self.command(&format!("render -o {format}")).run().succeeds();
            IN_INPUT.iter().fold(rendered, |run, way| run.stdout_has(&canary(way, self.edition)));
        }
    }

    fn fail_on_bad_input(&mut self) {
        let secret = canary("manifest", 1);
        let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: bad, namespace: default}\n";
        for (rest, exit) in [
            (format!("stringData: {{a: {secret}, a: x{secret}}}\ndata: {{b: {secret}!}}"), 3),
            (format!("stringData: {{a: [{secret}]}}"), 3),
            (format!("stringData: {{a: \"{secret}}}"), 2),
            (format!("stringData: {secret}"), 3),
        ] {
            self.scene.work.write("bad.yaml", format!("{head}{rest}\n"));
            self.in_each_format("diff -f bad.yaml", exit);
        }
        let stack = json!({"name": "bad", "bundles": [{"name": "a", "git": self.with_credentials("/none.git"), "manifests": "a"}]});
        self.scene.work.write("bad/lockstep.yaml", stack.to_string());
        self.in_each_format("lock --stack bad", 2);
    }

    /// The pod quotes each present secret of the stack, and those of a Secret that an operator made.
    fn crash(&mut self) {
        let sources = json!([{"secretRef": {"name": "theirs"}}, {"configMapRef": {"name": "settings"}}]);
        let container = json!({"name": "main", "image": "registry.example/app:1.0", "envFrom": sources});
        let web =
            with_pod(controlled(self.scene.deployment("web"), "start", "never"), json!({"containers": [container]}));
        self.write_stack(2, true, &[web]);
        let is_known =
            |secret: &&String| !["login", "query", "patch", "unpatched"].iter().any(|way| secret.starts_with(way));
        let known = Vec::from_iter(self.secrets.iter().filter(is_known).filter(|one| !one.contains("1Kan")).cloned());
        let said = format!("saw {} {}", known.join(" "), BASE64_STANDARD.encode(canary("log", 0)));
        let running = self.command("install --yes --report out/report.html").spawn();
        self.scene.cluster.wait_for(&self.scene.at("pods -l app=web"), |pods| pods["items"][0].is_object());
        let annotate = self.scene.cluster.kubectl_command(&self.scene.at("annotate pods -l app=web"));
        annotate.arg(format!("sandbox.lockstep.dev/log=the log {said}\n{MISSING}")).run().succeeds();
        let ended = json!({"terminated": {"exitCode": 1, "message": said}});
        let status = json!({
            "name": "main", "image": "app", "imageID": "", "ready": false, "restartCount": 3,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended,
        });
        set_status(&self.scene, "web", &json!({"phase": "Running", "containerStatuses": [status]}));
        self.inspect(running.wait()).exits(1).stderr_has("the log saw (hidden)").stderr_has("1: saw (hidden)");
        self.run("install --yes -o json", 1).stdout_has("the log saw (hidden)").json();
        self.in_each_format("status", 4).stdout_has("1: saw (hidden)");
        forget_secret_fields(&self.scene.cluster, &self.scene.name);
        self.in_each_format("status", 4).stdout_has("exit code 1");
    }
}

#[test]
fn no_secret_leaves_but_through_render() {
    let mut trial = Trial::new();
    trial.write_stack(1, true, &[]);
    trial.look_with_no_cluster();
    trial.in_each_format("diff", 0).stdout_has("+  encoded: \"(hidden)\"");
    trial.in_each_format("install --report out/report.html", 0);
    let random = trial.scene.get("secret random")["data"]["password"].as_str().unwrap().to_owned();
    trial.secrets.push(String::from_utf8(BASE64_STANDARD.decode(random).unwrap()).unwrap());
    trial.scene.cluster.patch(&trial.scene.at("secret own"), json!({"stringData": {"added": canary("live", 0)}}));
    trial.in_each_format("status", 0);
    trial.in_each_format("test", 0);
    trial.scene.work.command("cp").args(["-R", ".", "../earlier"]).run().succeeds();

    // Every value changes, the variable leaves, and the random password is copied into a ConfigMap.
    trial.write_stack(2, false, &[]);
    trial.in_each_format("plan", 0);
    trial.in_each_format("diff", 0).stdout_has("-  plain: \"(hidden)\"").stdout_has("+  copy: \"(hidden)\"");
    trial.in_each_format("diff --from-stack ../earlier", 0).stdout_has("-  copy: \"(hidden, before)\"");
    trial.in_each_format("diff --from-lock ../earlier/lockstep.lock", 0);

    trial.crash();
    trial.fail_on_bad_input();
    trial.in_each_format("history", 0).stdout_has("failed");
    trial.in_each_format("diff --revision 1", 0).stdout_has("+  plain: \"(hidden, after)\"");
    trial.in_each_format("list", 0);
    trial.in_each_format("rollback 1 --yes", 0);
    trial.in_each_format("uninstall", 3);
    trial.in_each_format("uninstall --yes --delete-data", 0);

    trial.run("init --stack new/lockstep.yaml --name new", 0);
    for format in ["text", "json"] {
        let url = trial.with_credentials(&format!("/{format}.yaml?token={}", canary("query", 0)));
        let added = trial.command(&format!("add --stack new -o {format}")).arg(url).run().succeeds();
        assert!(!added.stdout.contains("Kanarie") && !added.stderr.contains("Kanarie"), "{added}");
    }
    trial.run("remove text --stack new", 0);
    let values = json!({"valuesObject": {"password": canary("query", 0)}});
    let source = json!({"repoURL": trial.with_credentials("/charts"), "chart": "shop", "targetRevision": "1.0.0", "helm": values});
    let application = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"},
        "spec": {"source": source, "destination": {"name": "in-cluster"}}});
    let imported = trial.command("import argocd - --stack new").stdin(application.to_string()).run().succeeds();
    assert!(!imported.stdout.contains("Kanarie") && !imported.stderr.contains("Kanarie"), "{imported}");
    // The others read no input.
    let others = ["catalog", "completions", "sandbox", "schema", "tools"].map(String::from);
    let help = trial.scene.run("--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.rsplit("  ").next()).flat_map(|names| names.split(", "));
    assert_eq!(BTreeSet::from_iter(names.map(String::from)), trial.commands.into_iter().chain(others).collect());
}
