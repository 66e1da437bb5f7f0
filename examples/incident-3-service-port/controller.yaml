# A controller that calls a hook by URL. The URL names no port, so it means port 80.
apiVersion: v1
kind: Namespace
metadata:
  name: profiles
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: composers.hooks.example.com
spec:
  group: hooks.example.com
  scope: Cluster
  names: {kind: Composer, plural: composers}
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
              properties:
                syncHook: {type: string}
---
apiVersion: hooks.example.com/v1
kind: Composer
metadata:
  name: profiles
spec:
  syncHook: http://profile-hook.profiles/sync
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: profile-hook
  namespace: profiles
spec:
  selector:
    matchLabels: {app: profile-hook}
  template:
    metadata:
      labels: {app: profile-hook}
    spec:
      containers:
        - name: hook
          image: registry.k8s.io/pause:3.10
          ports:
            - {name: http, containerPort: 8080}
