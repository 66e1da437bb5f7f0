//! A real sandbox, with kubectl as a client that owes nothing to lockstep.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::run::Target;
use super::{Audit, Invocation, Run, Running, eventually, objects, programs, unique};

/// Bound to cluster-admin in every test cluster.
const TESTERS: &str = "testers";

/// A cluster as one user sees it.
///
/// Each handle has a user of its own, whom commands run `.on(&cluster)` act as, and whose requests alone `audit`
/// returns. The kubectl methods act as an administrator, and are not among them.
pub struct Cluster {
    sandbox: Arc<Sandbox>,
    user: String,
    kubeconfig: PathBuf,
}

struct Sandbox {
    process: Option<Running>,
    server: String,
    /// The sandbox's own folder. Files of ours go there too, since it is removed however the tests end.
    home: PathBuf,
    audit_log: PathBuf,
}

impl Cluster {
    /// The cluster that all tests of this process use at once, with pods that start at once.
    ///
    /// Name everything with `unique`, and confine webhooks to your namespace or API group. A test that breaks
    /// discovery, restarts the server or uses fixed names needs `fresh`.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Arc<Sandbox>> = LazyLock::new(|| Sandbox::start(""));
        Self::administrator(SHARED.clone())
    }

    /// A new cluster, which costs a few seconds. `flags` are those of `lockstep sandbox`, such as `--pod-start 1s`.
    pub fn fresh(flags: &str) -> Self {
        Self::administrator(Sandbox::start(flags))
    }

    /// The same cluster as a new administrator, whose `audit` starts empty.
    pub fn as_another_user(&self) -> Self {
        Self::administrator(self.sandbox.clone())
    }

    /// The same cluster as a new ServiceAccount, with a real token and only these ClusterRole `rules`.
    pub fn as_account(&self, rules: Value) -> Self {
        let name = unique("account");
        let rbac = "rbac.authorization.k8s.io";
        self.apply_objects(&[
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": "default"}}),
            json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}),
            json!({
                "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name},
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
            }),
        ]);
        let token = self.kubectl(&format!("create token {name} -n default")).stdout;
        let user = format!("system:serviceaccount:default:{name}");
        Self::with_credentials(self.sandbox.clone(), user, |credentials| *credentials = json!({"token": token.trim()}))
    }

    /// An account that may also store revisions.
    pub fn with_revisions(self) -> Self {
        let name = unique("revisions");
        self.kubectl(&format!("create role {name} -n kube-system --verb get,create,delete --resource secrets"))
            .succeeds();
        self.kubectl(&format!("create rolebinding {name} -n kube-system --role {name} --user {}", self.user))
            .succeeds();
        self
    }

    fn administrator(sandbox: Arc<Sandbox>) -> Self {
        let user = unique("tester");
        Self::with_credentials(sandbox, user.clone(), |credentials| {
            credentials["as"] = user.into();
            credentials["as-groups"] = json!([TESTERS]);
        })
    }

    fn with_credentials(sandbox: Arc<Sandbox>, user: String, edit: impl FnOnce(&mut Value)) -> Self {
        let mut config: Value = serde_json::from_slice(&fs::read(sandbox.home.join("kubeconfig")).unwrap()).unwrap();
        edit(&mut config["users"][0]["user"]);
        let kubeconfig = sandbox.home.join(unique("kubeconfig"));
        fs::write(&kubeconfig, config.to_string()).unwrap();
        Self { sandbox, user, kubeconfig }
    }

    /// A JSON file, with one cluster, user and context, each named `sandbox`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn server(&self) -> &str {
        &self.sandbox.server
    }

    /// This handle's requests so far.
    pub fn audit(&self) -> Audit {
        Audit::read(&self.sandbox.audit_log, &self.user)
    }

    /// kubectl with `words` split at spaces, to be run and judged by the caller.
    pub fn kubectl_command(&self, words: &str) -> Invocation {
        self.sandbox.kubectl(words)
    }

    /// Runs kubectl, which must succeed.
    #[track_caller]
    pub fn kubectl(&self, words: &str) -> Run {
        self.kubectl_command(words).run().succeeds()
    }

    /// Server-side apply, as the field manager `kubectl`.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.try_apply(manifests).succeeds();
    }

    #[track_caller]
    pub fn apply_objects(&self, objects: &[Value]) {
        self.apply(&objects::stream(objects));
    }

    pub fn try_apply(&self, manifests: &str) -> Run {
        self.kubectl_command("apply --server-side --force-conflicts -f -").stdin(manifests).run()
    }

    /// Creates a namespace with a unique name, in which pods can be created at once, and returns the name.
    pub fn namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.kubectl(&format!("create namespace {name}"));
        eventually("the namespace has its account", || self.exists(&format!("serviceaccount default -n {name}")));
        name
    }

    /// An object with its `managedFields`, or a list. `what` is like `deployment web -n shop`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.kubectl(&format!("get {what} -o json --show-managed-fields")).json()
    }

    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Value> {
        self.get(what)["items"].as_array().unwrap().clone()
    }

    /// False too if the kind is not served.
    #[track_caller]
    pub fn exists(&self, what: &str) -> bool {
        let run = self.kubectl_command(&format!("get {what} -o name")).run();
        let missing = run.stderr.contains("(NotFound)") || run.stderr.contains("doesn't have a resource type");
        !missing && !run.succeeds().stdout.is_empty()
    }

    /// A JSON patch if `patch` is an array, else a merge patch. For a status, add `--subresource status` to `what`.
    #[track_caller]
    pub fn patch(&self, what: &str, patch: Value) {
        let form = if patch.is_array() { "json" } else { "merge" };
        self.kubectl_command(&format!("patch {what} --type {form} -p")).arg(patch.to_string()).run().succeeds();
    }

    /// Waits until it is gone, unless `what` has `--wait=false`.
    #[track_caller]
    pub fn delete(&self, what: &str) {
        self.kubectl(&format!("delete {what}"));
    }

    /// Waits until the object exists and `holds`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut object = Value::Null;
        eventually(&format!("{what} is as expected"), || {
            let run = self.kubectl_command(&format!("get {what} -o json")).run();
            object = serde_json::from_str(&run.stdout).unwrap_or_default();
            run.code == 0 && holds(&object)
        });
        object
    }

    /// `kubectl wait` would fail on a CRD that has no conditions yet.
    #[track_caller]
    pub fn wait_for_crd(&self, name: &str) {
        self.wait_for(&format!("crd {name}"), |crd| objects::has_condition(crd, "Established"));
    }

    /// Kills the API server. The sandbox starts it again on the same port.
    pub fn kill_api_server(&self) {
        let old = self.api_server_pid();
        rustix::process::kill_process(old, Signal::KILL).unwrap();
        eventually("a new API server runs", || self.api_server_pid() != old);
    }

    /// Kills the API server, and waits until the new one is ready.
    pub fn restart_api_server(&self) {
        self.kill_api_server();
        eventually("the API server is ready", || self.kubectl_command("get --raw /readyz").run().code == 0);
    }

    fn api_server_pid(&self) -> Pid {
        let text = fs::read_to_string(self.sandbox.home.join("kube-apiserver.pid")).unwrap();
        Pid::from_raw(text.trim().parse().unwrap()).unwrap()
    }

    pub fn etcdctl(&self, words: &str) -> Invocation {
        let program = programs::path("etcd").canonicalize().unwrap().with_file_name("etcdctl");
        Invocation::new(program)
            .args(["--endpoints", "unix://etcd:2379"])
            .args(words.split(' '))
            .dir(&self.sandbox.home)
    }

    /// The `apiVersion` of each custom resource of a kind, as etcd holds it.
    pub fn stored_versions(&self, group: &str, plural: &str) -> Vec<String> {
        let values = self
            .etcdctl(&format!("get --prefix --print-value-only /registry/{group}/{plural}/"))
            .run()
            .succeeds()
            .stdout;
        let objects = serde_json::Deserializer::from_str(&values).into_iter::<Value>();
        objects.map(|object| object.unwrap()["apiVersion"].as_str().unwrap().into()).collect()
    }

    /// What the sandbox has printed: warnings about annotations, and restarts.
    pub fn sandbox_stderr(&self) -> String {
        self.sandbox.process.as_ref().unwrap().stderr()
    }
}

impl Target for Cluster {
    fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    fn server(&self) -> &str {
        &self.sandbox.server
    }
}

impl Sandbox {
    fn start(flags: &str) -> Arc<Self> {
        let audit_log =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{}.log", unique("audit"), std::process::id()));
        // `cat` ends when this process lets go of its stdin, by any death. In a group of its own, it misses Ctrl-C.
        let script = r#"printf '%s\n%s\nready\n' "$KUBECONFIG" "$LOCKSTEP_SANDBOX"; cat; rm -f "$0""#;
        let mut process = Invocation::new(programs::LOCKSTEP)
            .args(["sandbox", "--offline", "--audit-log"])
            .arg(&audit_log)
            .args(programs::kubernetes().map(|version| format!("--kubernetes={version}")))
            .args(flags.split_whitespace())
            .args(["--", "sh", "-c", script])
            .arg(&audit_log)
            .env("PATH", programs::search_path())
            .env("TMPDIR", std::env::temp_dir())
            .own_group()
            .stdin_held_open()
            .spawn();
        process.until_stdout_has("\nready\n");
        let said = process.stdout();
        let lines: Vec<&str> = said.lines().collect();
        let home = Path::new(lines[0]).parent().unwrap().to_owned();
        let sandbox = Self { process: Some(process), server: lines[1].to_owned(), home, audit_log };
        let bind = format!("create clusterrolebinding {TESTERS} --clusterrole cluster-admin --group {TESTERS}");
        sandbox.kubectl(&bind).run().succeeds();
        Arc::new(sandbox)
    }

    fn kubectl(&self, words: &str) -> Invocation {
        Invocation::new(programs::path("kubectl"))
            .args(words.split_whitespace())
            .env("PATH", programs::search_path())
            .env("HOME", &self.home)
            .env("KUBECONFIG", self.home.join("kubeconfig"))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.process.take().map(Running::wait);
    }
}
