apiVersion: v2
name: dependencies
version: 1.0.0
dependencies:
  - {name: store, version: 1.0.0, repository: "file://store", alias: cache, condition: cache.enabled}
  - {name: store, version: 1.0.0, repository: "file://store", alias: queue, condition: queue.enabled}
