name: stored
kubernetes: "1.34"
assumes: [route.openshift.io/v1/Route]
bundles:
  - name: shop
    git: file:///example/stored
    version: "^1"
    namespace: stored
    helm:
      chart: chart
      releaseName: shop
      valuesFiles: [values.yaml]
      values: {level: debug}
  - name: guard
    git: file:///example/stored
    ref: main
    kustomize: overlay
  - name: plain
    git: file:///example/stored
    version: "^1"
    namespace: stored
    manifests: plain
    patches:
      - {target: {kind: Job}, merge: {spec: {backoffLimit: 2}}}
  - name: site
    namespace: stored
    manifests: site.yaml
