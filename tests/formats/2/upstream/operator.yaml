apiVersion: v1
kind: Pod
metadata: {name: operator, namespace: default}
spec:
  containers:
    - name: operator
      image: injected
      env: [{name: AGENT_IMAGE, value: "registry.example/agent:v1"}]
