apiVersion: batch/v1
kind: Job
metadata:
  name: a
  annotations:
    config.kubernetes.io/depends-on: /namespaces/default/ConfigMap/b, rbac.authorization.k8s.io/ClusterRole/c
    argocd.argoproj.io/sync-wave: "-1"
    helm.sh/hook: pre-install,post-upgrade
    helm.sh/hook-weight: "5"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: b}
---
apiVersion: a.test/v1
kind: Thing
metadata: {name: c}
spec: {url: "http://hook.default.svc:80/sync", ports: [{port: 80}], cpu: 0.5, set: [a]}
live: {kind: Secret, apiVersion: v1, data: {a: aGk=}, ports: [{port: 81, protocol: TCP}], cpu: 500m, set: [b]}
owned: {"f:cpu": {}, "f:ports": {'k:{"port":81,"protocol":"TCP"}': {.: {}, "f:port": {}}}, "f:set": {'v:"b"': {}}}
