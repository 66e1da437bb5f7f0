//! What a damaged cache cannot do.

use std::fs;

use serde_json::json;

use super::{note, pin, run, stack};
use crate::support::Workspace;
use crate::support::git::Repository;

#[test]
fn a_tree_that_is_not_as_it_was_fetched_is_fetched_again() {
    let work = Workspace::new();
    let repository = Repository::new(&work, "app");
    repository.write("all/red.yaml", note("red", "red")).write("all/tan.yaml", note("tan", "tan"));
    let commit = repository.release("v1.0.0");
    stack(&work, json!([{"name": "app", "git": repository.url(), "manifests": "all"}]));
    run(&work, "lock").succeeds();
    let (locked, objects) = (pin(&work, "app"), run(&work, "render").succeeds().stdout);

    let sources = work.cache().join("sources");
    let folder = sources.join("git").join(&commit).join("all");
    let damages: [&dyn Fn(); 5] = [
        &|| fs::remove_file(folder.join("tan.yaml")).unwrap(),
        &|| fs::write(folder.join("tan.yaml"), note("tan", "ash")).unwrap(),
        &|| fs::write(folder.join("new.yaml"), note("new", "new")).unwrap(),
        &|| fs::remove_dir_all(&folder).unwrap(),
        &|| {
            [folder.join("tan.yaml"), sources.join("seals").join(&commit)].iter().try_for_each(fs::remove_file).unwrap()
        },
    ];
    for damage in damages {
        damage();
        run(&work, "render --offline").exits(2).stderr_has("--offline");
        assert_eq!(run(&work, "render").succeeds().stdout, objects);
        damage();
        run(&work, "lock").succeeds().never_says("renderer-drift");
        damage();
        fs::remove_file(work.path("lockstep.lock")).unwrap();
        run(&work, "lock").succeeds();
        assert_eq!(pin(&work, "app"), locked);
    }
}

#[test]
fn the_umask_decides_who_may_read_the_cache() {
    let (work, web) = (Workspace::new(), crate::support::web::Web::new());
    stack(&work, json!([{"name": "app", "manifests": web.put("/all.yaml", note("app", "red"))}]));
    work.command("sh").args(["-c", "umask 022; exec \"$0\" lock", crate::support::programs::LOCKSTEP]).run().succeeds();
    let closed = work.command("find").arg(work.cache()).args(["!", "-perm", "-004"]).run().succeeds();
    assert_eq!(closed.stdout, "");
}
