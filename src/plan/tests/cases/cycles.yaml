# A stack that has no order.

- name: a cycle hides no other finding
  stack: &circle
    ConfigMap/a: {metadata: {annotations: {config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/b}}}
    ConfigMap/b: {metadata: {annotations: {config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/a}}}
    ConfigMap/c: {date: {}}
  plan: &both |
    blocked [cycle] these objects wait for each other in a circle; ConfigMap/shop/a (stack.yaml) waits for ConfigMap/shop/b: its depends-on annotation names this; ConfigMap/shop/b (stack.yaml) waits for ConfigMap/shop/a: its depends-on annotation names this
    blocked [unknown-field] ConfigMap/shop/c: `date` is not a known field

- name: nor when bundles are chosen
  stack: *circle
  run: --only=site
  plan: *both
