name: metrics-server
description: CPU and memory figures for autoscalers and `kubectl top`
git: https://github.com/kubernetes-sigs/metrics-server
version: ">=0.7, <1"
tag: "v{version}"
kustomize: manifests/overlays/release
images:
  - {name: registry.k8s.io/metrics-server/metrics-server, tag: "v{version}"}
provides:
  - metrics.k8s.io/v1beta1/NodeMetrics
  - metrics.k8s.io/v1beta1/PodMetrics
