name: sample
lockfile: lockstep.lock
context: lab
assumes: [route.openshift.io/v1/Route]
mirrors: {"127.0.0.1:5055": registry.example.com/copy}
allow: [{check: service-port, object: Service/demo/legacy, reason: never called}]
bundles:
  - use: ./operator.yaml
    version: "^1.2"
    namespace: operator
    bootstrap: false
    provides: [made.example.com/v1/Gadget]
    requires: [{kubernetes: ">=1.30"}, {api: route.openshift.io/v1/Route, when: ">=1"}]
    ready:
      - {target: {kind: Widget}, condition: Ready}
      - {target: {group: made.example.com}, field: /status/phase, equals: Done}
      - {target: {kind: Pod, namespace: operator, name: operator}, wait: false}
    ignore: [{target: {kind: Pod}, fields: [/metadata/labels]}]
    patches:
      - {target: {kind: Pod}, merge: {metadata: {labels: {patched: "yes"}}}}
      - {target: {kind: Pod}, json: [{op: add, path: /spec/hostPID, value: no}]}
      - {target: {kind: Service, namespace: demo, name: legacy}, merge: {spec: {ports: [{port: 80}]}}, live: true}
  - name: settings
    git: file:///example/operator
    ref: main
    requires: [{bundle: operator, version: ">=1"}]
    helm: {chart: deploy/chart, releaseName: shop, values: {size: 3}}
