# An application that needs an operator's API, and does not bring the operator.
apiVersion: v1
kind: Namespace
metadata:
  name: dispatch
---
apiVersion: hooks.example.com/v1
kind: Decorator
metadata:
  name: copy-credentials
  namespace: dispatch
spec:
  watch: namespaces
