//! Certificates, files and flags that kubectl takes. Each case runs both programs against one TLS server on loopback.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, SigningKey};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::support::objects::with;
use crate::support::{Invocation, Workspace, programs};

struct Pair {
    certificate: Vec<u8>,
    key: KeyPair,
}

impl Pair {
    fn new(name: &str, issuer: Option<&Issuer<'_, KeyPair>>, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let (mut params, key) = (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
        edit(&mut params);
        let certificate = issuer.map_or_else(|| params.self_signed(&key), |issuer| params.signed_by(&key, issuer));
        Self { certificate: certificate.unwrap().der().to_vec(), key }
    }

    fn own_authority(name: &str) -> Self {
        Self::new(name, None, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    /// As X.509 version 1, which has neither the first field nor the last, the extensions.
    fn in_version_1(self) -> Self {
        let parts = |der: &[u8]| yasna::parse_der(der, |reader| reader.collect_sequence_of(|part| part.read_der()));
        let outer = parts(&self.certificate).unwrap();
        let fields = parts(&outer[0]).unwrap();
        let body = yasna::construct_der(|writer| {
            writer.write_sequence(|writer| fields[1..7].iter().for_each(|field| writer.next().write_der(field)));
        });
        let signature = self.key.sign(&body).unwrap();
        let certificate = yasna::construct_der(|writer| {
            writer.write_sequence(|writer| {
                writer.next().write_der(&body);
                writer.next().write_der(&outer[1]);
                writer.next().write_bitvec_bytes(&signature, signature.len() * 8);
            });
        });
        Self { certificate, ..self }
    }

    fn pem(&self) -> String {
        let text = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &self.certificate);
        format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n")
    }
}

/// What a request said of its sender.
#[derive(Clone, Debug, Default, PartialEq)]
struct Sender {
    certificate: Option<Vec<u8>>,
    headers: Vec<String>,
}

struct Mock {
    work: Workspace,
    port: u16,
    senders: Arc<Mutex<Vec<Sender>>>,
    _runtime: Runtime,
}

impl Mock {
    /// The kubeconfig trusts the server's own certificate. The token `silent` gets no answer.
    fn serving(server: &Pair) -> Self {
        let provider = Arc::new(provider());
        let key = PrivateKeyDer::try_from(server.key.serialize_der()).unwrap();
        let config = (ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap())
            .with_client_cert_verifier(Arc::new(AnyClient))
            .with_single_cert(vec![server.certificate.clone().into()], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let (runtime, senders) = (Runtime::new().unwrap(), Arc::<Mutex<Vec<Sender>>>::default());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, record) = (listener.local_addr().unwrap().port(), senders.clone());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Ok(stream) = acceptor.accept(stream).await else { continue };
                let certificate = stream.get_ref().1.peer_certificates().map(|chain| chain[0].to_vec());
                let record = record.clone();
                let serve = service_fn(move |request: http::Request<_>| {
                    let names = ["authorization", "impersonate-user", "impersonate-group"];
                    let values = names.iter().flat_map(|name| request.headers().get_all(*name));
                    let headers = Vec::from_iter(values.map(|value| value.to_str().unwrap().to_owned()));
                    let is_silent = headers == ["Bearer silent"];
                    record.lock().unwrap().push(Sender { certificate: certificate.clone(), headers });
                    async move {
                        if is_silent {
                            std::future::pending::<()>().await;
                        }
                        Ok::<_, Infallible>(http::Response::new("{}".to_owned()))
                    }
                });
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), serve));
            }
        });
        let work = Workspace::new();
        work.write("ca.crt", server.pem());
        Self { work, port, senders, _runtime: runtime }
    }

    fn new() -> Self {
        Self::serving(&Pair::new("127.0.0.1", None, |_| ()))
    }

    /// kubectl and lockstep, with this user and these changes to the cluster.
    fn programs(&self, cluster: Value, user: Value, flags: &str) -> [Invocation; 2] {
        let usual = json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "ca.crt"});
        let config = json!({
            "current-context": "one", "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
            "clusters": [{"name": "one", "cluster": with(usual, cluster)}], "users": [{"name": "one", "user": user}],
        });
        let file = self.work.write("config", config.to_string());
        let kubectl = self.work.command(programs::path("kubectl")).args(["get", "--raw", "/version"]);
        [kubectl, self.work.lockstep("status --name any")]
            .map(|program| program.args(flags.split_whitespace()).env("KUBECONFIG", &file))
    }

    /// Whom the server sees from both programs. None if neither reaches it.
    #[track_caller]
    fn sender(&self, programs: [Invocation; 2]) -> Option<Sender> {
        let [(control, _), (ours, said)] = programs.map(|program| {
            let said = program.run().stderr;
            let mut senders = std::mem::take(&mut *self.senders.lock().unwrap());
            senders.dedup();
            (senders, said)
        });
        assert_eq!(ours, control, "{said}");
        ours.into_iter().next()
    }

    #[track_caller]
    fn headers(&self, cluster: Value, user: Value, flags: &str) -> Vec<String> {
        self.sender(self.programs(cluster, user, flags)).unwrap().headers
    }

    /// A user whose plugin prints this status, and adds a line to `runs`.
    fn plugin(&self, status: Value) -> Value {
        let api = "client.authentication.k8s.io/v1";
        self.work.write("reply", json!({"apiVersion": api, "kind": "ExecCredential", "status": status}).to_string());
        let args = ["-c", "echo \"$KUBERNETES_EXEC_INFO\" >>runs; cat reply"];
        json!({"exec": {"apiVersion": api, "command": "sh", "args": args, "interactiveMode": "IfAvailable"}})
    }
}

#[allow(deprecated, reason = "ring is the one provider that is linked")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// rustls could not read a certificate of version 1 to check it.
#[derive(Debug)]
struct AnyClient;

type Verdict = Result<HandshakeSignatureValid, Error>;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Verdict {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Verdict {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}

#[test]
fn a_server_certificate_may_be_its_own_authority_if_its_name_and_dates_hold() {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "an authority that the kubeconfig lacks");
    let issuer = Issuer::new(params, KeyPair::generate().unwrap());
    let expired = |params: &mut CertificateParams| {
        (params.is_ca, params.not_after) =
            (IsCa::Ca(BasicConstraints::Unconstrained), rcgen::date_time_ymd(2001, 1, 1));
    };
    for (server, is_taken) in [
        (Pair::own_authority("127.0.0.1"), true),
        (Pair::new("127.0.0.1", Some(&issuer), |_| ()), true),
        (Pair::own_authority("other.example"), false),
        (Pair::new("127.0.0.1", None, expired), false),
    ] {
        let mock = Mock::serving(&server);
        assert_eq!(mock.sender(mock.programs(json!({}), json!({"token": "abc"}), "")).is_some(), is_taken);
    }
    let mock = Mock::serving(&Pair::own_authority("127.0.0.1"));
    mock.work.write("ca.crt", Pair::own_authority("127.0.0.1").pem());
    assert_eq!(mock.sender(mock.programs(json!({}), json!({"token": "abc"}), "")), None);
}

#[test]
fn a_client_certificate_of_version_1_is_sent_from_a_file_or_from_a_plugin() {
    let (mock, client) = (Mock::new(), Pair::new("me", None, |_| ()).in_version_1());
    mock.work.write("me.crt", client.pem());
    mock.work.write("me.key", client.key.serialize_pem());
    let from_plugin = json!({"clientCertificateData": client.pem(), "clientKeyData": client.key.serialize_pem()});
    for user in [json!({"client-certificate": "me.crt", "client-key": "me.key"}), mock.plugin(from_plugin)] {
        let sender = mock.sender(mock.programs(json!({}), user, "")).unwrap();
        assert_eq!(sender.certificate.as_ref(), Some(&client.certificate));
    }
}

#[test]
fn tokens_and_empty_settings_are_read_as_kubectl_reads_them() {
    let mock = Mock::new();
    mock.work.write("token", "from-file\n");
    assert_eq!(mock.headers(json!({}), json!({"tokenFile": "token", "token": "inline"}), ""), ["Bearer from-file"]);
    let cluster = json!({"certificate-authority-data": "", "proxy-url": ""});
    let user =
        json!({"token": "inline", "client-certificate-data": "", "client-key-data": "", "tokenFile": "", "as": ""});
    let proxy = format!("127.0.0.1:{}", mock.port);
    let programs =
        mock.programs(cluster, user, "").map(|one| one.env("HTTPS_PROXY", &proxy).env("NO_PROXY", "127.0.0.1,"));
    assert_eq!(mock.sender(programs).unwrap().headers, ["Bearer inline"]);
}

#[test]
fn a_plugin_runs_once_and_is_told_the_same() {
    let mock = Mock::new();
    let user = with(mock.plugin(json!({"token": "abc"})), json!({"exec": {"provideClusterInfo": true}}));
    assert_eq!(mock.headers(json!({}), user, ""), ["Bearer abc"]);
    let runs = mock.work.read("runs");
    let told = Vec::from_iter(serde_json::Deserializer::from_str(&runs).into_iter::<Value>().map(Result::unwrap));
    assert_eq!(told.len(), 2);
    for pointer in [
        "/apiVersion",
        "/kind",
        "/spec/interactive",
        "/spec/cluster/server",
        "/spec/cluster/certificate-authority-data",
    ] {
        assert_eq!(told[1].pointer(pointer).unwrap(), told[0].pointer(pointer).unwrap());
    }
}

#[test]
fn the_flags_to_act_as_another_go_before_the_kubeconfig() {
    let (mock, user) = (Mock::new(), json!({"token": "abc", "as": "ann", "as-groups": ["old"]}));
    assert_eq!(mock.headers(json!({}), user.clone(), "--as bob"), ["Bearer abc", "bob", "old"]);
    assert_eq!(mock.headers(json!({}), user, "--as-group a --as-group b"), ["Bearer abc", "ann", "a", "b"]);
    assert_eq!(mock.sender(mock.programs(json!({}), json!({"token": "abc"}), "--as-group a")), None);
}

#[test]
fn a_silent_server_and_a_silent_plugin_each_meet_their_limit() {
    let mock = Mock::new();
    let [kubectl, lockstep] = mock.programs(json!({}), json!({"token": "silent"}), "--request-timeout 1");
    kubectl.run().exits(1);
    lockstep.args(["--timeout", "60s"]).run().exits(1).stderr_has("no answer");

    let args = ["-c", "echo log in at the usual place >&2; exec sleep 600"];
    let _ = mock.programs(json!({}), json!({"exec": {"command": "sh", "args": args}}), "");
    let uninstall = mock.work.lockstep("uninstall --name any --kubeconfig config --timeout 2s");
    uninstall.run().exits(1).stderr_has("log in at the usual place").stderr_has("no answer within --timeout");
}
