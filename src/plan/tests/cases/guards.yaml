# What blocks a plan.

- name: data is not replaced
  installed: {Claim/data: {}}
  stack: &new-claim {Claim/data: {spec: {accessModes: [ReadWriteMany]}}}
  fails: &immutable {try to apply: {code: 422, message: invalid, details: {causes: [{field: spec, message: field is immutable}]}}}
  plan: |
    blocked [data-loss] PersistentVolumeClaim/shop/data would have to be replaced, and it holds data; spec cannot be changed in place

- name: unless that is asked for
  installed: {Claim/data: {}}
  stack: *new-claim
  fails: *immutable
  run: --delete-data
  plan: |
    replace PersistentVolumeClaim/shop/data (server) with consent; spec cannot be changed in place

- name: a keep mark holds against the flag
  installed: {Claim/data: {}}
  edits: {Claim/data: {keep: true}}
  stack: *new-claim
  fails: *immutable
  run: --delete-data
  plan: |
    blocked [data-loss] PersistentVolumeClaim/shop/data would have to be replaced, and it holds data; it or its data is marked helm.sh/resource-policy: keep; spec cannot be changed in place

- name: a claim that a pod uses is not replaced
  installed: {Claim/data: {}}
  edits: {Pod/web: {spec: {nodeName: one, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}}
  stack: *new-claim
  fails: *immutable
  run: --delete-data
  plan: |
    blocked [claim-in-use] PersistentVolumeClaim/shop/data would have to be replaced, and Pod/shop/web uses it

- name: the owner of an owner of data is not replaced
  installed: {Job/a: {}}
  edits: {Pod/a: {owner: Job/a}, Claim/data: {owner: Pod/a}}
  stack: {Job/a: {spec: {backoffLimit: 1}}}
  plan: |
    blocked [data-loss] Job.batch/shop/a would have to be replaced, and it owns PersistentVolumeClaim/shop/data; it runs again

- name: nothing is deleted for a successor that the server refuses
  installed: {Job/a: {}}
  stack: {Job/a: {spec: {backoffLimit: 1}}}
  fails: {try to create: {code: 422, message: it is invalid}}
  plan: |
    blocked [rejected] the API server refuses Job.batch/shop/a: it is invalid

- name: a scale-down that deletes claims
  installed: &two {StatefulSet/db: {spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}}
  edits: &claims {Claim/data-db-0: {}, Claim/data-db-1: {}}
  stack: &one {StatefulSet/db: {spec: {replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}}
  plan: |
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete`, so scaling it down deletes the claims data-db-1

- name: it needs consent beside the flag
  installed: *two
  edits: *claims
  stack: *one
  run: --delete-data
  plan: |
    update StatefulSet.apps/shop/db (server) with consent; scaling it down deletes the claims data-db-1

- name: and never deletes a marked claim
  installed: *two
  edits: {Claim/data-db-1: {keep: true}}
  stack: *one
  run: --delete-data
  plan: |
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete`, so scaling it down deletes the claims data-db-1; it or its data is marked helm.sh/resource-policy: keep

- name: with no such claim nothing is lost
  installed: *two
  stack: *one
  plan: |
    update StatefulSet.apps/shop/db (server)

- name: a claim that cannot be read may be there
  installed: *two
  stack: *one
  fails: {get PersistentVolumeClaim: 500}
  plan: |
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete`, so scaling it down deletes the claims data-db-1

- name: a StatefulSet that cannot be read may be scaled down
  installed: *two
  stack: *one
  fails: {get StatefulSet: 500, list StatefulSet: 500}
  run: --delete-data
  plan: |
    warning [unreadable] 1 object could not be read, so drift there is not seen; StatefulSet.apps/shop/db: HTTP 500
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete` and cannot be read, so this run might delete claims; its live state is unknown: HTTP 500

- name: a CRD keeps a field that an object sets
  installed: &size {CRD: {fields: [size]}}
  edits: {Widget/one: {spec: {size: 1}}}
  stack: &depth {CRD: {fields: [depth]}}
  plan: |
    blocked [crd-field-in-use] CRD widgets.example.com drops or retypes fields that live objects use; in v1, spec.size is removed, and is set in Widget.example.com/shop/one

- name: or may set
  installed: *size
  stack: *depth
  fails: {list Widget: 500}
  plan: |
    blocked [crd-field-in-use] CRD widgets.example.com drops or retypes fields that live objects use; in v1, spec.size is removed; the live objects could not be read, and may set it

- name: or whose old schema cannot be read
  installed: *size
  stack: *depth
  fails: {get CustomResourceDefinition: 500}
  plan: |
    blocked [crd-field-in-use] CRD widgets.example.com cannot be read, so the new one may drop fields that live objects use

- name: a denial blocks
  stack: {Secret/a: {stringData: {key: hunter2-new}}}
  fails: {try: {code: 403, message: "a webhook denied the request"}}
  plan: |
    blocked [rejected] the API server refuses Secret/shop/a: a webhook denied the request

- name: a denial that the run may cure only warns
  stack: {ConfigMap/a: {}, ConfigMap/quota: {}}
  fails: {try to apply ConfigMap/shop/a: {code: 403, message: "a webhook denied the request: see quota"}}
  plan: |
    create ConfigMap/shop/a (schema)
    create ConfigMap/shop/quota (server)
    warning [rejected] the API server refuses ConfigMap/shop/a: a webhook denied the request: see quota

- name: missing permissions block an install, as one list
  installed: {Secret/old: {}}
  stack: {Deployment/web: {}}
  fails: &forbidden {"may * *": 403, may patch deployments: 403, may delete secrets: 403}
  plan: |
    blocked [permissions] these credentials lack permissions that the run needs; delete secrets in shop; patch deployments.apps in shop

- name: and only warn in a preview
  stack: {Deployment/web: {}}
  fails: *forbidden
  run: plan
  plan: |
    create Deployment.apps/shop/web (server)
    warning [permissions] these credentials lack permissions that `install` would need; patch deployments.apps in shop

- name: the inventory needs its Namespace
  first: {Namespace/kube-system: null}
  stack: {ConfigMap/a: {}}
  plan: |
    blocked [missing-namespace] the Namespace kube-system, for the inventory, does not exist
