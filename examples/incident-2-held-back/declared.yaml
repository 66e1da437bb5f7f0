# The same stack, with the need that no manifest shows.
name: hub
bundles:
  - name: hub
    git: ./upstream
    version: "^1.4"
    manifests: operator.yaml
    requires:
      - {api: apps.openshift.io/v1/DeploymentConfig, when: ">=1.5"}
