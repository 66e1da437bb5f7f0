apiVersion: v1
kind: Secret
metadata: {name: given}
stringData: {token: sesame}
