# A consumer, its operator and the operator's CRD, listed in the wrong order on purpose.
name: quickstart
lockfile: ../../lockfiles/quickstart.lock
allow:
  - {check: unpinned-image, reason: "the image is made up, since no container runs in the sandbox"}
bundles:
  - name: consumer
    manifests: manifests/1-consumer.yaml
  - name: operator
    manifests: manifests/2-operator.yaml
  - name: crd
    manifests: manifests/3-crd.yaml
