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
    keep Widget.example.com/shop/one; what it holds or serves cannot be listed: HTTP 403
    warning [not-pruned] Widget.example.com/shop/one has left the stack, but what it holds or serves cannot be listed: HTTP 403

- name: and a generated password
  installed: {Secret/generated: {stringData: {key: RANDOM}}, Secret/plain: {stringData: {key: known}}}
  run: uninstall
  plan: |
    keep Secret/shop/generated; it holds the only copy of key; --delete-data deletes it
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
    keep ConfigMap/shop/owner; it owns Secret/shop/child; --delete-data deletes it
    keep Secret/shop/child; it holds the only copy of key; --delete-data deletes it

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
    keep Namespace/shop; what it holds or serves cannot be listed: HTTP 500
    warning [not-pruned] Namespace/shop has left the stack, but what it holds or serves cannot be listed: HTTP 500

- name: or may be in an API group that does not answer
  first: *no-namespace
  installed: *namespace
  stale: [metrics.example.com]
  run: uninstall --delete-data
  plan: |
    keep Namespace/shop; what it holds or serves cannot be listed: the API group metrics.example.com does not answer
    warning [not-pruned] Namespace/shop has left the stack, but what it holds or serves cannot be listed: the API group metrics.example.com does not answer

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

- name: a webhook goes with its only backend
  installed: {Service/guard: {}}
  edits: {Webhook/guard: {}}
  run: uninstall
  plan: |
    delete ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard with consent; it would be left with no backend
    delete Service/shop/guard with consent

- name: a bundle that stays may need what goes
  installed: {ServiceAccount/web: {bundle: base}, Deployment/web: {spec: {template: {spec: {serviceAccountName: web}}}}}
  run: uninstall --only=base
  plan: |
    blocked [still-needed] the bundle site stays, and needs ServiceAccount/shop/web

- name: the keep marks of other tools hold too
  installed:
    ConfigMap/argo: {metadata: {annotations: {argocd.argoproj.io/sync-options: "Validate=false, Prune=false"}}}
    ConfigMap/argo-other: {metadata: {annotations: {argocd.argoproj.io/sync-options: Validate=false}}}
    ConfigMap/flux: {metadata: {labels: {kustomize.toolkit.fluxcd.io/prune: disabled}}}
    ConfigMap/cli-utils: {metadata: {annotations: {cli-utils.sigs.k8s.io/on-remove: keep}}}
    ConfigMap/kapp: {metadata: {annotations: {kapp.k14s.io/delete-strategy: orphan}}}
  run: uninstall --delete-data
  plan: |
    keep ConfigMap/shop/argo; it is marked argocd.argoproj.io/sync-options: Prune=false
    delete ConfigMap/shop/argo-other with consent
    keep ConfigMap/shop/cli-utils; it is marked cli-utils.sigs.k8s.io/on-remove: keep
    keep ConfigMap/shop/flux; it is marked kustomize.toolkit.fluxcd.io/prune: disabled
    keep ConfigMap/shop/kapp; it is marked kapp.k14s.io/delete-strategy: orphan

- name: a Secret that an operator filled is data
  installed: {Secret/filled: {}, Secret/empty: {}}
  edits: {Secret/filled: {by: an-operator, data: {token: bWFkZQ==}}}
  run: uninstall
  plan: |
    delete Secret/shop/empty with consent
    keep Secret/shop/filled; it holds the only copy of token; --delete-data deletes it

- name: and a custom resource with an operator's finalizer
  first: {CRD: {fields: [size]}}
  installed: {Widget/managed: {}, Widget/plain: {}}
  edits: {Widget/managed: {by: an-operator, metadata: {finalizers: [example.com/cleanup]}}}
  run: uninstall
  plan: |
    keep Widget.example.com/shop/managed; its operator's finalizer may delete what it stands for; --delete-data deletes it, while its operator runs
    delete Widget.example.com/shop/plain with consent

- name: what a pod uses stays, unless the pod has finished
  installed: {Claim/data: {}, ConfigMap/used: {}, ConfigMap/was-used: {}, Secret/used: {}, ServiceAccount/runner: {}}
  edits:
    Pod/running:
      spec:
        serviceAccountName: runner
        volumes:
          - {name: a, persistentVolumeClaim: {claimName: data}}
          - {name: b, configMap: {name: used}}
          - {name: c, secret: {secretName: used}}
    Pod/done: {spec: {volumes: [{name: b, configMap: {name: was-used}}]}, status: {phase: Succeeded}}
  run: uninstall --delete-data
  plan: |
    keep ConfigMap/shop/used; Pod/shop/running uses it; a later run deletes it
    delete ConfigMap/shop/was-used with consent
    keep PersistentVolumeClaim/shop/data; Pod/shop/running uses it; a later run deletes it
    keep Secret/shop/used; Pod/shop/running uses it; a later run deletes it
    keep ServiceAccount/shop/runner; Pod/shop/running uses it; a later run deletes it

- name: a pod that goes with its workload holds nothing back
  installed: {ConfigMap/used: {}, Deployment/web: {}}
  edits: {Pod/web: {owner: Deployment/web, spec: {volumes: [{name: b, configMap: {name: used}}]}}}
  run: uninstall
  plan: |
    delete ConfigMap/shop/used with consent
    delete Deployment.apps/shop/web with consent

- name: the claim of a pod's scratch volume is no data
  installed: {Deployment/web: {}}
  edits:
    Pod/web: {owner: Deployment/web}
    Claim/web-scratch: {metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: web, uid: Pod/shop/web, controller: true}]}}
  run: uninstall
  plan: |
    delete Deployment.apps/shop/web with consent; it takes 1 object with it: 1 PersistentVolumeClaim

- name: a webhook that would lose one of its backends blocks
  installed: {Service/guard: {}}
  edits:
    Webhook/guard:
      webhooks:
        - {name: one.example.com, clientConfig: {service: {namespace: shop, name: guard}}}
        - {name: two.example.com, clientConfig: {service: {namespace: shop, name: other}}}
  run: uninstall
  plan: |
    blocked [orphaned-webhook] ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard is left behind with no backend: it calls Service/shop/guard; the API server then rejects every write that it matches

- name: a webhook that the run points elsewhere lets its old Service go
  installed: {Webhook/guard: {}, Service/guard: {}}
  stack:
    Webhook/guard: {webhooks: [{name: new.example.com, clientConfig: {service: {namespace: shop, name: renamed}}}]}
    Service/renamed: {}
    Deployment/renamed: {}
  plan: |
    create Deployment.apps/shop/renamed (server)
    create Service/shop/renamed (server)
    update ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard (server)
    delete Service/shop/guard with consent

- name: but not while the stack's webhook still calls it
  installed: {Webhook/guard: {}, Service/guard: {}}
  stack: {Webhook/guard: {}}
  plan: |
    blocked [orphaned-webhook] ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard is left behind with no backend: it calls Service/shop/guard; the API server then rejects every write that it matches

- name: a CRD that the flag would not delete either says why
  installed: {CRD: {fields: [size]}, Widget/one: {}}
  stack: {Widget/one: {}}
  plan: |
    unchanged Widget.example.com/shop/one
    keep CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com; it would take Widget.example.com/shop/one with it, which is still in the stack

- name: a custom resource stays if it owns a marked one of another group
  first: {CRD: {fields: [size]}}
  installed: {Widget/app: {}}
  edits: {Instance/db: {owner: Widget/app, keep: true}}
  run: uninstall
  plan: |
    keep Widget.example.com/shop/app; it would take Instance.cloud.example/shop/db with it, which is marked helm.sh/resource-policy: keep

- name: a Secret that its operator would issue again holds nothing back
  installed: {Service/web: {}}
  edits: {Certificate/web: {owner: Service/web}, Secret/tls: {owner: Certificate/web, data: {key: bWFkZQ==}}}
  run: uninstall
  plan: |
    delete Service/shop/web with consent; it takes 1 object with it: 1 Secret

- name: an owner that the user may not list does not matter for someone else's Secret
  installed: {Service/web: {}}
  edits: {Instance/db: {}, Secret/login: {owner: Instance/db}}
  fails: &forbidden {list Instance: 403, may list instances: 403}
  run: uninstall
  plan: |
    delete Service/shop/web with consent

- name: but it does for a claim
  installed: {Service/web: {}}
  edits: {Instance/db: {}, Claim/data: {owner: Instance/db}}
  fails: *forbidden
  run: uninstall
  plan: |
    keep Service/shop/web; what it holds or serves cannot be listed: HTTP 403
    warning [not-pruned] Service/shop/web has left the stack, but what it holds or serves cannot be listed: HTTP 403

- name: an operator that goes before its resource is named first
  first: {CRD: {fields: [size]}}
  installed: {Widget/managed: {}, Deployment/operator: {}}
  edits: {Widget/managed: {by: an-operator, metadata: {finalizers: [example.com/cleanup]}}}
  run: uninstall
  plan: |
    keep Widget.example.com/shop/managed; its operator's finalizer may delete what it stands for; --delete-data deletes it, while its operator runs
    delete Deployment.apps/shop/operator with consent
    warning [orphaned-finalizer] Widget.example.com/shop/managed will stay, perhaps with no operator: Deployment.apps/shop/operator goes

- name: the pods of a StatefulSet whose replacement was cut short go with the stack
  installed: {StatefulSet/db: {}}
  entries: {StatefulSet/db: {state: pending, uid: null}}
  edits: {StatefulSet/db: null, Pod/db-0: {metadata: {generateName: db-}}}
  run: uninstall
  plan: |
    delete Pod/shop/db-0 with consent; its StatefulSet is gone
    forget StatefulSet.apps/shop/db
