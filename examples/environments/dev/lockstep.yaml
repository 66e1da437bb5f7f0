extends: ../base
bundles:
  - name: web
    namespace: shop-dev
    helm:
      values: {logLevel: debug}
