# From the moment that this exists, every write of a Greeting fails until the operator answers.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: greeter
webhooks:
  - name: greetings.quickstart.lockstep.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: greeter-system, name: greeter, path: /validate}
    rules:
      - apiGroups: [quickstart.lockstep.dev]
        apiVersions: [v1]
        resources: [greetings]
        operations: [CREATE, UPDATE]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
  namespace: greeter-system
spec:
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      serviceAccountName: greeter
      containers:
        - name: operator
          # No such image exists. This stack is for the sandbox, where no container runs.
          image: registry.example.com/quickstart/greeter:1.0.0
          envFrom:
            - configMapRef: {name: greeter}
          ports:
            - {name: webhook, containerPort: 9443}
---
apiVersion: v1
kind: Service
metadata:
  name: greeter
  namespace: greeter-system
spec:
  selector: {app: greeter}
  ports:
    - {port: 443, targetPort: webhook}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
  namespace: greeter-system
data:
  DEFAULT_LANGUAGE: en
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: greeter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: greeter}
subjects:
  - {kind: ServiceAccount, namespace: greeter-system, name: greeter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: greeter
rules:
  - apiGroups: [quickstart.lockstep.dev]
    resources: [greetings]
    verbs: [get, list, watch]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: greeter
  namespace: greeter-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: greeter-system
