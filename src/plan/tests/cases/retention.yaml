# What has left the stack.

- name: an object that has left is deleted, and one that is gone is forgotten
  installed: {ConfigMap/stays: {}, ConfigMap/leaves: {}, ConfigMap/gone: {}, Job/ended: {}}
  edits: {ConfigMap/gone: null}
  stack: {ConfigMap/stays: {}}
  plan: |
    unchanged ConfigMap/shop/stays
    delete ConfigMap/shop/leaves with consent
    delete Job.batch/shop/ended
    forget ConfigMap/shop/gone

- name: data stays
  first: &no-namespace {Namespace/shop: null}
  installed: &data {Namespace/shop: {}, Claim/data: {}, CRD: {fields: [size]}}
  edits: {Widget/one: {}}
  run: uninstall
  plan: |
    keep PersistentVolumeClaim/shop/data; it holds data; --delete-data deletes it
    keep CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com; it has 1 object; --delete-data deletes it
    keep Namespace/shop; it holds data; --delete-data deletes it

- name: unless that is asked for, and then what goes along is counted
  first: *no-namespace
  installed: *data
  edits: {Widget/one: {}}
  run: uninstall --delete-data
  plan: |
    delete PersistentVolumeClaim/shop/data with consent
    delete CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com with consent; it takes 1 object with it: 1 Widget
    delete Namespace/shop with consent; it takes 2 objects with it: 1 PersistentVolumeClaim, 1 Widget

- name: a keep mark holds against the flag, and keeps the Namespace too
  first: *no-namespace
  installed: {Namespace/shop: {}, ConfigMap/a: {keep: true}}
  run: uninstall --delete-data
  plan: |
    keep ConfigMap/shop/a; it is marked helm.sh/resource-policy: keep
    keep Namespace/shop; it would take ConfigMap/shop/a with it, which is marked helm.sh/resource-policy: keep

- name: an owner of data stays
  installed: {ConfigMap/owner: {}}
  edits: {Claim/data: {owner: ConfigMap/owner}}
  run: uninstall
  plan: |
    keep ConfigMap/shop/owner; it owns PersistentVolumeClaim/shop/data; --delete-data deletes it

- name: so does a StatefulSet that deletes its claims
  installed: {StatefulSet/db: {spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}}
  run: uninstall
  plan: |
    keep StatefulSet.apps/shop/db; it deletes its claims; --delete-data deletes it

- name: and a custom resource while claims cannot be listed
  first: {CRD: {fields: [size]}}
  installed: {Widget/one: {}}
  fails: {list PersistentVolumeClaim: 403}
  run: uninstall
  plan: |
    keep Widget.example.com/shop/one; it may own data that cannot be listed with these credentials; --delete-data deletes it

- name: and a generated password beside a claim
  installed: {Secret/generated: {stringData: {key: RANDOM}}, Secret/plain: {stringData: {key: known}}}
  edits: {Claim/data: {}}
  run: uninstall
  plan: |
    keep Secret/shop/generated; it holds generated values, which the claims beside it may need; --delete-data deletes it
    delete Secret/shop/plain with consent

- name: and an owner of what is still in the stack
  installed: {ConfigMap/owner: {}, Secret/child: {}}
  edits: {Secret/child: {owner: ConfigMap/owner}}
  stack: {Secret/child: {}}
  plan: |
    unchanged Secret/shop/child
    keep ConfigMap/shop/owner; it would take Secret/shop/child with it, which is still in the stack

- name: and an owner of what is kept
  installed: {ConfigMap/owner: {}, Secret/child: {stringData: {key: RANDOM}}}
  edits: {Secret/child: {owner: ConfigMap/owner}, Claim/data: {}}
  run: uninstall
  plan: |
    keep ConfigMap/shop/owner; it would take Secret/shop/child with it, which is kept
    keep Secret/shop/child; it holds generated values, which the claims beside it may need; --delete-data deletes it

- name: a Namespace that holds another stack's object stays
  first: *no-namespace
  installed: &namespace {Namespace/shop: {}}
  otherStack: {ConfigMap/guest: applied}
  run: uninstall --delete-data
  plan: |
    keep Namespace/shop; it would take ConfigMap/shop/guest with it, which belongs to another stack

- name: so does one whose contents cannot be listed
  first: *no-namespace
  installed: *namespace
  fails: {list Secret: 500}
  run: uninstall --delete-data
  plan: |
    keep Namespace/shop; what it holds cannot be listed: HTTP 500

- name: or may be in an API group that does not answer
  first: *no-namespace
  installed: *namespace
  stale: [metrics.example.com]
  run: uninstall --delete-data
  plan: |
    keep Namespace/shop; what it holds cannot be listed: the API group metrics.example.com does not answer

- name: a Namespace that was there before is never deleted
  installed: *namespace
  run: uninstall --delete-data
  plan: |
    forget Namespace/shop

- name: what cannot be read is not forgotten
  installed: {ConfigMap/a: {}}
  fails: {get: 500, list ConfigMap: 500}
  run: uninstall
  plan: |
    warning [not-pruned] ConfigMap/shop/a has left the stack, but cannot be read: HTTP 500

- name: another object of the same name is left alone
  installed: {ConfigMap/a: {}}
  edits: {ConfigMap/a: {metadata: {uid: another}}}
  run: uninstall
  plan: |
    forget ConfigMap/shop/a
    warning [not-pruned] ConfigMap/shop/a has left the stack, and is no longer the object that lockstep made

- name: what has an operator's finalizer goes before its operator
  installed: {ConfigMap/held: {metadata: {finalizers: [example.com/clean-up]}}, ServiceAccount/operator: {}, Deployment/operator: {spec: {template: {spec: {serviceAccountName: operator}}}}}
  run: uninstall
  plan: |
    delete ConfigMap/shop/held with consent
    delete Deployment.apps/shop/operator with consent
    delete ServiceAccount/shop/operator with consent

- name: a webhook that loses its backend is named
  installed: {Service/guard: {}}
  edits: {Webhook/guard: {}}
  run: uninstall
  plan: |
    delete Service/shop/guard with consent
    warning [orphaned-webhook] ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard is left behind with no backend: it calls Service/shop/guard; the API server then rejects every write that it matches

- name: a bundle that stays may need what goes
  installed: {ServiceAccount/web: {bundle: base}, Deployment/web: {spec: {template: {spec: {serviceAccountName: web}}}}}
  run: uninstall --only=base
  plan: |
    blocked [still-needed] the bundle site stays, and needs ServiceAccount/shop/web
