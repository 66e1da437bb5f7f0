name: hub
bundles:
  - name: hub
    git: ./upstream
    version: "^1.4"
    manifests: operator.yaml
