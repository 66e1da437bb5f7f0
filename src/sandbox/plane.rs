//! The control plane's files and flags. The servers run in the sandbox's folder, so they name files without a path.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::net::{TcpSocket, UnixListener};

use super::authority::Authority;
use super::random::random_hex;

/// The kubeconfig's user, cluster and context.
const NAME: &str = "sandbox";
/// The simulated node and the controllers.
const OWN_USER: &str = "system:sandbox";
/// etcd asks for no credentials, so it listens where only the folder's owner can reach it. Its URLs need a port.
const ETCD_SOCKET: &str = "etcd:2379";
const EGRESS_SOCKET: &str = "egress.sock";

/// By the short names that every Kubernetes version takes. Two that a cluster has are left out on purpose:
/// `nodelifecycle` would evict pods from a node with no heartbeat, and `persistentvolume-binder` deletes the
/// folder of a released hostPath volume on the machine where it runs.
const CONTROLLERS: &str = "clusterrole-aggregation,cronjob,daemonset,deployment,disruption,endpoint,endpointslice,\
    endpointslicemirroring,ephemeral-volume,garbagecollector,horizontalpodautoscaling,job,namespace,pv-protection,\
    pvc-protection,replicaset,replicationcontroller,resourcequota,root-ca-cert-publisher,serviceaccount,\
    serviceaccount-token,statefulset,ttl-after-finished";

pub struct Plane {
    home: PathBuf,
    address: SocketAddr,
    /// Bound but not listening. Linux then gives the port to nobody who asks for a free one, and still lets the API
    /// server bind it, at the start and after a restart.
    _reservation: Option<TcpSocket>,
    audit_log: Option<PathBuf>,
    user_token: String,
    pub own_token: String,
}

impl Plane {
    pub fn prepare(home: &Path, authority: &Authority, audit_log: Option<PathBuf>) -> io::Result<Self> {
        let reservation = TcpSocket::new_v4()?;
        reservation.set_reuseaddr(true)?;
        reservation.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let plane = Self {
            home: home.to_owned(),
            address: reservation.local_addr()?,
            _reservation: cfg!(target_os = "linux").then_some(reservation),
            audit_log,
            user_token: random_hex::<24>()?,
            own_token: random_hex::<24>()?,
        };
        let (certificate, key) = authority.issue(&plane.address.ip().to_string())?;
        let accounts = rcgen::KeyPair::generate().map_err(io::Error::other)?;
        let tokens =
            format!("{},{NAME},{NAME}\n{},{OWN_USER},{OWN_USER},system:masters\n", plane.user_token, plane.own_token);
        let files = [
            ("ca.crt", authority.pem()),
            ("server.crt", certificate.pem()),
            ("server.key", key.serialize_pem()),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("tokens.csv", tokens),
            ("egress.json", egress().to_string()),
            ("audit-policy.json", audit_policy().to_string()),
            ("controllers.json", kubeconfig(plane.address, &plane.own_token, authority).to_string()),
        ];
        files.into_iter().try_for_each(|(name, text)| fs::write(home.join(name), text))?;
        Ok(plane)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn write_user_kubeconfig(&self, server: SocketAddr, authority: &Authority) -> io::Result<PathBuf> {
        use std::os::unix::fs::PermissionsExt;
        let file = self.home.join("kubeconfig");
        fs::write(&file, format!("{:#}\n", kubeconfig(server, &self.user_token, authority)))?;
        // Helm warns about a kubeconfig that others could read, whatever its folder's mode.
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600))?;
        Ok(file)
    }

    pub fn listen_for_egress(&self) -> io::Result<UnixListener> {
        UnixListener::bind(self.home.join(EGRESS_SOCKET)).or_else(|_| {
            // A socket's path holds about 100 bytes, which a deep TMPDIR exceeds.
            let home = File::open(&self.home)?;
            UnixListener::bind(format!("/proc/self/fd/{}/{EGRESS_SOCKET}", home.as_raw_fd()))
        })
    }

    pub fn etcd_listens(&self) -> bool {
        self.home.join(ETCD_SOCKET).exists()
    }

    pub fn etcd_flags(&self) -> Vec<String> {
        let peer = "unix://etcd:2380";
        vec![
            "--data-dir=etcd".into(),
            "--unsafe-no-fsync".into(),
            format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
            format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
            // The only member still waits for one election before it serves.
            "--heartbeat-interval=20".into(),
            "--election-timeout=100".into(),
        ]
    }

    pub fn api_server_flags(&self) -> Vec<String> {
        let mut flags = vec![
            format!("--etcd-servers=unix://{ETCD_SOCKET}"),
            format!("--bind-address={}", self.address.ip()),
            format!("--advertise-address={}", self.address.ip()),
            format!("--secure-port={}", self.address.port()),
            // Endpoints may not hold a loopback address.
            "--endpoint-reconciler-type=none".into(),
            // On loopback, so that nothing leaves the machine even if a client dials a Service.
            "--service-cluster-ip-range=127.64.0.0/16".into(),
            "--egress-selector-config-file=egress.json".into(),
            "--tls-cert-file=server.crt".into(),
            "--tls-private-key-file=server.key".into(),
            "--token-auth-file=tokens.csv".into(),
            "--authorization-mode=RBAC".into(),
            "--service-account-issuer=https://kubernetes.default.svc".into(),
            "--service-account-key-file=accounts.pub".into(),
            "--service-account-signing-key-file=accounts.key".into(),
            "--allow-privileged".into(),
            "--profiling=false".into(),
            // It would taint the node as not ready, and no controller here takes that off.
            "--disable-admission-plugins=TaintNodesByCondition".into(),
            // Streamed lists need a newer etcd than conda-forge has.
            "--feature-gates=WatchList=false".into(),
        ];
        if let Some(file) = &self.audit_log {
            flags.push("--audit-policy-file=audit-policy.json".into());
            flags.push(format!("--audit-log-path={}", file.display()));
            // In megabytes. The default would move the log aside in the middle of a long run.
            flags.push("--audit-log-maxsize=100000".into());
        }
        flags
    }

    pub fn controller_flags(&self) -> Vec<String> {
        vec![
            "--kubeconfig=controllers.json".into(),
            format!("--controllers={CONTROLLERS}"),
            "--leader-elect=false".into(),
            "--secure-port=0".into(),
            "--root-ca-file=ca.crt".into(),
            "--service-account-private-key-file=accounts.key".into(),
            "--kube-api-qps=500".into(),
            "--kube-api-burst=1000".into(),
        ]
    }
}

/// What the API server is given first, each with the path to post it to.
pub fn first_objects() -> Vec<(&'static str, Value)> {
    // Members of system:masters skip authorization and flow control, as few real users do.
    let binding = json!({
        "metadata": {"name": "lockstep-sandbox"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": NAME}],
    });
    vec![("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)]
}

pub fn url(address: SocketAddr) -> String {
    format!("https://{address}")
}

fn kubeconfig(server: SocketAddr, token: &str, authority: &Authority) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": NAME, "cluster": {"server": url(server), "certificate-authority-data": authority.bundle()}}],
        "users": [{"name": NAME, "user": {"token": token}}],
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
        "current-context": NAME,
    })
}

/// Sends each call to a Service, a webhook URL or a kubelet to our socket, so no manifest can reach the network.
fn egress() -> Value {
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": EGRESS_SOCKET}}});
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": "cluster", "connection": connection},
            {"name": "controlplane", "connection": connection},
        ],
    })
}

/// An impersonated request counts as its sender's, and a request that no rule matches is not logged.
fn audit_policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "Metadata", "users": [NAME]},
            {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
            {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        ],
    })
}
