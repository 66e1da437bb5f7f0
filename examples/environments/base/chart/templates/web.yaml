apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  PASSWORD: {{ .Values.password | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          env: [{name: LOG_LEVEL, value: {{ .Values.logLevel | quote }}}]
          envFrom: [{secretRef: {name: web}}]
