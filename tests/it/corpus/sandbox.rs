//! The sandbox takes a real operator from another client than lockstep.

use super::shared;
use crate::support::{Cluster, eventually};

#[test]
#[ignore = "needs the shared corpus"]
fn cert_manager_from_kubectl_admits_an_issuer() {
    let cluster = Cluster::fresh("");
    cluster.apply(&std::fs::read_to_string(shared("corpus/cert-manager/manifests.yaml")).unwrap());
    cluster.kubectl("wait deployments --all -n cert-manager --for condition=Available --timeout 120s");
    let issuer = "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own}, spec: {selfSigned: {}}}";
    eventually("the webhook admits an Issuer", || cluster.try_apply(&format!("---\n{issuer}")).code == 0);
    let webhook = cluster.get("validatingwebhookconfiguration cert-manager-webhook");
    assert!(webhook["webhooks"][0]["clientConfig"]["caBundle"].is_string());
}
