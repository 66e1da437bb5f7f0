# Live patches, which change someone else's object.

- name: a patch that does not hold yet
  first: {ConfigMap/theirs: {data: {colour: red}, by: an-operator}}
  livePatches: &blue {ConfigMap/theirs: {data: {colour: blue}}}
  run: diff
  plan: |
    patch ConfigMap/shop/theirs (server); it was last written by an-operator
      -  colour: red
      +  colour: blue

- name: one that holds
  first: {ConfigMap/theirs: {data: {colour: blue}}}
  livePatches: *blue
  plan: |
    unchanged ConfigMap/shop/theirs

- name: a target that is not there is waited for
  livePatches: *blue
  plan: |
    patch ConfigMap/shop/theirs (unchecked); it does not exist yet, and is waited for

- name: one that cannot be read is not taken for absent
  livePatches: *blue
  fails: {get ConfigMap: 500}
  plan: |
    patch ConfigMap/shop/theirs (unchecked); its live state is unknown: HTTP 500

- name: a refusal that may quote a Secret is left out
  first: {Secret/theirs: {}}
  livePatches: {Secret/theirs: {stringData: {key: value}}}
  fails: {try to patch: {code: 422, message: "invalid: hunter2"}}
  plan: |
    blocked [rejected] the API server refuses the patch for Secret/shop/theirs: its message is left out, as it may quote the Secret

- name: the stack's own object is no target
  stack: {ConfigMap/theirs: {}}
  livePatches: *blue
  plan: |
    blocked [conflicting-definitions] a live patch targets ConfigMap/shop/theirs, which this stack installs itself

- name: nor is a kind that nothing serves
  livePatches: {Gadget/one: {spec: {}}}
  plan: |
    blocked [missing-api] a live patch targets the kind Gadget, which the cluster does not serve

- name: an absent field is not taken for false
  first: {ServiceAccount/theirs: {}}
  livePatches: {ServiceAccount/theirs: {automountServiceAccountToken: false}}
  plan: |
    patch ServiceAccount/shop/theirs (server); it was last written by kubectl-edit

- name: nor a map for a part of it
  first: {Service/theirs: {spec: {selector: {tier: front}}}}
  livePatches: {Service/theirs: [{op: replace, path: /spec/selector, value: {app: theirs}}]}
  run: diff
  plan: |
    patch Service/shop/theirs (server); it was last written by kubectl-edit
      -    tier: front

- name: a test that fails blocks a patch that never applied
  first: {ConfigMap/theirs: {data: {colour: green}}}
  livePatches: &guarded
    ConfigMap/theirs: [{op: test, path: /data/colour, value: red}, {op: replace, path: /data/colour, value: blue}]
  plan: |
    blocked [rejected] the patch for ConfigMap/shop/theirs does not apply: its `test` of /data/colour fails

- name: but not one whose effect is there
  first: {ConfigMap/theirs: {data: {colour: blue}}}
  livePatches: *guarded
  plan: |
    unchanged ConfigMap/shop/theirs

- name: a patch that cannot be tried is not unchanged
  first: {ServiceAccount/theirs: {}}
  livePatches: {ServiceAccount/theirs: {automountServiceAccountToken: false}}
  fails: {try to patch: 500}
  plan: |
    patch ServiceAccount/shop/theirs (unchecked); it was last written by kubectl-edit

- name: someone else's value in a Secret is data
  first: &login {Secret/theirs: {data: {password: b2xk}}}
  livePatches: &overwrite {Secret/theirs: {stringData: {password: new, user: me}}}
  plan: &refused |
    blocked [data-loss] patching Secret/shop/theirs would lose data; it loses its present values of password

- name: which can be given up
  first: *login
  livePatches: *overwrite
  run: --delete-data
  plan: |
    patch Secret/shop/theirs (server) with consent; it was last written by kubectl-edit; it loses its present values of password

- name: unless it is marked
  first: {Secret/theirs: {data: {password: b2xk}, keep: true}}
  livePatches: {Secret/theirs: {data: {password: null}}}
  run: --delete-data
  plan: *refused

- name: a value that a live patch set is not
  first: {Secret/theirs: {data: {password: b2xk}, by: lockstep-patch}}
  livePatches: *overwrite
  plan: |
    patch Secret/shop/theirs (server)

- name: a scale-down that deletes claims
  first:
    StatefulSet/db: {spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}
    Claim/data-db-1: {}
  livePatches: {StatefulSet/db: {spec: {replicas: 1}}}
  plan: |
    blocked [data-loss] patching StatefulSet.apps/shop/db would lose data; scaling it down deletes the claims data-db-1

- name: a CRD that drops a field in use
  first: &widgets {CRD: {fields: [size]}, Widget/one: {spec: {size: 1}}}
  livePatches: &narrow
    CustomResourceDefinition/widgets.example.com:
      - {op: remove, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size}
  plan: |
    blocked [data-loss] patching CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com would lose data; its objects lose values: in v1, spec.size is removed, and is set in Widget.example.com/shop/one

- name: or whose objects cannot be seen
  first: *widgets
  livePatches: *narrow
  fails: {list Widget: 403}
  run: --delete-data
  plan: |
    blocked [data-loss] patching CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com would lose data; its objects lose values: in v1, spec.size is removed; the live objects could not be read, and may set it
