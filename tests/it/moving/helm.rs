//! From Helm and helmfile, and back.

use serde_json::json;

use super::{helm, state, write_chart};
use crate::install::Scene;
use crate::support::programs;
use crate::support::registry::Registry;
use crate::support::web::Web;

#[test]
fn a_release_moves_in_with_no_restart_is_pinned_at_its_next_change_and_can_be_left_running() {
    let scene = Scene::new();
    let registry = Registry::new(&scene.work);
    let (image, digest) = (format!("{}/db:1", registry.host), registry.push("db:1", json!({})));
    write_chart(&scene.work, "shop", &image);
    helm(&scene, "install blue ./shop --set size=3,limit=2000000 --wait").succeeds();
    let status =
        json!([{"op": "replace", "path": "/status/containerStatuses/0/imageID", "value": format!("db@{digest}")}]);
    let patch = scene.cluster.kubectl_command(&scene.at("patch pod blue-0 --subresource=status --type=json"));
    patch.arg("-p").arg(status.to_string()).run().succeeds();
    let before = state(&scene);

    scene.run(&format!("init --name {}", scene.name)).succeeds();
    let import = scene.at("import helm blue");
    scene.run(&import).exits(2).stderr_has("none of your Helm repositories has its chart, shop 1.2.3");
    assert_eq!(scene.writes_of(|| drop(scene.run(&format!("{import} --chart shop")).succeeds())), []);
    assert!(scene.work.read("lockstep.yaml").contains("# In any order."));
    scene.run(&format!("{import} --chart shop")).succeeds().stdout_has("Already in");
    scene.run("lock").succeeds();
    scene.run("plan --adopt").succeeds().stdout_has("No workload restarts.");
    scene.run("install --adopt").succeeds().stderr_has("No workload restarts.");
    scene.run("plan --check").succeeds();
    // Drift is repaired without the pin too.
    scene.cluster.kubectl(&scene.at("label statefulset blue applyset.kubernetes.io/part-of-")).succeeds();
    scene.run("install").succeeds();
    assert_eq!(state(&scene), before);

    scene.run("uninstall --orphan").exits(3).stderr_has("would forget 2 objects");
    scene.run("uninstall --orphan --yes").succeeds().stdout_has("2 orphaned");
    scene.run("status").exits(4);
    assert_eq!(state(&scene), before);
    scene
        .cluster
        .kubectl(&scene.at("get statefulset/blue secret/blue -o yaml --show-managed-fields"))
        .never_says("lockstep")
        .never_says("applyset");

    scene.run("install --adopt").succeeds();
    scene.work.write("lockstep.yaml", scene.work.read("lockstep.yaml").replace("size: 3", "size: 4"));
    scene.run("lock").succeeds();
    scene.run("install").succeeds().stderr_has(&format!("Restarts: StatefulSet.apps/{}/blue.", scene.name));
    assert_eq!(scene.get("pod blue-0")["spec"]["containers"][0]["image"], format!("{image}@{digest}"));
}

#[test]
fn a_chart_is_found_by_its_content_and_a_password_is_encrypted_or_left_to_a_variable() {
    let (scene, web) = (Scene::new(), Web::new());
    for (repo, image) in [("other", "registry.invalid/db:2"), ("own", "registry.invalid/db:1")] {
        write_chart(&scene.work, "shop", image);
        helm(&scene, &format!("package shop -d {repo}")).succeeds();
        helm(&scene, &format!("repo index {repo}")).succeeds();
        for file in ["index.yaml", "shop-1.2.3.tgz"] {
            web.put(&format!("/{repo}/{file}"), std::fs::read(scene.work.path(&format!("{repo}/{file}"))).unwrap());
        }
        helm(&scene, &format!("repo add {repo} {}", web.url(&format!("/{repo}")))).succeeds();
    }
    helm(&scene, "install blue own/shop --set auth.phrase=opensesame --wait").succeeds();
    let before = state(&scene);
    let import = |stack: &str| {
        scene.run(&format!("init --name {} --stack {stack}", scene.name)).succeeds();
        let run = scene.run(&scene.at(&format!("import helm --stack {stack}"))).succeeds().never_says("opensesame");
        scene.run(&format!("lock --skip-images --stack {stack}")).succeeds();
        run
    };
    import("plain").stdout_has("BLUE__AUTH_PHRASE: auth.phrase in `helm get values blue");
    assert!(scene.work.read("plain/lockstep.yaml").contains(&format!("repo: {}\n", web.url("/own"))));

    // Flux's usual rule would leave values in clear.
    let rule = format!(
        "creation_rules:\n- path_regex: sops\n  encrypted_regex: ^data$\n  age: {}\n",
        crate::lock::sops::RECIPIENT
    );
    scene.work.write("locked/.sops.yaml", rule);
    import("locked").stdout_has("Wrote locked/values/blue.sops.yaml");
    scene.work.command("grep").args(["-r", "opensesame", "."]).arg(scene.work.cache()).run().exits(1);
    scene.command("install --adopt --stack locked").env("SOPS_AGE_KEY", crate::lock::sops::KEY).run().succeeds();
    scene.command("plan --check --stack plain").env("BLUE__AUTH_PHRASE", "opensesame").run().succeeds();
    assert_eq!(state(&scene), before);
}

#[test]
fn a_value_is_secret_however_the_chart_changes_it_and_by_whichever_way_it_left_a_vault() {
    let work = crate::support::Workspace::new();
    work.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    work.write(
        "shop/templates/all.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: {{ sha256sum .Values.seed }}, b: 'x{{ .Values.pin }}', c: {{ randAlpha 9 }}}
---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: {{ .Values.link }}, b: {{ upper .Values.colour }}}\n",
    );
    work.write("vault.txt", "fromthevault");
    work.write("base/kustomization.yaml", "resources: [c.yaml]");
    work.write("base/c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: moved, namespace: old}}");
    work.write(
        "helmfile.yaml.gotmpl",
        "environments: {default: {values: [{word: 'ref+file://vault.txt'}]}}\n---\nreleases:
- {name: base, namespace: new, chart: ./base}
- {name: shop, namespace: new, chart: ./shop, values: [{seed: opensesame, pin: 86421, colour: green, late: 'ref+file://vault.txt', link: 'x-{{ .Values.word }}'}]}\n",
    );
    work.lockstep("init --name shop").run().succeeds();
    let imported = work.lockstep("import helmfile").env("PATH", programs::with_helmfile()).run().succeeds();
    imported.stdout_has("SHOP__SEED").stdout_has("SHOP__PIN").stdout_has("SHOP__LINK").stdout_has("SHOP__LATE");
    let stack = work.read("lockstep.yaml");
    assert!(["opensesame", "86421", "fromthevault", "ref+"].iter().all(|secret| !stack.contains(secret)), "{stack}");
    assert!(stack.contains("colour: green"), "{stack}");
    work.lockstep("lock").run().succeeds();
    work.lockstep("render")
        .env("SHOP__SEED", "a1")
        .env("SHOP__PIN", "b2")
        .env("SHOP__LINK", "c3")
        .env("SHOP__LATE", "d4")
        .run()
        .succeeds()
        .stdout_has("namespace: new")
        .never_says("namespace: old");
}

#[test]
fn what_helmfile_installed_moves_in_by_one_import_and_what_helm_takes_back_is_not_pruned() {
    let scene = Scene::new();
    write_chart(&scene.work, "site/shop", "registry.invalid/db:1");
    scene
        .work
        .write("site/values.yaml.gotmpl", "size: {{ .Values.size }}\nauth: {phrase: {{ requiredEnv \"PHRASE\" }}}\n");
    let helmfile = format!(
        "environments: {{prod: {{values: [{{size: 5}}]}}}}
---
releases:
- {{name: db, namespace: {0}, chart: ./shop, wait: true, values: [values.yaml.gotmpl], set: [{{name: limit, value: 3000000}}]}}
- {{name: web, namespace: {0}, chart: ./shop, wait: true, needs: [db], values: [{{size: yes}}], hooks: [{{events: [postsync], command: 'true'}}]}}
- {{name: idle, namespace: {0}, chart: ./shop, installed: false}}
",
        scene.name
    );
    scene.work.write("site/helmfile.yaml", helmfile);
    let with_helmfile =
        |command: crate::support::Invocation| command.env("PATH", programs::with_helmfile()).on(&scene.cluster);
    let sync = scene.work.command("helmfile").args("-f site/helmfile.yaml -e prod sync --skip-deps".split(' '));
    with_helmfile(sync).env("PHRASE", "opensesame").run().succeeds();
    let before = state(&scene);

    scene.run(&format!("init --name {}", scene.name)).succeeds();
    let import = || with_helmfile(scene.work.lockstep("import helmfile site/helmfile.yaml -e prod"));
    import().run().exits(2).stderr_has("required env var `PHRASE` is not set");
    let imported = import().env("PHRASE", "opensesame").run().succeeds().never_says("opensesame");
    imported
        .stderr_has("web: hooks is not carried over")
        .stderr_has("--> site/helmfile.yaml")
        .stdout_has("own ways: wait.");
    let stack = scene.work.read("lockstep.yaml");
    assert!(
        stack.contains("- bundle: db\n") && stack.contains("enabled: false") && !stack.contains("opensesame"),
        "{stack}"
    );
    scene.run("lock --skip-images").succeeds();
    let run = |words: &str| scene.command(words).env("DB__AUTH_PHRASE", "opensesame").run().succeeds();
    run("install --adopt");
    run("plan --check");
    assert_eq!(state(&scene), before);

    helm(&scene, "install db site/shop --take-ownership --force-conflicts --set auth.phrase=opensesame").succeeds();
    run("uninstall --yes --delete-data").stdout_has("Helm has taken it over, so it is not deleted");
    assert!(scene.has("statefulset db") && scene.has("secret db") && !scene.has("statefulset web"));
    run("uninstall").stderr_has("[not-installed]");
}
