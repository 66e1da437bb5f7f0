# A stand-in for metacontroller: it defines the API, and runs the controller behind it.
apiVersion: v1
kind: Namespace
metadata:
  name: hook-operator
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: decorators.hooks.example.com
spec:
  group: hooks.example.com
  scope: Namespaced
  names: {kind: Decorator, plural: decorators}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [watch]
              properties:
                watch: {type: string}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: hook-operator
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      containers:
        - name: controller
          image: registry.k8s.io/pause:3.10
