# What is saved before the first write, and what `status` makes of an inventory.

- name: whatever may change has no hash, and whatever may be created has no uid
  installed: {ConfigMap/changed: {}, ConfigMap/same: {}, ConfigMap/leaves: {}, Job/replaced: {}}
  stack:
    ConfigMap/changed: {data: {a: b}}
    ConfigMap/same: {}
    Job/replaced: {task: new}
    Secret/new: {stringData: {key: RANDOM}}
  run: inventory
  plan: |
    update ConfigMap/shop/changed (server)
    unchanged ConfigMap/shop/same
    replace Job.batch/shop/replaced (server) with consent; it has run before, and runs again
    create Secret/shop/new (server); it gets a new random value in /data/key
    delete ConfigMap/shop/leaves with consent
    entry ConfigMap/shop/changed in site: applied uid
    entry ConfigMap/shop/leaves in site: applied uid hash
    entry ConfigMap/shop/same in site: applied uid hash
    entry Job.batch/shop/replaced in site: pending
    entry Secret/shop/new in site: pending generated

- name: what a killed run may have changed is compared again
  installed: {ConfigMap/a: {}}
  entries: {ConfigMap/a: {hash: null}}
  run: inventory
  plan: |
    reclaim ConfigMap/shop/a
    entry ConfigMap/shop/a in site: applied uid

- name: what was kept is taken back
  installed: {Claim/data: {}}
  entries: {Claim/data: {state: kept}}
  run: inventory
  plan: |
    unchanged PersistentVolumeClaim/shop/data
    entry PersistentVolumeClaim/shop/data in site: applied uid hash

- name: an uninstall first takes back that its Jobs are done
  installed: {Job/a: {}, ConfigMap/a: {}}
  run: uninstall inventory
  plan: |
    delete ConfigMap/shop/a with consent
    delete Job.batch/shop/a
    entry ConfigMap/shop/a in site: applied uid hash
    entry Job.batch/shop/a in site: finished uid

- name: status tells drift, absence and a failed read apart
  installed: {ConfigMap/drifted: {data: {a: b}}, ConfigMap/gone: {}, ConfigMap/well: {}, Secret/unread: {}}
  edits: {ConfigMap/drifted: {data: {a: c}}, ConfigMap/gone: null}
  fails: {get Secret: 500, list Secret: 500}
  run: status
  plan: |
    ready ConfigMap/shop/drifted; data.a was changed by kubectl-edit
    missing ConfigMap/shop/gone; it was deleted
    ready ConfigMap/shop/well
    unknown Secret/shop/unread; HTTP 500

- name: status judges a Job that was not waited for
  installed: {Job/running: {}, Job/failed: {}}
  entries: {Job/running: &unawaited {state: applied, ready: applied}, Job/failed: *unawaited}
  edits:
    Job/running: {status: {conditions: []}}
    Job/failed: {status: {conditions: [{type: Failed, status: "True", message: no table}]}}
  run: status
  plan: |
    not-ready Job.batch/shop/failed; no table
    applied Job.batch/shop/running

- name: a lost inventory is rebuilt, with no hook run and nothing pruned
  installed: &whole
    Job/install: {hook: pre-install}
    Job/upgrade: {hook: pre-upgrade}
    Job/seed: {}
    Secret/login: {stringData: {password: RANDOM}}
  lostInventory: true
  run: inventory
  plan: |
    unchanged Job.batch/shop/upgrade
    reclaim Job.batch/shop/seed
    reclaim Secret/shop/login
    entry Job.batch/shop/install in site: finished uid
    entry Job.batch/shop/seed in site: finished uid
    entry Secret/shop/login in site: applied uid generated

- name: if the input has changed too, the upgrade hooks run
  installed: {Job/install: {hook: pre-install}, ConfigMap/a: {}, ConfigMap/left: {}}
  stack: {Job/install: {hook: pre-install}, Job/upgrade: {hook: pre-upgrade}, ConfigMap/a: {data: {a: b}}}
  lostInventory: true
  plan: |
    create Job.batch/shop/upgrade (server)
    update ConfigMap/shop/a (server)
    warning [not-pruned] the input no longer has ConfigMap/shop/left, and no run will prune them

- name: with no inventory, a password that the input no longer gives is still not dropped
  installed: {Secret/login: {stringData: {old: RANDOM}}}
  stack: {Secret/login: {stringData: {new: RANDOM}}}
  lostInventory: true
  plan: |
    blocked [data-loss] Secret/shop/login: it loses its present values of old, of which there is no other copy

- name: nor made anew beside a claim
  installed: {Secret/login: {stringData: {key: RANDOM}}, Claim/data: {}}
  edits: {Secret/login: null}
  lostInventory: true
  plan: |
    blocked [data-loss] Secret/shop/login: its generated values of key are gone, and the claims beside it may need them

- name: the bundles that a run leaves out are rebuilt too
  installed: {ConfigMap/a: {bundle: one}, ConfigMap/b: {bundle: two}}
  lostInventory: true
  run: --only=two inventory
  plan: |
    reclaim ConfigMap/shop/b
    entry ConfigMap/shop/a in one: applied uid
    entry ConfigMap/shop/b in two: applied uid

- name: an install hook does not run while it is unknown whether it has
  installed: {Job/seed: {hook: pre-install}, ConfigMap/a: {}}
  edits: {Job/seed: null}
  lostInventory: true
  fails: {get ConfigMap: 403}
  plan: |
    warning [unreadable] 1 object could not be read, so drift there is not seen; ConfigMap/shop/a: HTTP 403
    blocked [unreadable] Job.batch/shop/seed may have run before: there is no inventory, and some of its bundle cannot be read

- name: an uninstall does not pass over a stack that has lost its inventory
  installed: {ConfigMap/a: {}}
  lostInventory: true
  run: uninstall
  plan: |
    error [] the stack demo has lost its inventory, and still has ConfigMap/shop/a

- name: an entry that does not name its generated keys lets an ordinary one change
  installed: {Secret/login: {stringData: {password: RANDOM, host: one}}}
  entries: {Secret/login: {generatedKeys: null}}
  stack: {Secret/login: {stringData: {password: RANDOM, host: two}}}
  plan: |
    update Secret/shop/login (server)
