name: argo-cd
description: Keeps a cluster in step with git repositories
git: https://github.com/argoproj/argo-cd
version: ">=2.10, <4"
tag: "v{version}"
manifests: manifests/install.yaml
# No object names a namespace, but the ClusterRoleBindings expect this one.
namespace: argocd
images:
  - {name: quay.io/argoproj/argocd, tag: "v{version}"}
provides:
  - argoproj.io/v1alpha1/Application
  - argoproj.io/v1alpha1/ApplicationSet
  - argoproj.io/v1alpha1/AppProject
