# Each way to lose something has a scenario of its own, so that no guard stands in for another.

- &cluster
  name: an upgrade that loses nothing
  installed: &installed
    Claim/uploads: {}
    StatefulSet/db: {spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: &deletes {whenScaled: Delete, whenDeleted: Delete}}}
    CRD: {fields: [size, age]}
    Secret/password: {stringData: {password: RANDOM}}
    Secret/licence: {keep: true, stringData: {key: paid}}
    Secret/filled: {}
    ConfigMap/owner: {}
    ConfigMap/plain: {data: {colour: red}}
    Namespace/shop: {}
  first: {Namespace/shop: null}
  edits:
    Claim/data-db-0: {}
    Claim/data-db-1: {}
    Widget/live: {spec: {size: 3}}
    Secret/filled: {by: an-operator, data: {token: bWFkZQ==}}
    Deployment/between: {owner: ConfigMap/owner}
    Claim/owned: {owner: Deployment/between}
    Secret/theirs: {by: helm, data: {password: b2xk}}
    ConfigMap/theirs: {by: kubectl-create, data: {colour: red}}
  otherStack: {ConfigMap/neighbour: applied}
  protected:
    [Claim/uploads, Claim/data-db-0, Claim/data-db-1, Claim/owned, Widget/live, Secret/password, Secret/licence, Secret/filled,
     Secret/theirs, ConfigMap/neighbour]
  stack: {<<: *installed, ConfigMap/plain: {data: {colour: blue}}, Secret/password: {metadata: {labels: {new: label}}, stringData: {password: RANDOM}}}
  plan: succeeds

- <<: *cluster
  name: all that holds data leaves the stack
  stack: {ConfigMap/new: {}}

- <<: *cluster
  name: the StatefulSet is scaled down
  stack: {<<: *installed, StatefulSet/db: {spec: {replicas: 1, persistentVolumeClaimRetentionPolicy: *deletes}}}
  plan: blocked

- <<: *cluster
  name: the StatefulSet is replaced, and cannot keep its pods
  stack:
    <<: *installed
    StatefulSet/db:
      spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: *deletes, selector: {matchLabels: &other {app: other}}, template: {metadata: {labels: *other}}}
  plan: blocked

- <<: *cluster
  name: the claim is replaced
  stack: {<<: *installed, Claim/uploads: {spec: {accessModes: [ReadWriteMany]}}}
  plan: blocked

- <<: *cluster
  name: the CRD loses a field that is in use
  stack: {<<: *installed, CRD: {fields: [age]}}
  plan: blocked

- <<: *cluster
  name: the generated password is dropped
  stack: {<<: *installed, Secret/password: {stringData: {user: admin}}}
  plan: blocked

- <<: *cluster
  name: the generated password's Secret is replaced
  stack: {<<: *installed, Secret/password: {type: example.com/login, stringData: {password: RANDOM}}}

- <<: *cluster
  name: the kept Secret is replaced
  stack: {<<: *installed, Secret/licence: {type: example.com/licence, keep: true, stringData: {key: other}}}
  plan: blocked

- <<: *cluster
  name: a value is given where an operator made one
  stack: {<<: *installed, Secret/filled: {stringData: {token: given}}}
  plan: blocked

- <<: *cluster
  name: someone else's object is in the way
  stack: {<<: *installed, Secret/theirs: {stringData: {password: new}}}
  plan: blocked

- <<: *cluster
  name: an adoption that keeps a generated value
  stack: {<<: *installed, Secret/theirs: {stringData: {password: RANDOM}}, ConfigMap/theirs: {data: {colour: blue}}}
  run: --adopt

- <<: *cluster
  name: an adoption that overwrites a value
  stack: {<<: *installed, Secret/theirs: {stringData: {password: new}}}
  run: --adopt
  plan: blocked

- <<: *cluster
  name: an adoption from the other stack
  stack: {<<: *installed, ConfigMap/neighbour: {data: {colour: blue}}}
  run: --adopt
  plan: blocked

- <<: *cluster
  name: the inventory is lost
  lostInventory: true

- <<: *cluster
  name: an uninstall
  run: uninstall

- <<: *cluster
  name: a rollback
  upgraded: {<<: *installed, ConfigMap/since: {}, Claim/since: {}, Secret/since: {stringData: {password: RANDOM}}}
  run: rollback 1
