apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: callbacks.hooks.example.com
spec:
  group: hooks.example.com
  scope: Namespaced
  names: {kind: Callback, plural: callbacks}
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
                url: {type: string}
---
apiVersion: hooks.example.com/v1
kind: Callback
metadata:
  name: profiles
  namespace: models
spec:
  url: http://profiles.models/sync
