# A comment
name: demo
lockfile: a.lock
context: lab
kubernetes: 1.34
assumes: [a.test/v1/Route]
mirrors: {quay.io: m.test/quay}
allow: [{check: service-port, object: Service/a/b, reason: c}]
bundles:
  - name: a
    git: https://u:p@example.com/a.git
    version: "^1.4"
    tag: "v{version}"
    kustomize: config/{version}
    images: [{name: quay.io/a/b, tag: "{shortCommit}", replaces: c, pin: true}]
    requires: [{bundle: b, version: ">=1"}, {api: v1/Pod, when: ">=1.2, <2"}, {kubernetes: ">=1.30"}]
    versions: [{when: "<0.3", manifests: [a, "b/*"]}]
  - name: b
    namespace: b
    helm: {repo: "oci://example.com/c", chart: c, values: {a: yes}, valuesFromEnv: {a.b: KEY}}
