name: gateway-api
description: The CRDs of the Gateway API's standard channel, with no controller
git: https://github.com/kubernetes-sigs/gateway-api
version: "^1"
tag: "v{version}"
manifests: config/crd/standard/*.yaml
requires:
  # For its ValidatingAdmissionPolicy.
  - {kubernetes: ">=1.30", when: ">=1.5"}
provides:
  - gateway.networking.k8s.io/v1/BackendTLSPolicy
  - gateway.networking.k8s.io/v1/Gateway
  - gateway.networking.k8s.io/v1/GatewayClass
  - gateway.networking.k8s.io/v1/GRPCRoute
  - gateway.networking.k8s.io/v1/HTTPRoute
  - gateway.networking.k8s.io/v1/ListenerSet
  - gateway.networking.k8s.io/v1/ReferenceGrant
  - gateway.networking.k8s.io/v1/TCPRoute
  - gateway.networking.k8s.io/v1/TLSRoute
  - gateway.networking.k8s.io/v1/UDPRoute
  - gateway.networking.k8s.io/v1beta1/Gateway
  - gateway.networking.k8s.io/v1beta1/GatewayClass
  - gateway.networking.k8s.io/v1beta1/HTTPRoute
  - gateway.networking.k8s.io/v1beta1/ReferenceGrant
