//! A CRD is judged again just before it is written.

use serde_json::json;

use super::Scene;
use crate::check::widgets;
use crate::support::{Moment, Proxy};

#[test]
fn a_field_that_comes_into_use_after_the_plan_is_not_dropped() {
    let scene = Scene::new();
    scene.install(&[scene.crd("Widget")], "").succeeds();
    let (proxy, other, widget) =
        (Proxy::start(&scene.cluster), scene.cluster.as_another_user(), scene.custom("Widget", "late"));
    proxy.on_write(1, Moment::Before, move || other.apply_objects(std::slice::from_ref(&widget)));
    let narrowed = [widgets(&scene.group, json!({"depth": {"type": "integer"}}))];
    scene
        .installing(&narrowed, "")
        .on(&proxy)
        .run()
        .exits(1)
        .stderr_has("drops or retypes fields that live objects use");
    let late = format!("widgets.{} late", scene.group);
    assert_eq!(scene.get(&late)["spec"]["size"], 1);

    scene.install(&narrowed, "").exits(3).stderr_has("--allow crd-field-in-use");
    scene.install(&narrowed, "--allow crd-field-in-use").succeeds();
    scene.cluster.wait_for(&scene.at(&late), |widget| widget["spec"] == json!({}));
}

/// A server that finds a CRD like this in etcd, as after a restart, leaves it so for minutes.
#[test]
fn a_crd_whose_names_were_accepted_just_before_a_restart_is_still_established() {
    let scene = Scene::new();
    let (key, named) = (
        format!("/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.{}", scene.group),
        format!("crd widgets.{}", scene.group),
    );
    scene.install(&[scene.crd("Widget")], "").succeeds();
    let mut stored = scene.cluster.etcdctl(&format!("get --print-value-only {key}")).run().succeeds().json();
    stored["status"]["conditions"].as_array_mut().unwrap().retain(|condition| condition["type"] == "NamesAccepted");
    scene.cluster.etcdctl(&format!("del {key}")).run().succeeds();
    crate::support::eventually("it is gone", || {
        !scene.cluster.kubectl("get --raw /apis").stdout.contains(&scene.group)
    });
    scene.cluster.etcdctl(&format!("put {key}")).stdin(stored.to_string()).run().succeeds();
    scene.install(&[scene.crd("Widget")], "--timeout 90s").succeeds();
    let live = scene.cluster.get(&named);
    assert!(crate::support::objects::has_condition(&live, "Established") && live["metadata"]["annotations"].is_null());
}
