namespace: stored
resources: [guard.yaml]
configMapGenerator:
  - {name: settings, literals: [colour=blue]}
