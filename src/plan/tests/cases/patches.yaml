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
