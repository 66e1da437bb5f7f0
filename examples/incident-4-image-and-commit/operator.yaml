apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machines.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Machine, plural: machines}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: machine-operator}
spec:
  selector: {matchLabels: {app: machine-operator}}
  template:
    metadata: {labels: {app: machine-operator}}
    spec:
      containers:
        - {name: operator, image: "127.0.0.1:5000/operator:latest"}
