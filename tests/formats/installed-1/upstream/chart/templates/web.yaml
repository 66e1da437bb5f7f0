apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {release: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum: x{{ include "shop/templates/secret.yaml" . | sha256sum }}
    spec:
      containers:
        - name: main
          image: registry.example/shop:1.0
          args: ["--level={{ .Values.level }}"]
          envFrom: [{secretRef: {name: database}}]
