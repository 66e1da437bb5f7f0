//! Finding images, resolving them in registries, and writing their pins in.

use serde_json::{Value, json};

use super::{pin, rendered, run, running, stack, stack_with};
use crate::support::registry::Registry;
use crate::support::web::{Message, Web};
use crate::support::{Workspace, objects};

fn site(work: &Workspace, image: &str) {
    work.write("site.yaml", objects::stream(&[running("web", image)]));
    stack(work, json!([{"name": "site", "manifests": "site.yaml"}]));
}

#[test]
fn images_outside_image_fields_are_pinned_if_listed_and_reported_if_no_registry_has_them() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let [main, init, solver, agent] = ["main", "init", "solver", "agent"].map(|name| {
        let tagged = format!("{}/{name}:v1", registry.host);
        (format!("{tagged}@{}", registry.push(&format!("{name}:v1"), json!({}))), tagged)
    });
    let stray = format!("{}/stray:v2", registry.host);
    let container = json!({
        "name": "main", "image": main.1, "args": [format!("--solver={}", solver.1), "--cache=redis:6379"],
        "env": [{"name": "SOLVER", "value": solver.1}, {"name": "OTHER", "value": stray}],
    });
    let pod = json!({"containers": [container], "initContainers": [{"name": "init", "image": init.1}]});
    work.write(
        "site.yaml",
        objects::stream(&[
            objects::with(objects::pod("default", "web"), json!({"spec": pod})),
            objects::with(
                objects::config_map("default", "web"),
                json!({"data": {"file": format!("a: \"{0}\"\nb: {0}\n", solver.1)}}),
            ),
            objects::with(
                objects::object("example.com/v1", "Widget", "default", "web"),
                json!({"spec": {"image": agent.1, "diskImage": "ubuntu"}}),
            ),
        ]),
    );
    stack(
        &work,
        json!([{"name": "site", "manifests": "site.yaml", "images": [{"name": format!("{}/solver", registry.host)}]}]),
    );
    run(&work, "lock").succeeds().stderr_has("[image-in-text]").stderr_has(&stray).never_says("redis");

    let pod = rendered(&work, "Pod", "web")["spec"].clone();
    assert_eq!([&pod["containers"][0]["image"], &pod["initContainers"][0]["image"]], [&main.0, &init.0]);
    assert_eq!(pod["containers"][0]["args"], json!([format!("--solver={}", solver.0), "--cache=redis:6379"]));
    assert_eq!(pod["containers"][0]["env"][0]["value"], solver.0);
    assert_eq!(rendered(&work, "ConfigMap", "web")["data"]["file"], format!("a: \"{0}\"\nb: {0}\n", solver.0));
    assert_eq!(rendered(&work, "Widget", "web")["spec"], json!({"image": agent.0, "diskImage": "ubuntu"}));
    assert_eq!(run(&work, "images").succeeds().stdout, [agent.0, init.0, main.0, solver.0, stray].join("\n") + "\n");
}

#[test]
fn an_image_in_a_variable_is_pinned_and_mirrored_unless_the_lock_is_from_before() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let [(web, web_digest), (agent, agent_digest)] =
        ["web:v1", "agent:v1"].map(|name| (format!("{}/{name}", registry.host), registry.push(name, json!({}))));
    let write = |variables: Value| {
        let pod = json!({"spec": {"containers": [{"name": "web", "image": web, "env": variables}]}});
        work.write("site.yaml", objects::stream(&[objects::with(objects::pod("default", "web"), pod)]));
    };
    let variables = || rendered(&work, "Pod", "web")["spec"]["containers"][0]["env"].clone();
    stack_with(
        &work,
        json!({"mirrors": {&registry.host: "m.example"}}),
        json!([{"name": "site", "manifests": "site.yaml"}]),
    );
    write(json!([]));
    run(&work, "lock").succeeds();
    assert!(work.read("lockstep.lock").contains("format: 1"));

    let written = json!([{"name": "SELF", "value": web}, {"name": "AGENT", "value": agent}]);
    write(written.clone());
    run(&work, "lock --check").succeeds();
    run(&work, "lock").succeeds().stdout_has("unchanged").stderr_has("lockstep lock update site");
    assert_eq!(variables(), written);

    run(&work, "lock update site").succeeds().never_says("image-in-text");
    let (web, agent) = (format!("m.example/web:v1@{web_digest}"), format!("m.example/agent:v1@{agent_digest}"));
    assert_eq!(variables(), json!([{"name": "SELF", "value": web}, {"name": "AGENT", "value": agent}]));
    assert_eq!(run(&work, "images").succeeds().stdout, format!("{agent}\n{web}\n"));
    run(&work, "lock --offline").succeeds().stdout_has("unchanged");
}

#[test]
fn one_word_with_no_digest_stays_as_written_unless_an_older_lock_gave_it_a_tag() {
    let work = Workspace::new();
    work.write("site.yaml", objects::stream(&[running("gateway", "auto")]));
    stack_with(
        &work,
        json!({"mirrors": {"docker.io": "m.example"}}),
        json!([{"name": "site", "manifests": "site.yaml"}]),
    );
    run(&work, "lock --offline").succeeds();
    run(&work, "render").succeeds().stdout_has("image: auto\n");
    run(&work, "check").succeeds().never_says("unpinned-image");

    site(&work, "injected");
    run(&work, "lock --skip-images").succeeds();
    run(&work, "render").succeeds().stdout_has("image: injected\n");
    let images = ["auto", "injected"]
        .map(|name| json!({"name": format!("docker.io/library/{name}"), "tag": "latest", "unpinned": true}));
    work.write("lockstep.lock", json!({"format": 1, "bundles": {"site": {"images": images}}}).to_string());
    run(&work, "render").succeeds().stdout_has("injected:latest");
    run(&work, "lock --skip-images").succeeds();
    run(&work, "render").succeeds().stdout_has("injected:latest");
}

#[test]
fn a_moved_tag_is_flagged_and_a_lost_image_is_found() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let first = registry.push("web:v1", json!({}));
    site(&work, &format!("{}/web:v1", registry.host));
    run(&work, "lock").succeeds();
    run(&work, "images --check").succeeds().never_says("moved-tag");

    let second = registry.push("web:v1", json!({}));
    run(&work, "lock").succeeds();
    run(&work, "images --check").succeeds().stdout_has(&first).stderr_has("[moved-tag]");
    run(&work, "lock update").succeeds().stderr_has("[moved-tag]");
    assert_eq!(pin(&work, "site")["images"][0]["digest"], second);

    registry.delete("web", "v1");
    run(&work, "images --check").succeeds().stderr_has("is gone");
    registry.delete("web", &second);
    run(&work, "images --check").exits(4).stderr_has("[image-missing]").stderr_has(&second);
}

#[test]
fn mirrors_rewrite_names_and_leave_the_lock_valid() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let digest = registry.push("team/web:v1", json!({}));
    site(&work, &format!("{}/team/web:v1", registry.host));
    run(&work, "lock").succeeds();
    stack_with(
        &work,
        json!({"mirrors": {&registry.host: "mirror.example/copy"}}),
        json!([{"name": "site", "manifests": "site.yaml"}]),
    );
    run(&work, "lock --check").succeeds();
    run(&work, "render")
        .succeeds()
        .stdout_has(&format!("mirror.example/copy/team/web:v1@{digest}"))
        .never_says(&registry.host);
    assert_eq!(
        run(&work, "images -o json").json()["images"][0]["source"],
        format!("{}/team/web:v1@{digest}", registry.host)
    );
}

#[test]
fn skip_images_invents_no_digest_and_a_later_lock_adds_them() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let name = format!("{}/web", registry.host);
    site(&work, &name);
    run(&work, "lock").exits(3).stderr_has(&format!("has no image {name}:latest"));
    run(&work, "lock --skip-images").succeeds().stdout_has("no digest for 1 image");
    assert_eq!(pin(&work, "site"), json!({"images": [{"name": name, "tag": "latest", "unpinned": true}]}));
    run(&work, "check").succeeds().stderr_has("[unpinned-image]");

    let digest = registry.push("web:latest", json!({}));
    run(&work, "lock").succeeds();
    run(&work, "lock update --skip-images").succeeds();
    assert_eq!(pin(&work, "site")["images"][0]["digest"], digest);
    run(&work, "images --only nothing").exits(2).stderr_has("the bundles are: site");
    site(&work, &format!("{name}:v2"));
    run(&work, "check").exits(3).stderr_has(&format!("it lacks {name}:v2"));
}

#[test]
fn a_placeholder_is_replaced_or_left_alone() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (name, digest) = (format!("{}/web", registry.host), registry.push("web:v1", json!({})));
    work.write("site.yaml", objects::stream(&[running("web", "controller:latest"), running("gateway", "auto")]));
    let images = json!([{"name": name, "tag": "v1", "replaces": "controller"}, {"name": "auto", "pin": false}]);
    stack(&work, json!([{"name": "site", "manifests": "site.yaml", "images": images}]));
    run(&work, "lock --skip-images").succeeds();
    assert_eq!(pin(&work, "site")["images"].as_array().unwrap().len(), 1);
    run(&work, "lock").succeeds();
    run(&work, "render").succeeds().stdout_has(&format!("{name}:v1@{digest}")).stdout_has("image: auto\n");
}

#[test]
fn a_private_registry_takes_dockers_config_or_its_helper_and_no_password_is_shown() {
    let work = Workspace::new();
    let registry = Registry::new(&work);
    let (digest, behind) = (registry.push("web:v1", json!({})), registry.host.clone());
    let front = Web::answering(move |request| {
        let challenge = format!("Bearer realm=\"http://{}/token\",service=\"front\"", request.header("host"));
        Some(match (request.target(), request.header("authorization")) {
            ("/token?service=front&scope=repository%3Aweb%3Apull", "Basic bWU6aHVudGVyMg==") => {
                Message::response(200, r#"{"token": "pass"}"#)
            }
            (_, "Bearer pass") => request.send(&behind),
            _ => Message::response(401, "").with("www-authenticate", &challenge),
        })
    });
    site(&work, &format!("{}/web:v1", front.address));
    let lock = |config: Value, helper: &str| {
        work.write("docker/config.json", config.to_string());
        work.write("bin/helper", format!("#!/bin/sh\ncat >/dev/null\n{helper}\n"));
        work.command("install").args(["bin/helper", "bin/docker-credential-test"]).run().succeeds();
        let path = format!("{}:/usr/bin:/bin", work.path("bin").display());
        work.lockstep("lock update")
            .env("DOCKER_CONFIG", work.path("docker"))
            .env("PATH", path)
            .run()
            .never_says("hunter2")
    };
    lock(json!({}), "").exits(2).stderr_has(&format!("docker login {}", front.address)).stderr_has("--skip-images");
    lock(json!({"credsStore": "test"}), "echo hunter2; exit 1").exits(2).stderr_has("gave no credentials");
    lock(json!({"credsStore": "test"}), r#"echo '{"Username": "me", "Secret": "hunter2"}'"#).succeeds();
    lock(json!({"auths": {&front.address: {"auth": "bWU6aHVudGVyMg=="}}}), "").succeeds();
    assert_eq!(pin(&work, "site")["images"][0]["digest"], digest);
}
