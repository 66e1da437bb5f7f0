//! Closed networks: images at their mirrors, sources in a folder, and a source that moves.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{colours, empty_the_cache, note, pin, publish_chart, run, running, stack, stack_with, upstream};
use crate::install::Scene;
use crate::support::git::Repository;
use crate::support::registry::Registry;
use crate::support::web::{Message, Web};
use crate::support::{Running, Workspace, eventually, objects, programs};

fn crane(work: &Workspace, words: &str) -> String {
    work.command(programs::path("crane")).args(words.split(' ')).run().succeeds().stdout.trim().into()
}

fn mirrored(work: &Workspace, from: &str, to: &str, images: &[String]) {
    let pods = images.iter().enumerate().map(|(number, image)| running(&format!("app-{number}"), image));
    work.write("app.yaml", objects::stream(&Vec::from_iter(pods)));
    stack_with(
        work,
        json!({"mirrors": {from: format!("{to}/copy")}}),
        json!([{"name": "app", "manifests": "app.yaml"}]),
    );
}

#[test]
fn a_copy_logs_in_to_write_goes_on_where_it_stopped_and_moves_no_tag() {
    let work = Workspace::new();
    let (source, mirror, uploads) = (Registry::new(&work), Registry::new(&work), Arc::new(AtomicUsize::new(0)));
    let (behind, counted) = (mirror.host.clone(), uploads.clone());
    let front = Web::answering(move |request| {
        let (target, writes) = (request.target(), request.start.starts_with('P'));
        let realm = format!("Bearer realm=\"http://{}/token\"", request.header("host"));
        Some(match request.header("authorization") {
            _ if target.starts_with("/token") => {
                Message::response(200, json!({"token": target.contains("push").to_string()}).to_string())
            }
            "Bearer false" if writes => Message::response(403, ""),
            "" => Message::response(401, "").with("www-authenticate", &realm),
            _ if target.contains("digest=") && counted.fetch_add(1, Ordering::Relaxed) == 3 => {
                Message::response(400, json!({"errors": [{"message": "over quota"}]}).to_string())
            }
            _ => request.send(&behind),
        })
    });
    let first = source.push_attested("team/app:1.0", Value::Null, Some(json!({})));
    mirrored(&work, &source.host, &front.address, &[format!("{}/team/app:1.0", source.host)]);
    run(&work, "lock --skip-images").succeeds();
    run(&work, "images --copy").exits(3).stderr_has("has no digest");
    run(&work, "lock").succeeds();
    run(&work, "images --copy").exits(2).stderr_has("over quota");
    run(&work, "images --check").exits(4);
    run(&work, "images --copy").succeeds().stdout_has("1 of them new");
    run(&work, "images --check").succeeds().never_says("warning");
    // Three configurations and an attestation, of which one was refused once.
    assert!((5..8).contains(&uploads.load(Ordering::Relaxed)));

    let second = source.push("team/app:1.0", Value::Null);
    run(&work, "lock update").succeeds();
    let spare = run(&work, "images --copy -o json").succeeds().json()["images"][0]["tag"].take();
    let digest = |tag: &str| crane(&work, &format!("digest {}/copy/team/app:{tag}", mirror.host));
    assert_eq!([digest("1.0"), digest(spare.as_str().unwrap())], [&*first, &*second]);

    drop(source);
    run(&work, "images --copy").succeeds().stdout_has("0 of them new");
    fs::remove_file(work.path("lockstep.lock")).unwrap();
    run(&work, "lock --use-mirrors").succeeds();
    assert_eq!(pin(&work, "app")["images"][0]["digest"], first);
}

/// The registry of the distribution project, which checks all that it is sent. It wants the login `me:hunter2`.
fn distribution(work: &Workspace, name: &str) -> (String, Running) {
    let logins = work.write(&format!("../home/{name}.logins"), format!("me:{}\n", bcrypt::hash("hunter2", 4).unwrap()));
    let settings = json!({
        "version": "0.1", "http": {"addr": "127.0.0.1:0"}, "storage": {"filesystem": {"rootdirectory": work.home().join(name)}},
        "auth": {"htpasswd": {"realm": name, "path": logins}},
    });
    let server = work
        .command("docker-registry")
        .arg("serve")
        .arg(work.write(&format!("../home/{name}.yml"), settings.to_string()))
        .spawn();
    let address = || Some(server.stderr().split_once("listening on ")?.1.split_once('"')?.0.to_owned());
    eventually("the registry serves", || address().is_some());
    (address().unwrap(), server)
}

#[test]
#[ignore = "needs Debian's docker-registry on PATH; .ci/run gets it"]
fn distribution_takes_each_image_whole_and_the_stack_installs_with_its_sources_gone() {
    let scene = Scene::new();
    let work = &scene.work;
    let ((source, server), (mirror, _running), built) =
        (distribution(work, "source"), distribution(work, "mirror"), Registry::new(work));
    let login = json!({"auth": BASE64_STANDARD.encode("me:hunter2")});
    work.write("../home/.docker/config.json", json!({"auths": {&source: login, &mirror: login}}).to_string());
    work.write(
        "layer/large",
        Vec::from_iter((0..400_000_u32).flat_map(|number| {
            ring::digest::digest(&ring::digest::SHA256, &number.to_be_bytes()).as_ref()[..8].to_vec()
        })),
    );
    work.command("tar").args(["cf", "layer.tar", "layer"]).run().succeeds();
    for name in ["one", "two"] {
        crane(work, &format!("append -f layer.tar -t {source}/{name}:1.0"));
    }
    built.push_attested("index:1.0", Value::Null, Some(json!({})));
    crane(work, &format!("copy {}/index:1.0 {source}/index:1.0", built.host));
    let names = ["index", "one", "two"];
    let digests = names.map(|name| crane(work, &format!("digest {source}/{name}:1.0")));
    let workloads = names.map(|name| {
        objects::with(running(name, &format!("{source}/{name}:1.0")), json!({"metadata": {"namespace": scene.name}}))
    });
    let repository = Repository::new(work, "app");
    repository.write("all.yaml", objects::stream(&workloads)).release("v1.0.0");
    let keys = json!({"name": scene.name, "mirrors": {&source: format!("{mirror}/copy")}});
    stack_with(work, keys, json!([{"name": "app", "git": repository.url(), "manifests": "all.yaml"}]));
    for words in ["lock", "images --copy", "vendor sources"] {
        run(work, words).succeeds().never_says("hunter2");
    }
    drop(server);
    fs::remove_dir_all(&repository.path).unwrap();
    empty_the_cache(work);
    scene.run("install --offline --vendor sources").succeeds();
    for (name, digest) in names.iter().zip(digests) {
        let image = format!("{mirror}/copy/{name}:1.0@{digest}");
        assert_eq!(
            scene.get(&format!("deployment {name}"))["spec"]["template"]["spec"]["containers"][0]["image"],
            image
        );
        assert_eq!(crane(work, &format!("digest {mirror}/copy/{name}:1.0")), digest);
        // It fetches every platform with every layer, and checks their digests.
        crane(work, &format!("pull --format=oci {image} pulled-{name}"));
    }
}

#[test]
fn a_vendor_folder_has_every_kind_of_source_and_is_checked_against_the_lock() {
    let (work, web) = (Workspace::new(), Web::new());
    let (base, module, app) =
        (Repository::new(&work, "base"), upstream(&work, "module", &["1.0.0"]), Repository::new(&work, "app"));
    base.write("kustomization.yaml", "resources: [a.yaml]").write("a.yaml", note("base", "remote")).release("v1.0.0");
    work.write("../home/.gitconfig", "[protocol \"file\"]\nallow = always\n");
    app.git(&format!("submodule add {} module", module.url()));
    web.put("/base.yaml", note("named", "by a kustomization"));
    app.write("site/kustomization.yaml", format!("resources: [{}]", web.url("/base.yaml"))).release("v1.0.0");
    work.write("site/kustomization.yaml", format!("resources: ['{}?ref=v1.0.0']", base.url()));
    publish_chart(&work, &web, "web", "1.0.0", "chart");
    let bundles = json!([
        {"name": "app", "git": app.url(), "manifests": "module/all.yaml"},
        {"name": "built", "git": app.url(), "kustomize": "site"},
        {"name": "site", "kustomize": "site"},
        {"name": "web", "helm": {"repo": web.url("/charts"), "chart": "web"}},
        {"name": "file", "manifests": web.put("/file.yaml", note("file", "at a URL"))},
    ]);
    stack(&work, bundles);
    run(&work, "lock").succeeds();
    let expected = colours(&work, "");
    let sources = run(&work, "vendor sources -o json").succeeds().json()["sources"].take();
    assert_eq!(sources.as_array().unwrap().len(), 6);
    run(&work, "vendor sources").succeeds().stdout_has("0 of them new");

    for folder in ["files", "git"] {
        let all =
            Vec::from_iter(fs::read_dir(work.path("sources").join(folder)).unwrap().map(|entry| entry.unwrap().path()));
        fs::copy(&all[0], &all[1]).unwrap();
        empty_the_cache(&work);
        run(&work, "check --offline --vendor sources").exits(3).stderr_has("is not what was locked [source-changed]");
        run(&work, "vendor sources").succeeds().stdout_has("1 of them new");
    }
    fs::remove_dir_all(work.home().join("upstream")).unwrap();
    empty_the_cache(&work);
    run(&work, "check --offline").exits(2).stderr_has("--vendor");
    assert_eq!(colours(&work, "--offline --vendor sources"), expected);
}

#[test]
fn a_source_that_moves_to_a_mirror_keeps_its_version() {
    let (work, web, mirror) = (Workspace::new(), Web::new(), Web::new());
    let repository = upstream(&work, "app", &["1.0.0"]);
    let sources = |git: String, web: &Web| {
        let chart = json!({"name": "web", "helm": {"repo": web.url("/charts"), "chart": "web"}});
        stack(&work, json!([{"name": "app", "git": git, "manifests": "all.yaml"}, chart]));
    };
    let archive = publish_chart(&work, &web, "web", "1.0.0", "");
    sources(repository.url(), &web);
    run(&work, "lock").succeeds();
    upstream(&work, "app", &["1.1.0"]).git("clone --mirror . ../copy");
    mirror.put("/charts/web-1.0.0.tgz", fs::read(archive).unwrap());
    publish_chart(&work, &mirror, "web", "1.1.0", "");
    sources(repository.url().replace("/app", "/copy"), &mirror);
    run(&work, "lock").succeeds().stdout_has("now from file://").never_says("warning");
    assert_eq!(colours(&work, ""), json!({"app": "1.0.0", "web": "1.0.0"}));

    sources(upstream(&work, "fork", &["1.0.0", "1.1.0"]).url(), &mirror);
    run(&work, "lock").succeeds().stderr_has("has other content for app 1.0.0");
    assert_eq!(pin(&work, "app")["version"], "1.0.0");
    sources(upstream(&work, "late", &["2.0.0"]).url(), &mirror);
    run(&work, "lock").succeeds().stderr_has("lacks app 1.0.0");
}
