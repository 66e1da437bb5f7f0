apiVersion: batch/v1
kind: Job
metadata: {name: import, creationTimestamp: null}
spec:
  template:
    metadata: {creationTimestamp: null}
    spec:
      restartPolicy: Never
      nodeSelector: null
      containers: [{name: main, image: "registry.example/shop:1.0", resources: {}, env: null}]
status: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty}
data: null
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: stored-reader}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {stored.example.com/reader: "true"}}]
rules: []
