replicas: 1
logLevel: info
password: only-for-tests
