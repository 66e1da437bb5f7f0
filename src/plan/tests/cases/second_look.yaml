# What is judged again, because the cluster may have changed since the plan.

- name: what got a keep mark or a claim is not pruned
  installed: {ConfigMap/marked: {}, ConfigMap/owner: {}, ConfigMap/plain: {}, Secret/stays: {}}
  stack: {Secret/stays: {}}
  later: {ConfigMap/marked: {keep: true}, Claim/data: {owner: ConfigMap/owner}}
  plan: |
    keep ConfigMap/shop/marked; it is marked helm.sh/resource-policy: keep
    keep ConfigMap/shop/owner; it owns PersistentVolumeClaim/shop/data; --delete-data deletes it
    delete ConfigMap/shop/plain with consent

- name: nor replaced
  installed: {Job/marked: {}, Job/owner: {}, Job/plain: {}}
  stack: {Job/marked: &changed {task: new}, Job/owner: *changed, Job/plain: *changed}
  later: {Job/marked: {keep: true}, Claim/data: {owner: Job/owner}}
  plan: |
    blocked [data-loss] Job.batch/shop/marked would have to be replaced, and it is marked helm.sh/resource-policy: keep; it has run before, and runs again
    blocked [data-loss] Job.batch/shop/owner would have to be replaced, and it owns PersistentVolumeClaim/shop/data; it has run before, and runs again
    replace Job.batch/shop/plain

- name: consent to lose one claim is none to lose two
  installed: {StatefulSet/db: {spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: &delete {whenScaled: Delete}}}}
  edits: {Claim/data-db-1: {}}
  stack: {StatefulSet/db: {spec: {replicas: 1, persistentVolumeClaimRetentionPolicy: *delete}}}
  later: {StatefulSet/db: {spec: {replicas: 3}}, Claim/data-db-2: {}}
  run: --delete-data
  plan: |
    blocked [data-loss] StatefulSet.apps/shop/db has `whenScaled: Delete`, so scaling it down deletes the claims data-db-1, data-db-2

- name: what appeared is written over only if Kubernetes or an object of the stack made it, and it is no data
  installed: {Deployment/operator: {}}
  stack:
    {Deployment/operator: {}, ConfigMap/by-terraform: {}, ConfigMap/by-kubernetes: {}, ConfigMap/owned: {}, Secret/owned: {}, Claim/owned: {}}
  later:
    ConfigMap/by-terraform: {by: Terraform}
    ConfigMap/by-kubernetes: {by: kube-controller-manager}
    ConfigMap/owned: &owned {by: an-operator, owner: Deployment/operator}
    Secret/owned: {by: an-operator, owner: Deployment/operator, data: {key: bWFkZQ==}}
    Claim/owned: *owned
  plan: |
    create ConfigMap/shop/by-kubernetes
    error [] it exists already, managed by Terraform
    create ConfigMap/shop/owned
    error [] it exists already, managed by an-operator
    error [] it exists already, managed by an-operator

- name: a watch does not undo another run
  installed: {ConfigMap/a: {data: {colour: red}}}
  anotherRun: {ConfigMap/a: {data: {colour: blue}}}
  plan: |
    blocked [superseded] another run has changed or removed the stack demo; going on would undo that, since the input was read only once

- name: but goes on after one that only repaired drift
  installed: {ConfigMap/a: {}}
  edits: {ConfigMap/a: null}
  entries: {ConfigMap/a: {uid: earlier}}
  anotherRun: {ConfigMap/a: {}}
  plan: |
    unchanged ConfigMap/shop/a

- name: a generated password that has changed since the plan is not overwritten
  installed: {Secret/login: {stringData: {password: RANDOM}}}
  stack: {Secret/login: {stringData: {password: RANDOM, user: admin}}}
  later: {Secret/login: {data: {password: cm90YXRlZA==}}}
  plan: |
    error [] its generated values have changed since the plan, and would be overwritten
