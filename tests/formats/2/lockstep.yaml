name: sample
mirrors: {registry.example: mirror.example}
bundles:
  - {name: site, kustomize: site}
