replicas: 1
tag: "3.9"
password: change-me
