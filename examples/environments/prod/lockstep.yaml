extends: ../base
name: shop-prod
bundles:
  - name: web
    namespace: shop-prod
    helm:
      valuesFiles: [values.yaml]
      valuesFromEnv: {password: SHOP_PASSWORD}
  - name: test-data
    enabled: false
