apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: "größe ≤ 1.5"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: operator, creationTimestamp: null}
spec:
  containers:
    - {name: main, image: "controller:latest"}
    - {name: proxy, image: auto}
  volumes: [{name: keys, secret: {secretName: keys, defaultMode: 0400}}]
