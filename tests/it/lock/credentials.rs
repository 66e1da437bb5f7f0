//! Where passwords may go: to their own host, and never to the disk.

use serde_json::json;

use super::{pin, run, running, stack, wrapped};
use crate::support::git::Repository;
use crate::support::registry::digest;
use crate::support::web::{Message, Web};
use crate::support::{Workspace, objects};

/// me:hunter2
const LOGIN: &str = "bWU6aHVudGVyMg==";

fn redirect(to: &str) -> Message {
    Message::response(307, "").with("location", to)
}

fn challenge(request: &Message, scope: &str) -> Message {
    let realm = format!("http://{}/token", request.header("host"));
    Message::response(401, "").with("www-authenticate", &format!("Bearer realm=\"{realm}\",scope=\"{scope}\""))
}

/// A stack with one image of this registry, and what `docker login` stored for it.
fn use_registry(work: &Workspace, registry: &Web, login: serde_json::Value) {
    work.write("../home/.docker/config.json", json!({"auths": {&registry.address: login}}).to_string());
    work.write("site.yaml", objects::stream(&[running("web", &format!("{}/web:v1", registry.address))]));
    stack(work, json!([{"name": "site", "manifests": "site.yaml"}]));
}

#[track_caller]
fn assert_got_no_password(host: &Web) {
    for request in host.requests() {
        let all = format!("{} {:?} {}", request.start, request.headers, String::from_utf8_lossy(&request.body));
        assert!(!all.contains(LOGIN) && !all.contains("hunter2"), "{all}");
    }
}

#[test]
fn a_registry_behind_a_redirect_is_logged_in_to_anonymously() {
    let work = Workspace::new();
    let real = Web::answering(|request| {
        Some(match (request.target(), request.header("authorization")) {
            ("/token?scope=repository%3Ateam%2Fweb%3Apull", _) => Message::response(200, r#"{"token": "guest"}"#),
            (_, "Bearer guest") => Message::response(200, "").with("docker-content-digest", &digest(b"web")),
            _ => challenge(request, "repository:team/web:pull"),
        })
    });
    let target = real.url("/v2/team/web/manifests/v1");
    let gateway = Web::answering(move |_| Some(redirect(&target)));
    use_registry(&work, &gateway, json!({"auth": LOGIN}));
    let locked = run(&work, "lock");
    assert_got_no_password(&real);
    locked.succeeds();
    assert_eq!(pin(&work, "site")["images"][0]["digest"], digest(b"web"));
}

#[test]
fn a_refresh_token_does_not_follow_a_redirect_to_another_host() {
    let (work, other) = (Workspace::new(), Web::new());
    let target = other.url("/token");
    let registry = Web::answering(move |request| {
        Some(if request.target() == "/token" { redirect(&target) } else { challenge(request, "repository:web:pull") })
    });
    use_registry(&work, &registry, json!({"identitytoken": "hunter2"}));
    run(&work, "lock").exits(2);
    assert!(registry.requests().iter().any(|request| request.body.ends_with(b"refresh_token=hunter2")));
    assert_got_no_password(&other);
}

#[test]
fn a_password_in_a_url_reaches_no_other_host_however_often_it_redirects() {
    let work = Workspace::new();
    let other = Web::answering(|request| (request.target() == "/first").then(|| redirect("/second")));
    other.put("/second", objects::stream(&[objects::config_map("default", "web")]));
    let target = other.url("/first");
    let own = Web::answering(move |request| match (request.target(), request.header("authorization")) {
        (_, "") => Some(Message::response(401, "")),
        ("/moved", _) => Some(redirect(&target)),
        _ => Some(redirect("/moved")),
    });
    run(&work, &format!("check -f http://me:hunter2@{}/all.yaml?token=hunter2", own.address)).succeeds();
    assert_got_no_password(&other);
}

#[test]
fn a_rendering_is_cached_without_the_passwords_of_its_values() {
    let work = Workspace::new();
    let template = "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {a: {{ b64enc .Values.file }} }}\n\
        ---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {a: {{ .Values.file }}, b: {{ .Values.inline }} }}\n";
    let repository = Repository::new(&work, "db");
    repository.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    repository.write("chart/templates/all.yaml", template).release("v1.0.0");
    work.write("values.yaml", "file: me:hunter2");
    let helm = json!({"chart": "chart", "valuesFiles": ["values.yaml"], "values": {"inline": "hunter2"}});
    stack(&work, json!([{"name": "db", "git": repository.url(), "helm": helm}]));
    let path =
        wrapped(&work, "helm", &format!("echo \"$1\" >> '{}'; exec \"$REAL\" \"$@\"", work.path("calls").display()));
    work.lockstep("lock").env("PATH", &path).run().succeeds();

    work.write("calls", "");
    work.write("../cache/sources/rendered/of-another-version", "hunter2");
    assert!(work.lockstep("render").env("PATH", &path).run().succeeds().stdout.contains(LOGIN));
    assert_eq!(work.read("calls"), "");
    work.command("grep").args(["-r", "-e", "hunter2", "-e", LOGIN]).arg(work.cache()).run().exits(1);
}

#[test]
fn git_logs_in_with_the_credentials_of_a_url_and_has_none_in_its_arguments() {
    // The last has only a name, by which the user's own helper finds the password.
    for (login, sent) in [("me:hunter%32", LOGIN), ("hunter2", "aHVudGVyMjo="), ("me", LOGIN)] {
        let work = Workspace::new();
        let host = Web::answering(move |request| {
            let is_known = request.header("authorization") == format!("Basic {sent}");
            Some(
                Message::response(if is_known { 404 } else { 401 }, "").with("www-authenticate", "Basic realm=\"git\""),
            )
        });
        work.write("../home/.gitconfig", "[credential]\nhelper = store --file ~/logins\n");
        work.write(
            "../home/logins",
            if login == "me" { host.url("\n").replace("//", "//me:hunter2@") } else { "".into() },
        );
        stack(&work, json!([{"name": "a", "git": format!("http://{login}@{}/a.git", host.address), "manifests": "a"}]));
        let script = format!("echo \"$@\" >> '{}'; exec \"$REAL\" \"$@\"", work.path("calls").display());
        work.lockstep("lock").env("PATH", wrapped(&work, "git", &script)).run().exits(2).stderr_has("not found");
        assert!(!work.read("calls").contains("hunter"), "{}", work.read("calls"));
    }
}
