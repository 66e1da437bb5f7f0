name: shop
kubernetes: "1.34"
bundles:
  - name: web
    helm:
      chart: chart
      valuesFiles: [values.yaml]
  - name: test-data
    manifests: test-data.yaml
    namespace: shop-dev
