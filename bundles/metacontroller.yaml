name: metacontroller
description: Runs controllers that are written as web hooks
git: https://github.com/metacontroller/metacontroller
version: "^4.11"
tag: "v{version}"
kustomize: manifests/production
images:
  - {name: ghcr.io/metacontroller/metacontroller, tag: "v{version}"}
provides:
  - metacontroller.k8s.io/v1alpha1/CompositeController
  - metacontroller.k8s.io/v1alpha1/DecoratorController
