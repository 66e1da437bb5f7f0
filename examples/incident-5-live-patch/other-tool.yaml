# What another tool installs, and puts back whenever it runs. It is no part of the stack.
apiVersion: v1
kind: Namespace
metadata:
  name: models
---
apiVersion: v1
kind: Service
metadata:
  name: profiles
  namespace: models
spec:
  selector:
    app: profiles
  ports:
    - name: placeholder
      port: 65535
