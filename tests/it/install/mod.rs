//! `install`, `status` and `uninstall`, on a real API server.

mod adoption;
mod anomaly;
mod canary;
mod chaos;
mod charts;
mod client_side;
mod command;
mod compatibility;
mod crds;
mod data;
mod delete_hooks;
mod diagnosis;
mod differential;
mod drift;
mod guards;
mod hooks;
mod in_use;
mod inference;
mod lease;
mod managed;
mod migration;
mod order;
mod output;
mod patches;
mod permissions;
mod readiness;
mod recovery;
mod removal;
mod replacement;
mod rollback;
mod rollouts;
mod staying;
mod upgrades;
mod watching;
mod webhooks;

use serde_json::{Value, json};

use crate::support::objects::{self, with};
use crate::support::{Audit, Cluster, Invocation, Run, Workspace, unique};

/// One stack on a cluster. Its name is also the name of its namespace, and part of its API group.
pub struct Scene {
    pub cluster: Cluster,
    pub work: Workspace,
    pub name: String,
    pub group: String,
}

impl Scene {
    /// With a namespace that is there beforehand.
    pub fn new() -> Self {
        let cluster = Cluster::shared();
        Self::named(cluster.namespace("stack"), cluster)
    }

    /// With no namespace yet.
    pub fn bare() -> Self {
        Self::named(unique("stack"), Cluster::shared())
    }

    pub fn named(name: String, cluster: Cluster) -> Self {
        Self { cluster, work: Workspace::new(), group: format!("{name}.example.com"), name }
    }

    /// Writes the stack file: one bundle, `site`, with these objects and these further keys.
    pub fn stack(&self, objects: &[Value], keys: Value) -> &Self {
        self.bundles(&[("site", objects, keys)])
    }

    pub fn bundles(&self, bundles: &[(&str, &[Value], Value)]) -> &Self {
        let entries = bundles.iter().map(|(name, objects, keys)| {
            self.work.write(&format!("{name}.yaml"), objects::stream(objects));
            with(json!({"name": name, "manifests": format!("{name}.yaml")}), keys.clone())
        });
        let stack = json!({"name": self.name, "bundles": entries.collect::<Vec<_>>()});
        self.work.write("lockstep.yaml", stack.to_string());
        self.work.lockstep("lock --skip-images").run().succeeds();
        self
    }

    pub fn command(&self, words: &str) -> Invocation {
        self.work.lockstep(words).on(&self.cluster)
    }

    pub fn run(&self, words: &str) -> Run {
        self.command(words).run()
    }

    /// The command that installs these objects with no stack file.
    pub fn installing(&self, objects: &[Value], flags: &str) -> Invocation {
        self.work.write("site.yaml", objects::stream(objects));
        self.command(&format!("install --name {} -f site.yaml {flags}", self.name))
    }

    pub fn install(&self, objects: &[Value], flags: &str) -> Run {
        self.installing(objects, flags).run()
    }

    /// A command that works from the name alone.
    pub fn by_name(&self, words: &str) -> Run {
        self.run(&format!("{words} --name {}", self.name))
    }

    /// `what` in this stack's namespace, for kubectl.
    pub fn at(&self, what: &str) -> String {
        format!("{what} -n {}", self.name)
    }

    pub fn get(&self, what: &str) -> Value {
        self.cluster.get(&self.at(what))
    }

    pub fn has(&self, what: &str) -> bool {
        self.cluster.exists(&self.at(what))
    }

    pub fn uid(&self, what: &str) -> Value {
        self.get(what)["metadata"]["uid"].clone()
    }

    /// What `work` wrote, the Lease aside.
    pub fn writes_of(&self, work: impl FnOnce()) -> Audit {
        let before = self.cluster.audit();
        work();
        self.cluster.audit().since(&before).writes().filter(|request| request.resource != "leases")
    }

    pub fn custom(&self, kind: &str, name: &str) -> Value {
        with(objects::object(&format!("{}/v1", self.group), kind, &self.name, name), json!({"spec": {"size": 1}}))
    }

    pub fn crd(&self, kind: &str) -> Value {
        objects::crd(&self.group, kind)
    }

    /// Makes a CRD as someone else would, outside the stack.
    pub fn define(&self, crd: Value) {
        self.cluster.apply_objects(std::slice::from_ref(&crd));
        self.cluster.wait_for_crd(crd["metadata"]["name"].as_str().unwrap());
    }

    pub fn config_map(&self, name: &str) -> Value {
        objects::config_map(&self.name, name)
    }

    pub fn deployment(&self, name: &str) -> Value {
        objects::deployment(&self.name, name)
    }

    pub fn service(&self, name: &str) -> Value {
        objects::service(&self.name, name)
    }

    pub fn claim(&self, name: &str) -> Value {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        with(objects::object("v1", "PersistentVolumeClaim", &self.name, name), json!({"spec": spec}))
    }

    pub fn secret(&self, name: &str, values: Value) -> Value {
        with(objects::object("v1", "Secret", &self.name, name), json!({"stringData": values}))
    }

    /// Makes `object` wait until another, given as `group/Kind/name`, is ready.
    pub fn after(&self, object: Value, other: &str) -> Value {
        let reference = other.replacen('/', &format!("/namespaces/{}/", self.name), 1);
        annotated(object, "config.kubernetes.io/depends-on", &reference)
    }
}

pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn with_pod(workload: Value, spec: Value) -> Value {
    with(workload, json!({"spec": {"template": {"spec": spec}}}))
}

pub fn with_image(mut workload: Value, image: &str) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    workload
}

/// The `outcome` of the object whose id ends so, in a summary.
#[track_caller]
pub fn outcome(summary: &Value, ending: &str) -> String {
    let mut objects = summary["objects"].as_array().unwrap().iter();
    let found = objects.find(|object| object["id"].as_str().unwrap().ends_with(ending));
    found.unwrap_or_else(|| panic!("no {ending} in {summary:#}"))["outcome"].as_str().unwrap().into()
}
