//! Files that real sops has encrypted.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{run, stack, wrapped};
use crate::install::Scene;
use crate::support::git::Repository;
use crate::support::{Invocation, Workspace, objects, programs};

/// An age key that protects nothing but these tests' files.
pub const KEY: &str = "AGE-SECRET-KEY-1ET7RLFVZQFLS55LMTL7YECEJJXAU6ZXJJK3L6WL6AFU6NAZ4CRAS5HEAEK";
pub const RECIPIENT: &str = "age1cvfdp6nna9qtlapvh7uxqhlss2lew4d8n2vgdfeg6595adqmkvrq3juv8c";
pub const ONLY_DATA: &str = "--encrypted-regex=^(data|stringData)$";

pub fn encrypt(work: &Workspace, file: &str, plain: impl AsRef<[u8]>, flags: &str) -> String {
    work.write(file, plain);
    let sops = work.command(programs::path("sops")).args(["--encrypt", "--in-place", "--age", RECIPIENT]);
    sops.args(flags.split_whitespace()).arg(file).run().succeeds();
    work.read(file)
}

fn with_key(command: Invocation) -> Invocation {
    command.env("SOPS_AGE_KEY", KEY)
}

fn secret(name: &str, password: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{password: {password}}}\n")
}

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
}

const CHART: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: chart}
stringData:
  password: "{{ .Values.password }} {{ add .Values.port 1 }} {{ if .Values.on }}on{{ else }}off{{ end }} {{ len .Values.list }}"
"#;

#[test]
fn secrets_arrive_by_every_way_and_only_an_install_needs_the_key() {
    let scene = Scene::new();
    let (work, repository) = (&scene.work, Repository::new(&scene.work, "app"));
    repository
        .write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
        .write("chart/templates/a.yaml", CHART);
    repository.write("upstream.yaml", encrypt(work, "upstream.yaml", secret("upstream", "fetchedSesame"), ONLY_DATA));
    repository.release("v1.0.0");
    let generators = "[{name: generated, envs: [a.env], files: [key.pem], options: {disableNameSuffixHash: true}}, \
        {name: hashed, envs: [a.env]}, {name: pull, type: kubernetes.io/dockerconfigjson, files: [.dockerconfigjson=login.json]}]";
    let keys = format!("resources: [a.yaml]\npatches: [{{path: b.yaml}}]\nsecretGenerator: {generators}\n");
    work.write("site/kustomization.yaml", format!("namespace: {}\n{keys}", scene.name));
    let rotate = |edition: &str| {
        let values = format!("password: values{edition}\nport: 5431\n\"on\": false\nlist:\n  # a comment\n  - a\n");
        encrypt(work, "values.yaml", values, "");
        let documents = [secret("first", &format!("first{edition}")), secret("second", &format!("second{edition}"))];
        encrypt(work, "plain.yaml", documents.join("---\n"), ONLY_DATA);
        encrypt(work, "site/a.yaml", secret("resource", &format!("resource{edition}")), ONLY_DATA);
        encrypt(
            work,
            "site/b.yaml",
            secret("resource", &format!("patch{edition}")).replace("password", "added"),
            ONLY_DATA,
        );
        encrypt(work, "site/a.env", format!("password=variable{edition}\n"), "");
        encrypt(work, "site/key.pem", format!("file{edition}"), "");
        encrypt(
            work,
            "site/login.json",
            json!({"auths": {"a.example": {"username": "a", "password": edition}}}).to_string(),
            "",
        );
    };
    rotate("Sesame1");
    let bundles = [
        json!({"name": "chart", "git": repository.url(), "helm": {"chart": "chart", "valuesFiles": ["values.yaml"]}}),
        json!({"name": "fetched", "git": repository.url(), "manifests": "upstream.yaml"}),
        json!({"name": "plain", "manifests": "plain.yaml"}),
        json!({"name": "site", "kustomize": "site"}),
    ];
    let bundles = bundles.map(|bundle| objects::with(bundle, json!({"namespace": scene.name})));
    work.write("lockstep.yaml", json!({"name": scene.name, "bundles": bundles}).to_string());
    for words in ["lock", "check", "graph", "images", &format!("check -f plain.yaml -f site -n {}", scene.name)] {
        run(work, words).succeeds().never_says("ENC[");
    }
    let writes = scene.writes_of(|| {
        for words in ["plan", "install", "render", "diff -f plain.yaml"] {
            scene.run(words).exits(2).stderr_has("plain.yaml cannot be decrypted").stderr_has(RECIPIENT);
        }
    });
    assert_eq!(writes.lines(), [""; 0]);

    // kustomize looks for plain text on the disk while it runs.
    let search = format!("grep -rq Sesame1 '{}' && exit 1; exec \"$REAL\" \"$@\"", work.tmp().display());
    let install = with_key(scene.command("install -vv")).env("PATH", wrapped(work, "kustomize", &search));
    install.run().succeeds().never_says("Sesame");
    let passwords = || {
        let keys = ["chart", "upstream", "second", "resource", "resource/added", "generated", "generated/key.pem"];
        let value = |(name, key)| decoded(&scene.get(&format!("secret {name}"))["data"][key]);
        keys.map(|key| value(key.split_once('/').unwrap_or((key, "password")))).join(", ")
    };
    let expected = "valuesN 5432 off 1, fetchedSesame, secondN, resourceN, patchN, variableN, fileN";
    assert_eq!(passwords(), expected.replace('N', "Sesame1"));
    with_key(scene.command("plan --check")).run().succeeds();

    rotate("Sesame2");
    run(work, "lock --check").succeeds();
    with_key(scene.command("diff")).run().succeeds().stdout_has("Secret/").never_says("Sesame").never_says("U2VzYW1l");
    with_key(scene.command("install --yes")).run().succeeds();
    assert_eq!(passwords(), expected.replace('N', "Sesame2"));
    let places = [work.cache(), work.tmp(), work.path("lockstep.lock")];
    work.command("grep").args(["-r", "Sesame"]).args(places).run().exits(1);
    work.lockstep("install --sandbox").run().succeeds().stderr_has("There is no key for values.yaml");
}

#[test]
fn what_cannot_be_decrypted_or_read_is_named_with_its_cure_and_never_installed() {
    let work = Workspace::new();
    let refused = |words: &str, cause: &str| {
        drop(with_key(work.lockstep(words)).run().exits(2).stderr_has(cause).never_says("Sesame"))
    };
    encrypt(&work, "whole.yaml", secret("a", "Sesame"), "");
    refused("check -f whole.yaml", "encrypted_regex: ^(data|stringData)$");
    let sound = encrypt(&work, "a.yaml", secret("a", "Sesame"), ONLY_DATA);
    work.write("windows.yaml", format!("\u{feff}{}", sound.replace('\n', "\r\n")));
    with_key(work.lockstep("render -f windows.yaml")).run().succeeds().stdout_has("Sesame");
    work.write("edited.yaml", sound.replace("name: a", "name: b"));
    refused("render -f edited.yaml", "edited.yaml has been changed since sops encrypted it");
    work.write("mixed.yaml", format!("{}---\n{sound}", secret("open", "a")));
    refused("render -f mixed.yaml", "were not encrypted together");
    work.write("cut.yaml", sound.split_once("sops:").unwrap().0);
    refused("check -f cut.yaml", "the value at /stringData/password was encrypted by SOPS");

    work.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    work.write("chart/templates/a.yaml", &sound);
    refused("render -f chart", "comes out of the renderer still encrypted");
    encrypt(&work, "chart/key.pem", "Sesame", "");
    work.write(
        "chart/templates/a.yaml",
        secret("a", "{{ .Files.Get \"key.pem\" | b64enc }}").replace("stringData", "data"),
    );
    run(&work, "check -f chart").exits(3).stderr_has("[ciphertext]");
    encrypt(&work, "chart/values.yaml", "password: Sesame", "");
    refused("render -f chart", "name it under `valuesFiles`");
    encrypt(&work, "site/key.pem", "Sesame", "");
    work.write("site/kustomization.yaml", "configMapGenerator: [{name: a, files: [key.pem]}]");
    refused("render -f site", "would stand in a ConfigMap");
}

#[test]
fn a_variable_sets_an_item_of_a_list_as_helm_does() {
    let work = Workspace::new();
    work.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    work.write("chart/templates/a.yaml", secret("a", "{{ toJson .Values | quote }}"));
    let (values, path) = (json!({"receivers": [{"name": "ops"}, {"name": "dev"}]}), r"receivers[1].a\.b[1]");
    stack(
        &work,
        json!([{"name": "app", "helm": {"chart": "chart", "values": values, "valuesFromEnv": {path: "HOOK"}}}]),
    );
    run(&work, "lock").succeeds();
    let ours = work.lockstep("render -o json").env("HOOK", "token").run().succeeds().json();
    work.write("values.json", values.to_string());
    let helm = work.command(programs::path("helm")).args(["template", "chart", "-f", "values.json", "--set"]);
    let helms = serde_yaml::from_str::<Value>(&helm.arg(format!("{path}=token")).run().succeeds().stdout).unwrap();
    assert_eq!(ours["objects"][0]["stringData"], helms["stringData"]);
}

#[test]
fn the_lock_sees_each_switch_and_holds_no_placeholder_to_the_charts_schema() {
    let work = Workspace::new();
    work.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let pod = super::running("app", "example.com/app:{{ .Values.external }}-{{ .Values.metrics }}");
    work.write("chart/templates/a.yaml", pod.to_string());
    let rules = json!({"password": {"minLength": 32}, "token": {"pattern": "^x"}, "port": {"minimum": 1024}, "size": {"type": "number"}});
    work.write("chart/values.schema.json", json!({"properties": rules}).to_string());
    let lock = |port: u16, size: Value| {
        encrypt(
            &work,
            "secrets.yaml",
            json!({"external": false, "metrics": true, "password": "a".repeat(32), "port": port}).to_string(),
            "",
        );
        let helm = json!({"chart": "chart", "valuesFiles": ["secrets.yaml"], "values": {"size": size}, "valuesFromEnv": {"token": "TOKEN"}});
        stack(&work, json!([{"name": "app", "helm": helm}]));
        run(&work, "lock --skip-images")
    };
    let render = || with_key(work.lockstep("render")).env("TOKEN", "x1").run();
    lock(5432, json!("large")).exits(2).stderr_has("size");
    lock(5432, json!(1)).succeeds().stdout_has("false-true");
    render().succeeds();
    lock(80, json!(1)).succeeds();
    render().exits(2).stderr_has("values.schema.json");
    work.write(
        "prod.yaml",
        "{extends: lockstep.yaml, bundles: [{name: app, helm: {valuesFromEnv: {token: null}, values: {port: 8080}}}]}",
    );
    run(&work, "lock --stack prod.yaml --skip-images").succeeds();
    with_key(work.lockstep("render --stack prod.yaml")).run().succeeds();
}
