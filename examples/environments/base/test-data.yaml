apiVersion: v1
kind: ConfigMap
metadata:
  name: test-data
data:
  products: "tea, coffee"
