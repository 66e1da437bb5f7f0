name: incident-5
bundles:
  - name: hook
    manifests: hook.yaml
