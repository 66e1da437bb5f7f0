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
    blocked [data-loss] PersistentVolumeClaim/shop/data would have to be replaced, and it is marked helm.sh/resource-policy: keep; spec cannot be changed in place

- name: a claim that a pod uses is not replaced
  installed: {Claim/data: {}}
  edits: {Pod/web: {spec: {nodeName: one, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}}
  stack: *new-claim
  fails: *immutable
  run: --delete-data
  plan: |
    blocked [claim-in-use] PersistentVolumeClaim/shop/data would have to be replaced, and Pod/shop/web uses it; spec cannot be changed in place

- name: the owner of an owner of data is not replaced
  installed: {Job/a: {}}
  edits: {Pod/a: {owner: Job/a}, Claim/data: {owner: Pod/a}}
  stack: {Job/a: {task: new}}
  plan: |
    blocked [data-loss] Job.batch/shop/a would have to be replaced, and it owns PersistentVolumeClaim/shop/data; it has run before, and runs again

- name: nothing is deleted for a successor that the server refuses
  installed: {Job/a: {}}
  stack: {Job/a: {task: new}}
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
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete`, so scaling it down deletes the claims data-db-1; data-db-1 is marked helm.sh/resource-policy: keep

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
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete`, so scaling it down deletes the claims data-db-1; data-db-1 may have a keep mark, and cannot be read: HTTP 500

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
    blocked [permissions] these credentials lack permissions that the run needs; delete secrets in kube-system; delete secrets in shop; patch deployments.apps in shop

- name: and only warn in a preview
  stack: {Deployment/web: {}}
  fails: *forbidden
  run: plan
  plan: |
    create Deployment.apps/shop/web (server)
    warning [permissions] these credentials lack permissions that `install` would need; delete secrets in kube-system; patch deployments.apps in shop

- name: the inventory needs its Namespace
  first: {Namespace/kube-system: null}
  stack: {ConfigMap/a: {}}
  plan: |
    blocked [missing-namespace] the Namespace kube-system, for the inventory, does not exist

- name: a generated password that is gone is not made anew beside a claim
  installed: {Secret/login: &login {stringData: {password: RANDOM}}}
  edits: {Secret/login: null, Claim/data: {}}
  plan: |
    blocked [data-loss] Secret/shop/login: its generated values of password are gone, and the claims beside it may need them

- name: but it is where there is no claim
  installed: {Secret/login: *login}
  edits: {Secret/login: null}
  plan: |
    create Secret/shop/login (server); it was deleted

- name: or with --delete-data and consent
  installed: {Secret/login: *login}
  edits: {Secret/login: null, Claim/data: {}}
  run: --delete-data
  plan: |
    create Secret/shop/login (server) with consent; it was deleted; its generated values of password are gone, and the claims beside it may need them

- name: a generated password is not dropped with its key
  installed: {Secret/login: *login}
  stack: {Secret/login: {stringData: {db-password: RANDOM}}}
  plan: |
    blocked [data-loss] Secret/shop/login: it loses its present values of password, of which there is no other copy

- name: nor overwritten with a given one
  installed: {Secret/login: *login}
  stack: {Secret/login: {stringData: {password: given}}}
  plan: |
    blocked [data-loss] Secret/shop/login: it loses its present values of password, of which there is no other copy

- name: nor written at all while it cannot be read
  installed: {Secret/login: *login}
  fails: {get Secret: 403, list Secret: 403}
  plan: |
    warning [unreadable] 1 object could not be read, so drift there is not seen; Secret/shop/login: HTTP 403; nor is a new value in the input for 1 Secret: only the live ones could tell
    blocked [data-loss] Secret/shop/login has generated values and cannot be read, so this run might overwrite them

- name: a Secret that is replaced keeps its generated password
  installed: {Secret/login: *login}
  stack: {Secret/login: {type: example.com/login, stringData: {password: RANDOM}}}
  plan: |
    replace Secret/shop/login (server) with consent; type cannot be changed in place

- name: but not what an operator added
  installed: {Secret/login: {}}
  edits: {Secret/login: {by: an-operator, data: {token: bWFkZQ==}}}
  stack: {Secret/login: {type: example.com/login}}
  plan: |
    blocked [data-loss] Secret/shop/login would have to be replaced, and it holds the only copy of token; type cannot be changed in place

- name: a custom resource is not replaced
  first: {CRD: {fields: [size]}}
  installed: {Widget/one: {spec: {size: 1}}}
  stack: {Widget/one: {spec: {size: 2}}}
  fails: *immutable
  plan: |
    blocked [data-loss] Widget.example.com/shop/one would have to be replaced, and its operator may delete what it stands for; spec cannot be changed in place

- name: an owner is not replaced while what it may own cannot be listed
  installed: {Job/a: {}}
  stack: {Job/a: {task: new}}
  fails: {list PersistentVolumeClaim: 403}
  run: --delete-data
  plan: |
    blocked [data-loss] Job.batch/shop/a would have to be replaced, and what it holds or serves cannot be listed: HTTP 403; it has run before, and runs again

- name: nor a claim while its pods cannot be
  installed: {Claim/data: {}}
  stack: {Claim/data: {spec: {accessModes: [ReadWriteMany]}}}
  fails: {list Pod: 500}
  run: --delete-data
  plan: |
    blocked [data-loss] PersistentVolumeClaim/shop/data would have to be replaced, and what it holds or serves cannot be listed: HTTP 500; spec.accessModes cannot be changed in place

- name: a StatefulSet is made again around its pods, and its claims grow where their class allows
  first: {StorageClass/grows: {allowVolumeExpansion: true}, StorageClass/fixed: {}}
  installed: {StatefulSet/db: {spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: &deleted {whenDeleted: Delete}}}}
  edits: {Claim/data-db-0: {spec: {storageClassName: grows}}, Claim/data-db-1: {spec: {storageClassName: fixed}}}
  stack:
    StatefulSet/db:
      spec:
        replicas: 2
        persistentVolumeClaimRetentionPolicy: *deleted
        volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]
  plan: |
    replace StatefulSet.apps/shop/db (server) with consent; spec.volumeClaimTemplates cannot be changed in place; its pods keep running, and the new one takes them over; its claims grow: data-db-0
    warning [claim-size] 1 claim of StatefulSet.apps/shop/db cannot grow to the size in its template; PersistentVolumeClaim/shop/data-db-1: StorageClass.storage.k8s.io/fixed does not allow expansion

- name: a webhook that the run may have to withdraw needs the right to delete it
  stack: {Webhook/guard: {}, Service/guard: {}, Deployment/guard: {}}
  fails: {may *: 403, may delete validatingwebhookconfigurations: 403}
  plan: |
    blocked [permissions] these credentials lack permissions that the run needs; delete validatingwebhookconfigurations.admissionregistration.k8s.io

- name: and an uninstall the right to delete the inventory
  installed: {Service/a: {}}
  fails: {may *: 403, may delete configmaps: 403}
  run: uninstall
  plan: |
    blocked [permissions] these credentials lack permissions that the run needs; delete configmaps in kube-system

- name: a migration needs the right to write the objects and the CRD's status
  installed: {CRD: {spec: {versions: [{name: v0, served: true, storage: true}, {name: v1, served: true, storage: false}]}}}
  stack: {CRD: {fields: [size]}}
  fails: {may *: 403, may patch widgets: 403, may patch customresourcedefinitions/status: 403}
  run: plan
  plan: |
    update CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com (server); first, its objects are migrated from v0 to v1
    warning [crd-storage-moves] the storage version moves: widgets.example.com from v0 to v1
    warning [permissions] these credentials lack permissions that `install` would need; patch customresourcedefinitions/status.apiextensions.k8s.io; patch widgets.example.com

- name: a StatefulSet does not keep pods that lack one of its volumes
  installed: {StatefulSet/db: {}}
  stack: {StatefulSet/db: {spec: {volumeClaimTemplates: [{metadata: {name: logs}, spec: {accessModes: [ReadWriteOnce]}}]}}}
  plan: |
    replace StatefulSet.apps/shop/db (server) with consent, restarts; spec.volumeClaimTemplates cannot be changed in place
