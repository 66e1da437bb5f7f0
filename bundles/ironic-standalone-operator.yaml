name: ironic-standalone-operator
description: Runs Ironic, which provisions bare metal for Metal3
git: https://github.com/metal3-io/ironic-standalone-operator
version: ">=0.1, <1"
tag: "v{version}"
kustomize: config/default
# At a release's tag the manifests name `latest` or a branch's image, and both move.
images:
  - {name: quay.io/metal3-io/ironic-standalone-operator, tag: "v{version}"}
requires:
  - {bundle: cert-manager}
provides:
  - ironic.metal3.io/v1alpha1/Ironic
