name: incident-5
bundles:
  - name: hook
    manifests: hook.yaml
    patches:
      - target: {kind: Service, namespace: models, name: profiles}
        merge: {spec: {ports: [{name: http, port: 80}]}}
        live: true
