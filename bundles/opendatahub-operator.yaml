name: opendatahub-operator
description: The Open Data Hub operator 1.x; from 1.5 it needs OpenShift
git: https://github.com/opendatahub-io/opendatahub-operator
# From 2.0 the kustomization in git is a template that only its Makefile completes.
version: "^1.4"
tag: "v{version}"
kustomize: config/default
namespace: opendatahub-operator-system
images:
  - {name: quay.io/opendatahub/opendatahub-operator, tag: "v{version}"}
  # The manifests name a copy on gcr.io, which has been deleted. This is its makers' own.
  - {name: quay.io/brancz/kube-rbac-proxy, replaces: gcr.io/kubebuilder/kube-rbac-proxy}
# No manifest shows these. The operator watches them, and exits if one is not served.
requires:
  - {api: apps.openshift.io/v1/DeploymentConfig, when: ">=1.5"}
  - {api: build.openshift.io/v1/BuildConfig, when: ">=1.5"}
  - {api: image.openshift.io/v1/ImageStream, when: ">=1.5"}
  - {api: operators.coreos.com/v1alpha1/Subscription, when: ">=1.5"}
provides:
  - kfdef.apps.kubeflow.org/v1/KfDef
versions:
  # The kustomization in deploy/ does not build with a current kustomize, so the files are named one by one.
  - when: "<1.5"
    manifests:
      - deploy/olm-catalog/opendatahub/{version}/manifests/*.crd.yaml
      - deploy/service_account.yaml
      - deploy/role.yaml
      - deploy/cluster_role_binding.yaml
      - deploy/operator.yaml
    namespace: operators
    images:
      - {name: quay.io/opendatahub/opendatahub-operator, tag: "v{version}", replaces: aipipeline/kubeflow-operator}
    patches:
      # These are left over from v1beta1, and strict validation refuses them.
      - target: {kind: CustomResourceDefinition, name: kfdefs.kfdef.apps.kubeflow.org}
        merge: {spec: {subresources: null, validation: null, version: null}}
      - target: {kind: ClusterRoleBinding, name: kubeflow-operator}
        json: [{op: replace, path: /subjects/0/namespace, value: operators}]
      # The command is that of the image which the file names. The released image has another.
      - target: {kind: Deployment, name: kubeflow-operator}
        json: [{op: replace, path: /spec/template/spec/containers/0/command, value: [opendatahub-operator]}]
