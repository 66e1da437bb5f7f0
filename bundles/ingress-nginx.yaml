name: ingress-nginx
description: An Ingress controller; retired in March 2026, with no more security fixes
git: https://github.com/kubernetes/ingress-nginx
version: "^1.9"
tag: "controller-v{version}"
manifests: deploy/static/provider/cloud/deploy.yaml
# It is built one commit before the release's tag, so `compatible` is the pairing to expect.
images:
  - {name: registry.k8s.io/ingress-nginx/controller, tag: "v{version}"}
