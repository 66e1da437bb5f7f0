//! A guard that cannot look must block, and what a run does must be judged on the cluster as it is by then.

use serde_json::json;

use super::Scene;

#[test]
fn a_stack_file_that_cannot_be_read_does_not_drop_its_context() {
    let scene = Scene::new();
    scene.install(&[scene.config_map("settings")], "").succeeds();
    let bound = json!({"name": scene.name, "context": "prod", "bundles": []}).to_string();
    scene.work.write("lockstep.yaml", &bound);
    scene.work.write("lockstep.lock", "<<<<<<< HEAD\n");
    scene.by_name("uninstall --yes").exits(2).says("no context `prod`");
    scene.work.write("lockstep.yaml", format!("<<<<<<< HEAD\n{bound}\n=======\n>>>>>>> main\n"));
    scene.by_name("uninstall --yes").exits(2).says("--context");
    scene.by_name("status").exits(2);
    assert!(scene.has("configmap settings"));
    scene.by_name("uninstall --yes --context sandbox").succeeds().says("1 deleted");
}
