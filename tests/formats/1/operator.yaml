description: A bundle file
git: file:///example/operator
tag: "v{version}"
manifests: [elsewhere]
versions: [{when: "<2", kustomize: deploy/plain}]
images:
  - {name: "127.0.0.1:5055/operator", tag: "v{version}", replaces: controller}
  - {name: auto, pin: false}
