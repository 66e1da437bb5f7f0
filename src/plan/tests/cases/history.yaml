- name: a run that changes nothing records nothing
  installed: &one {ConfigMap/a: {data: {edition: one}}, Secret/b: {bundle: other, stringData: {key: one}}}
  run: install history
  plan: |
    unchanged ConfigMap/shop/a
    unchanged Secret/shop/b
    revision 1 install succeeded: other=1 site=1

- name: nor does one that repairs drift
  installed: *one
  edits: {ConfigMap/a: null, Secret/b: {data: {key: b3RoZXI=}}}
  run: install history
  plan: |
    create ConfigMap/shop/a (server); it was deleted
    update Secret/shop/b (server); data.key was changed by kubectl-edit
    revision 1 install succeeded: other=1 site=1

- name: a new value of a Secret is a revision, which shares the bundles that stay the same
  installed: *one
  stack: {ConfigMap/a: {data: {edition: one}}, Secret/b: {bundle: other, stringData: {key: two}}}
  run: install history
  plan: |
    unchanged ConfigMap/shop/a
    update Secret/shop/b (server)
    revision 1 install succeeded: other=1 site=1
    revision 2 install unfinished: other=new site=1

- name: the run after one that was killed is another try at its revision
  installed: *one
  killed: &two {ConfigMap/a: {data: {edition: two}}, ConfigMap/c: {}, Secret/b: {bundle: other, stringData: {key: two}}}
  stack: *two
  run: install history
  plan: |
    update ConfigMap/shop/a (server)
    create ConfigMap/shop/c (server)
    update Secret/shop/b (server)
    revision 1 install succeeded: other=1 site=1
    revision 2 install unfinished: other=2 site=2

- name: unless its input differs, if only in a Secret
  installed: *one
  killed: {ConfigMap/a: {data: {edition: one}}, Secret/b: {bundle: other, stringData: {key: two}}}
  run: install history
  plan: |
    unchanged ConfigMap/shop/a
    reclaim Secret/shop/b
    revision 1 install succeeded: other=1 site=1
    revision 2 install unfinished: other=2 site=1
    revision 3 install unfinished: other=new site=1

- name: a bundle that is left out is recorded as it was last good
  installed: *one
  killed: *two
  stack: {ConfigMap/a: {data: {edition: three}}, Secret/b: {bundle: other, stringData: {key: two}}}
  run: install --only=site history
  plan: |
    update ConfigMap/shop/a (server)
    forget ConfigMap/shop/c
    revision 1 install succeeded: other=1 site=1
    revision 2 install unfinished: other=2 site=2
    revision 3 install unfinished: other=1 site=new

- name: so is one that an uninstall leaves
  installed: *one
  run: uninstall --only=other history
  plan: |
    delete Secret/shop/b with consent
    revision 1 install succeeded: other=1 site=1
    revision 2 uninstall unfinished: site=1

- name: a rollback restores objects and Secrets, and prunes what came since
  installed: *one
  upgraded: *two
  run: rollback history
  plan: |
    update ConfigMap/shop/a (server)
    update Secret/shop/b (server)
    delete ConfigMap/shop/c with consent
    revision 1 install succeeded: other=1 site=1
    revision 2 install succeeded: other=2 site=2
    revision 3 rollback unfinished: other=1 site=1

- name: it passes over a revision that did not succeed
  installed: *one
  upgraded: *two
  killed: {ConfigMap/a: {data: {edition: three}}, Secret/b: {bundle: other, stringData: {key: two}}}
  run: rollback history
  plan: |
    reclaim ConfigMap/shop/a
    unchanged ConfigMap/shop/c
    unchanged Secret/shop/b
    revision 1 install succeeded: other=1 site=1
    revision 2 install succeeded: other=2 site=2
    revision 3 install unfinished: other=2 site=3
    revision 4 rollback unfinished: other=2 site=2

- name: with only it leaves the other bundles alone
  installed: *one
  upgraded: *two
  run: rollback --only=other history
  plan: |
    update Secret/shop/b (server)
    revision 1 install succeeded: other=1 site=1
    revision 2 install succeeded: other=2 site=2
    revision 3 rollback unfinished: other=1 site=2

- name: and what has moved to them
  installed: {ConfigMap/a: {}, ConfigMap/moves: {data: {edition: one}}, ConfigMap/b: {bundle: other}}
  upgraded: {ConfigMap/a: {}, ConfigMap/moves: {bundle: other, data: {edition: two}}, ConfigMap/b: {bundle: other}}
  run: rollback --only=site inventory
  plan: |
    unchanged ConfigMap/shop/a
    entry ConfigMap/shop/a in site: applied uid hash
    entry ConfigMap/shop/b in other: applied uid hash
    entry ConfigMap/shop/moves in other: applied uid hash

- name: there is nothing before the first revision
  installed: *one
  run: rollback
  plan: |
    error [] the stack demo has no good revision before the present one, 1

- name: a newer CRD and a larger claim stay, and data that came since is kept
  installed: {CRD: {fields: [size]}, Widget/one: {spec: {size: 1}}, Claim/grows: {}}
  upgraded:
    CRD: {fields: [size, depth]}
    Widget/one: {spec: {size: 2}}
    Claim/grows: {spec: {resources: {requests: {storage: 2Gi}}}}
    Claim/new: {}
  run: rollback
  plan: |
    update Widget.example.com/shop/one (server)
    keep PersistentVolumeClaim/shop/new; it holds data; --delete-data deletes it
    warning [not-rolled-back] these CRDs stay as they are, so that no stored field is lost: widgets.example.com
    warning [not-rolled-back] these claims and volumes stay as they are, since they hold data: grows

- name: old objects that do not fit the newer CRD block it
  installed: {CRD: {fields: [size]}, Widget/one: {spec: {size: 1}}}
  upgraded: {CRD: {fields: [depth]}, Widget/one: {spec: {depth: 1}}}
  run: rollback
  plan: |
    warning [not-rolled-back] these CRDs stay as they are, so that no stored field is lost: widgets.example.com
    blocked [unknown-field] Widget.example.com/shop/one: `spec.size` is not a known field

- name: so does a storage version that the old conversion webhook cannot know
  installed: {CRD: {fields: [size]}, Service/convert: {}, Deployment/convert: {}}
  upgraded:
    Service/convert: {}
    Deployment/convert: {}
    CRD:
      spec:
        conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, name: convert}}}}
        versions:
          - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
          - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  edits: {Widget/theirs: {}}
  run: rollback
  plan: |
    warning [not-rolled-back] these CRDs stay as they are, so that no stored field is lost: widgets.example.com
    blocked [not-rolled-back] the CRD widgets.example.com stores its objects as v2, which the conversion webhook of that revision does not know

- name: generated passwords stay, also one that came since
  installed: {Secret/login: {stringData: {password: RANDOM, user: one}}}
  upgraded: {Secret/login: {stringData: {password: RANDOM, token: RANDOM, user: two}}}
  run: rollback diff
  plan: |
    update Secret/shop/login (server)
      -  user: "(hidden, before)"
      +  user: "(hidden, after)"

- name: rollback hooks run, and no others
  installed:
    ConfigMap/a: {data: {edition: one}}
    Job/setup: {hook: "pre-install,pre-upgrade"}
    Job/undo: {hook: "pre-rollback,post-rollback"}
  upgraded: {ConfigMap/a: {data: {edition: two}}, Job/setup: {hook: "pre-install,pre-upgrade"}}
  run: rollback
  plan: |
    create Job.batch/shop/undo (server)
    update ConfigMap/shop/a (server)
    create Job.batch/shop/undo-post (server)

- name: the hook of a run that did not end leaves no trace
  installed: {ConfigMap/a: {data: {edition: one}}, Job/migrate: {hook: pre-upgrade}}
  killed: {ConfigMap/a: {data: {edition: two}}, Job/migrate: {hook: pre-upgrade}}
  run: rollback
  plan: |
    reclaim ConfigMap/shop/a
    forget Job.batch/shop/migrate

- name: a hook that runs nothing is configuration, and comes back
  installed: {ConfigMap/a: {}, ConfigMap/hook: {hook: "pre-install,pre-upgrade", data: {edition: one}}}
  upgraded: {ConfigMap/a: {}, ConfigMap/hook: {hook: "pre-install,pre-upgrade", data: {edition: two}}}
  run: rollback
  plan: |
    unchanged ConfigMap/shop/a
    update ConfigMap/shop/hook (server)

- name: so does one of a bundle that had left
  installed: {ConfigMap/a: {}, ConfigMap/b: {bundle: other}, ConfigMap/hook: {bundle: other, hook: pre-install}}
  upgraded: {ConfigMap/a: {}}
  run: rollback
  plan: |
    unchanged ConfigMap/shop/a
    create ConfigMap/shop/b (server)
    create ConfigMap/shop/hook (server)

- name: what was adopted since is older than the revision, and stays
  installed: {ConfigMap/a: {}}
  upgraded: {ConfigMap/a: {}, ConfigMap/made: {}, ConfigMap/older: {}}
  entries: {ConfigMap/older: {adopted: true}}
  run: rollback
  plan: |
    unchanged ConfigMap/shop/a
    delete ConfigMap/shop/made with consent
    keep ConfigMap/shop/older; it was there before it was adopted; --delete-data deletes it
