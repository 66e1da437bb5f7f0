# run.sh puts in the port of its registry.
name: metal
bundles:
  - name: operator
    git: ./upstream
    ref: main
    manifests: operator.yaml
    images: [{name: "127.0.0.1:5000/operator", tag: main}]
