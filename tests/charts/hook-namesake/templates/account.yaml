apiVersion: v1
kind: ServiceAccount
metadata:
  name: app
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded}
---
apiVersion: batch/v1
kind: Job
metadata: {name: prepare, annotations: {helm.sh/hook: pre-install}}
spec:
  template:
    spec: {serviceAccountName: app, restartPolicy: Never, containers: [{name: main, image: "registry.example/job:1"}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
