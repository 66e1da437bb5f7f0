# The operation on one object that stays in the stack.

- name: a new object is tried first
  stack: {ConfigMap/a: {}}
  plan: |
    create ConfigMap/shop/a (server)

- name: nothing can be tried in a namespace that the run creates, nor of a kind that it defines
  first: {Namespace/shop: null}
  stack: {Namespace/shop: {}, ConfigMap/a: {}, CRD: {fields: [size]}, Widget/one: {spec: {size: 1}}}
  plan: |
    create CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com (server)
    create Namespace/shop (server)
    create ConfigMap/shop/a (schema)
    create Widget.example.com/shop/one (schema)

- name: an object with the same hash and no drift needs no dry run
  installed: {ConfigMap/a: {data: {colour: red}}}
  fails: {try: 400, get: 500}
  plan: |
    unchanged ConfigMap/shop/a

- name: a changed manifest
  installed: {ConfigMap/a: {data: {colour: red, size: big}}}
  stack: {ConfigMap/a: {data: {colour: blue}}}
  run: diff
  plan: |
    update ConfigMap/shop/a (server)
      -  colour: red
      -  size: big
      +  colour: blue

- name: drift is repaired, and what others add is none
  installed: {ConfigMap/a: {data: {colour: red}}, ConfigMap/b: {data: {colour: red}}}
  edits: {ConfigMap/a: {data: {colour: blue}}, ConfigMap/b: {data: {size: big}}}
  run: diff
  plan: |
    update ConfigMap/shop/a (server); data.colour was changed by kubectl-edit
      -  colour: blue
      +  colour: red
    unchanged ConfigMap/shop/b

- name: a change that someone has made already only takes its fields back
  installed: {ConfigMap/a: {data: {colour: red}}}
  edits: {ConfigMap/a: {data: {colour: blue}}}
  stack: {ConfigMap/a: {data: {colour: blue}}}
  plan: |
    reclaim ConfigMap/shop/a

- name: what was deleted, or is being deleted, is made again
  installed: {ConfigMap/a: {}, ConfigMap/b: {}}
  edits: {ConfigMap/a: null, ConfigMap/b: {metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}}
  plan: |
    create ConfigMap/shop/a (server); it was deleted
    create ConfigMap/shop/b (schema); it is being deleted, and is made again once it is gone

- name: a Secret's new value is found without a hash, and is not shown
  installed: {Secret/a: {stringData: {key: first-value}}}
  stack: {Secret/a: {stringData: {key: second-value}}}
  run: diff
  plan: |
    update Secret/shop/a (server)
      -  key: "(hidden, before)"
      +  key: "(hidden, after)"

- name: a random value keeps its live value while the rest changes
  installed: {Secret/a: {stringData: {key: RANDOM}}, Secret/b: {stringData: {key: RANDOM}}}
  stack: {Secret/a: {stringData: {key: RANDOM}}, Secret/b: {stringData: {key: RANDOM, user: admin}}}
  run: diff
  plan: |
    unchanged Secret/shop/a
    update Secret/shop/b (server)
      +  user: "(hidden)"

- name: an ignored field is no drift
  installed: {ConfigMap/a: {data: {colour: red}}}
  edits: {ConfigMap/a: {data: {colour: blue}}}
  ignore: [/data/colour]
  plan: |
    unchanged ConfigMap/shop/a

- name: an autoscaler keeps its replicas
  installed: {Deployment/web: {spec: {replicas: 1}}}
  edits: {Autoscaler/web: {}, Deployment/web: {spec: {replicas: 5}, by: kube-controller-manager}}
  plan: |
    unchanged Deployment.apps/shop/web

- name: an autoscaler that leaves gives them back
  installed: {Deployment/web: {spec: {replicas: 1}}, Autoscaler/web: {}}
  edits: {Deployment/web: {spec: {replicas: 5}, by: kube-controller-manager}}
  stack: {Deployment/web: {spec: {replicas: 1}}}
  plan: |
    update Deployment.apps/shop/web (server); spec.replicas was changed by kube-controller-manager
    delete HorizontalPodAutoscaler.autoscaling/shop/web with consent

- name: autoscalers that cannot be listed may be there
  installed: {Deployment/scaled: {spec: {replicas: 1}}, Deployment/ours: {spec: {replicas: 1}}}
  edits: {Deployment/scaled: {spec: {replicas: 5}, by: kube-controller-manager}}
  stack: {Deployment/scaled: {spec: {replicas: 1}}, Deployment/ours: {spec: {replicas: 2}}}
  fails: {list HorizontalPodAutoscaler: 403}
  plan: |
    update Deployment.apps/shop/ours (server)
    unchanged Deployment.apps/shop/scaled
    warning [unreadable] Deployment.apps/shop/scaled keeps the replicas that someone else set: autoscalers cannot be listed

- name: what cannot be read is applied all the same
  installed: {ConfigMap/same: {}, ConfigMap/changed: {}, Secret/a: {}}
  stack: {ConfigMap/same: {}, ConfigMap/changed: {data: {a: b}}, Secret/a: {}}
  fails: {get: 500, list ConfigMap: 500, list Secret: 500}
  plan: |
    update ConfigMap/shop/changed (schema); its live state is unknown: HTTP 500
    reclaim ConfigMap/shop/same
    reclaim Secret/shop/a
    warning [unreadable] 3 objects could not be read, so drift there is not seen; ConfigMap/shop/changed: HTTP 500; ConfigMap/shop/same: HTTP 500; Secret/shop/a: HTTP 500; nor is a new value in the input for 1 Secret: only the live ones could tell

- name: a refused immutable field means a replacement
  installed: {ConfigMap/a: {immutable: true, data: {colour: red}}}
  stack: {ConfigMap/a: {immutable: true, data: {colour: blue}}}
  fails: {try to apply: {code: 422, message: invalid, details: {causes: [{field: data, message: field is immutable}]}}}
  plan: |
    replace ConfigMap/shop/a (server) with consent; data cannot be changed in place

- name: a known immutable field means one too where no dry run works
  installed: {Secret/a: {type: Opaque}}
  stack: {Secret/a: {type: example.com/token}}
  fails: {try: 503}
  plan: |
    replace Secret/shop/a (schema) with consent; type cannot be changed in place

- name: a custom resource is tried only if its CRD stays as it is
  installed: {CRD: {fields: [size]}, Widget/one: {spec: {size: 1}}}
  stack: {CRD: {fields: [size, depth]}, Widget/one: {spec: {size: 1, depth: 2}}}
  plan: |
    update CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com (server)
    update Widget.example.com/shop/one (schema)

- name: one bundle leaves the others alone
  installed: {ConfigMap/a: {bundle: one}, ConfigMap/b: {bundle: two}, ConfigMap/c: {bundle: two}}
  stack: {ConfigMap/a: {bundle: one, data: {a: b}}, ConfigMap/b: {bundle: two, data: {a: b}}}
  run: --only=one
  plan: |
    update ConfigMap/shop/a (server)

- name: a webhook that a killed run left with no backend is withdrawn first
  installed: {Webhook/guard: {}, Service/guard: {}, Deployment/guard: {}}
  entries: {Webhook/guard: {state: pending}}
  plan: |
    unchanged Deployment.apps/shop/guard
    unchanged Service/shop/guard
    replace ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard (server); an unfinished run left it with no backend, so it is removed first
    withdraw ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard

- name: but not while its endpoints cannot be read
  installed: {Webhook/guard: {}, Service/guard: {}, Deployment/guard: {}}
  entries: {Webhook/guard: {state: pending}}
  fails: {list EndpointSlice: 403}
  plan: |
    unchanged Deployment.apps/shop/guard
    unchanged Service/shop/guard
    unchanged ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard

- name: a missing certificate costs the live key, with consent
  installed:
    Secret/tls:
      stringData:
        tls.crt: "-----BEGIN CERTIFICATE-----\nQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJD\nRANDOM\n-----END CERTIFICATE-----\n"
        tls.key: "-----BEGIN PRIVATE KEY-----\nQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJDQUJD\nRANDOM\n-----END PRIVATE KEY-----\n"
  edits: {Secret/tls: {data: {tls.crt: null}}}
  plan: |
    update Secret/shop/tls (server) with consent; its private key is made anew, since a certificate of its chart is missing, old or for other names; data.tls.crt was changed by kubectl-edit

- name: a setting beside a random value arrives
  installed: {ConfigMap/a: {data: {line: level=info key=RANDOM}}}
  stack: {ConfigMap/a: {data: {line: level=debug key=RANDOM}}}
  plan: |
    update ConfigMap/shop/a (server)

- name: a setting that cannot be told from a random value blocks
  installed: {ConfigMap/a: {data: {line: one RANDOM 0123456789abcdef0123456789abcdef}}}
  stack: {ConfigMap/a: {data: {line: two RANDOM}}}
  plan: |
    blocked [generated-field] ConfigMap/shop/a has a changed setting in /data/line that cannot be told from its random part; to send the field would replace that part
