apiVersion: apps/v1
kind: Deployment
metadata: {name: hub-operator}
spec:
  selector: {matchLabels: {app: hub-operator}}
  template:
    metadata: {labels: {app: hub-operator}}
    spec:
      containers:
        - {name: operator, image: "registry.example.com/hub/operator:VERSION"}
