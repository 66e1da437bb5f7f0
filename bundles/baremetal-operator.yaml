name: baremetal-operator
description: Manages bare metal hosts for Metal3, through an Ironic
git: https://github.com/metal3-io/baremetal-operator
version: ">=0.8, <1"
tag: "v{version}"
# config/default lacks the Namespace.
kustomize: config
# At a release's tag the manifests name the image with no tag.
images:
  - {name: quay.io/metal3-io/baremetal-operator, tag: "v{version}"}
requires:
  - {bundle: cert-manager}
provides:
  - metal3.io/v1alpha1/BareMetalHost
  - metal3.io/v1alpha1/BMCEventSubscription
  - metal3.io/v1alpha1/DataImage
  - metal3.io/v1alpha1/HostFirmwareComponents
  - metal3.io/v1alpha1/HostFirmwareSettings
  - metal3.io/v1alpha1/HostUpdatePolicy
  - metal3.io/v1alpha1/PreprovisioningImage
