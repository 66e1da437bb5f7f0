name: knative-serving
description: Scales services with their requests; add a networking layer to serve traffic
git: https://github.com/knative/serving
version: "^1.17"
tag: "knative-v{version}"
upgrade: minor
# In git the images are ko:// paths. The release file has their digests, and the CRDs too.
manifests: https://github.com/knative/serving/releases/download/knative-v{version}/serving-core.yaml
images:
  - {name: gcr.io/knative-releases/knative.dev/serving/cmd/activator}
  - {name: gcr.io/knative-releases/knative.dev/serving/cmd/autoscaler}
  - {name: gcr.io/knative-releases/knative.dev/serving/cmd/controller}
  - {name: gcr.io/knative-releases/knative.dev/serving/cmd/queue}
  - {name: gcr.io/knative-releases/knative.dev/serving/cmd/webhook}
# Its programs refuse to start on an older Kubernetes.
requires:
  - {kubernetes: ">=1.30", when: "1.17"}
  - {kubernetes: ">=1.31", when: "1.18"}
  - {kubernetes: ">=1.32", when: ">=1.19, <1.21"}
  - {kubernetes: ">=1.33", when: "1.21"}
  - {kubernetes: ">=1.34", when: ">=1.22"}
provides:
  - serving.knative.dev/v1/Configuration
  - serving.knative.dev/v1/Revision
  - serving.knative.dev/v1/Route
  - serving.knative.dev/v1/Service
  - serving.knative.dev/v1beta1/DomainMapping
