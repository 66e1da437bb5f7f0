apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  {{- with .Values.strategy }}
  strategy: {type: {{ . }} }
  {{- end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
    spec:
      containers: [{name: main, image: "registry.example/web:1", env: null, readinessProbe: {tcpSocket: {port: 80}}}]
