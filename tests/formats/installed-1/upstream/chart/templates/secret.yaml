apiVersion: v1
kind: Secret
metadata: {name: database}
stringData:
  user: shop
  password: {{ randAlphaNum 24 | quote }}
