releases:
  - name: shop
    namespace: moved
    chart: ./chart
    wait: true
    values:
      - replicas: 2
        password: s3cond-hand
