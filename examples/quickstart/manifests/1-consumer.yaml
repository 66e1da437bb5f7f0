# The files are numbered in the wrong order on purpose, and `kubectl apply` fails on them.
# This Greeting needs its Namespace, its CRD, and the operator's webhook to be answering.
apiVersion: quickstart.lockstep.dev/v1
kind: Greeting
metadata:
  name: hello
  namespace: shop
spec:
  message: Hello, world
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
