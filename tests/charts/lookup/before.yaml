apiVersion: v1
kind: Secret
metadata: {name: provided}
data: {token: Z2l2ZW4=}
