//! Logins as other programs store them, with crane as the control, and registries that limit requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{pin, run, running, stack, wrapped};
use crate::support::registry::digest;
use crate::support::web::{Message, Web};
use crate::support::{Workspace, objects, programs};

/// me:hunter2
const LOGIN: &str = "bWU6aHVudGVyMg==";

fn manifest() -> Message {
    let found = Message::response(200, "{}").with("content-type", "application/vnd.oci.image.manifest.v1+json");
    found.with("docker-content-digest", &digest(b"{}"))
}

fn use_images(work: &Workspace, registry: &Web, repositories: &[&str]) {
    let running =
        |(number, name): (usize, &&str)| running(&format!("a{number}"), &format!("{}/{name}:v1", registry.address));
    work.write("site.yaml", objects::stream(&Vec::from_iter(repositories.iter().enumerate().map(running))));
    stack(work, json!([{"name": "site", "manifests": "site.yaml"}]));
}

#[test]
fn a_login_that_crane_finds_is_found() {
    let registry = Web::answering(|request| {
        let (target, given) = (request.target(), request.header("authorization"));
        let challenge = format!("Bearer realm=\"http://{}/token\",service=\"test\"", request.header("host"));
        Some(match (target.starts_with("/token"), given) {
            (true, "") => Message::response(200, r#"{"token": "guest"}"#),
            (true, _) if given == format!("Basic {LOGIN}") => Message::response(200, r#"{"token": "member"}"#),
            (false, "Bearer member") => manifest(),
            (false, "Bearer guest") if target.contains("/public/") => manifest(),
            _ => Message::response(401, "").with("www-authenticate", &challenge),
        })
    });
    let login = |key: &str| json!({"auths": {format!("{}{key}", registry.address): {"auth": LOGIN}}});
    for (repository, file, content) in [
        ("public/web", ".docker/config.json", json!({"credsStore": "empty"})),
        ("team/web", ".docker/config.json", objects::with(login(""), json!({"credsStore": ""}))),
        ("team/web", ".config/containers/auth.json", login("")),
        ("team/web", "run/containers/auth.json", login("/team/web")),
    ] {
        let work = Workspace::new();
        work.write(&format!("../home/{file}"), content.to_string());
        let path = wrapped(&work, "cat", r#""$REAL" >/dev/null; echo '{"Username": "", "Secret": ""}'"#);
        std::fs::rename(work.path("wrappers/cat"), work.path("wrappers/docker-credential-empty")).unwrap();
        use_images(&work, &registry, &[repository]);
        let [crane, lock] = [work.command(programs::path("crane")), work.lockstep("lock")]
            .map(|command| command.env("PATH", &path).env("XDG_RUNTIME_DIR", work.home().join("run")));
        // This crane does not yet look where Podman keeps a login for good.
        let crane = crane.env("REGISTRY_AUTH_FILE", work.home().join(".config/containers/auth.json"));
        let control = crane.args(["digest", &format!("{}/{repository}:v1", registry.address)]).run().succeeds();
        lock.run().succeeds();
        assert_eq!(pin(&work, "site")["images"][0]["digest"], control.stdout.trim(), "{file}");
    }
}

#[test]
fn a_host_that_answers_429_is_asked_until_it_answers() {
    let (work, calls) = (Workspace::new(), AtomicUsize::new(0));
    let registry = Web::answering(move |_| {
        let is_refused = matches!(calls.fetch_add(1, Ordering::SeqCst), 0..=3 | 5);
        Some(if is_refused { Message::response(429, "").with("retry-after", "0") } else { manifest() })
    });
    use_images(&work, &registry, &["a", "b", "c", "d"]);
    run(&work, "lock").succeeds().stderr_has("one at a time");
    assert_eq!(registry.requests().len(), 9);
}

#[test]
fn a_long_wait_ends_the_run_and_the_next_asks_only_for_the_rest() {
    let (work, allowance) = (Workspace::new(), Arc::new(AtomicUsize::new(2)));
    let left = allowance.clone();
    let registry = Web::answering(move |_| {
        let is_allowed = left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok();
        Some(if is_allowed { manifest() } else { Message::response(429, "").with("retry-after", "7200") })
    });
    use_images(&work, &registry, &["a", "b", "c"]);
    run(&work, "lock").exits(2).stderr_has("429").stderr_has("for another 2h").stderr_has("docker login");
    allowance.store(1, Ordering::SeqCst);
    run(&work, "lock").succeeds().stderr_has("2 digests");
    assert_eq!(registry.requests().len(), 4);

    allowance.store(3, Ordering::SeqCst);
    run(&work, "lock update site").succeeds();
    assert_eq!(registry.requests().len(), 7);
}
