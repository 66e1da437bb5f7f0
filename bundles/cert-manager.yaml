name: cert-manager
description: Issues and renews certificates, and injects CAs into webhooks
git: https://github.com/cert-manager/cert-manager
version: "^1.14"
tag: "v{version}"
upgrade: minor
# The chart in git has no version and no image tags until a release fills them in.
manifests: https://github.com/cert-manager/cert-manager/releases/download/v{version}/cert-manager.yaml
images:
  - {name: quay.io/jetstack/cert-manager-controller, tag: "v{version}"}
  - {name: quay.io/jetstack/cert-manager-cainjector, tag: "v{version}"}
  - {name: quay.io/jetstack/cert-manager-webhook, tag: "v{version}"}
  # Named only in an argument of the controller, which starts it for each challenge.
  - {name: quay.io/jetstack/cert-manager-acmesolver, tag: "v{version}"}
provides:
  - cert-manager.io/v1/Certificate
  - cert-manager.io/v1/CertificateRequest
  - cert-manager.io/v1/ClusterIssuer
  - cert-manager.io/v1/Issuer
