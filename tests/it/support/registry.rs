//! A real OCI registry on loopback: `crane registry serve`.

use serde_json::{Value, json};

use super::web::Message;
use super::{Running, Workspace, eventually, programs, unique};

pub const REVISION: &str = "org.opencontainers.image.revision";
pub const SOURCE: &str = "org.opencontainers.image.source";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub struct Registry {
    /// `127.0.0.1:PORT`
    pub host: String,
    _server: Running,
}

pub fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, content)))
}

impl Registry {
    pub fn new(work: &Workspace) -> Self {
        let server =
            work.command(programs::path("crane")).args(["registry", "serve", "--address", "127.0.0.1:0"]).spawn();
        let port = || Some(server.stderr().split_once("serving on port ")?.1.split_once('\n')?.0.to_owned());
        eventually("the registry serves", || port().is_some());
        Self { host: format!("127.0.0.1:{}", port().unwrap()), _server: server }
    }

    /// Pushes a new image for two platforms, and returns the digest of its index. `image` is `repository:tag`.
    pub fn push(&self, image: &str, labels: Value) -> String {
        self.push_attested(image, labels, None)
    }

    /// With a SLSA predicate, laid out as BuildKit does.
    pub fn push_attested(&self, image: &str, labels: Value, provenance: Option<Value>) -> String {
        let (repository, tag) = image.split_once(':').unwrap();
        let entry = |os: &str, architecture: &str, labels: &Value, layers: Vec<Value>| {
            let config = json!({"os": os, "architecture": architecture, "author": unique("build"), "config": {"Labels": labels}});
            let config = self.blob(repository, "application/vnd.oci.image.config.v1+json", &config);
            let mut entry = self.manifest(
                repository,
                None,
                &json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}),
            );
            entry["platform"] = json!({"os": os, "architecture": architecture});
            entry
        };
        let mut manifests: Vec<Value> =
            ["arm64", "amd64"].map(|architecture| entry("linux", architecture, &labels, Vec::new())).into();
        if let Some(predicate) = provenance {
            let mut layer = self.blob(repository, "application/vnd.in-toto+json", &json!({"predicate": predicate}));
            layer["annotations"] = json!({"in-toto.io/predicate-type": "https://slsa.dev/provenance/v0.2"});
            manifests.push(entry("unknown", "unknown", &Value::Null, vec![layer]));
        }
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests});
        self.manifest(repository, Some(tag), &index)["digest"].as_str().unwrap().into()
    }

    /// `reference` is a tag or a digest.
    pub fn delete(&self, repository: &str, reference: &str) {
        self.call(Message::request("DELETE", &format!("/v2/{repository}/manifests/{reference}"), ""));
    }

    fn blob(&self, repository: &str, media_type: &str, content: &Value) -> Value {
        let (text, digest) = (content.to_string(), digest(content.to_string().as_bytes()));
        self.call(Message::request("POST", &format!("/v2/{repository}/blobs/uploads/?digest={digest}"), text.clone()));
        json!({"mediaType": media_type, "digest": digest, "size": text.len()})
    }

    fn manifest(&self, repository: &str, tag: Option<&str>, content: &Value) -> Value {
        let (text, digest) = (content.to_string(), digest(content.to_string().as_bytes()));
        let request =
            Message::request("PUT", &format!("/v2/{repository}/manifests/{}", tag.unwrap_or(&digest)), text.clone());
        self.call(request.with("content-type", content["mediaType"].as_str().unwrap()));
        json!({"mediaType": content["mediaType"], "digest": digest, "size": text.len()})
    }

    fn call(&self, request: Message) {
        let response = request.send(&self.host);
        assert!(response.target().starts_with('2'), "{}: {}", request.start, String::from_utf8_lossy(&response.body));
    }
}
