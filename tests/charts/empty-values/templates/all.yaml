apiVersion: charts.example.com/v1
kind: Pump
metadata: {name: main}
spec:
  tuning: {{ toJson .Values.tuning }}
  zones:
---
apiVersion: v1
kind: List
metadata: {name: pair}
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: merged, labels: &common {colour: green}}
    data:
      !!merge <<: *common
      size: large
