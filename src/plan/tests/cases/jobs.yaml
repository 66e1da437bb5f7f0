# Jobs and hooks, which must run when they are due and at no other time.

- name: a finished Job does not run again, even if it is gone
  installed: {Job/here: {}, Job/gone: {}}
  edits: {Job/gone: null}
  plan: |
    unchanged Job.batch/shop/gone
    unchanged Job.batch/shop/here

- name: a changed Job that has finished runs again only with consent
  installed: {Job/a: {}}
  stack: {Job/a: {task: new}}
  plan: |
    replace Job.batch/shop/a (server) with consent; it has run before, and runs again

- name: and so does one that still runs
  installed: {Job/a: {}}
  edits: {Job/a: {status: {conditions: []}}}
  stack: {Job/a: {task: new}}
  plan: |
    replace Job.batch/shop/a (server) with consent; it has run before, and runs again

- name: a failed Job runs again
  installed: {Job/a: {}}
  edits: {Job/a: {status: {conditions: [{type: Failed, status: "True"}]}}}
  plan: |
    replace Job.batch/shop/a (server); it failed, and runs again

- name: a Job that was never seen to finish runs again once it is gone
  installed: {Job/a: {}}
  entries: {Job/a: {state: applied}}
  edits: {Job/a: null}
  plan: |
    create Job.batch/shop/a (server); it was deleted

- name: a Job runs again in a Namespace that is made again
  first: {Namespace/shop: null}
  installed: {Namespace/shop: {}, Job/a: {}}
  edits: {Namespace/shop: null, Job/a: null}
  plan: |
    create Namespace/shop (server); it was deleted
    create Job.batch/shop/a (schema)

- name: a first install runs no upgrade hook
  stack: {Job/install: {hook: pre-install}, Job/upgrade: {hook: pre-upgrade}, ConfigMap/a: {}}
  plan: |
    create Job.batch/shop/install (server)
    create ConfigMap/shop/a (server)

- name: a changed bundle runs its upgrade hooks, and prunes no install hook
  installed: {Job/install: {hook: pre-install}, Job/both: {hook: "post-install,post-upgrade"}, ConfigMap/a: {}}
  stack: {Job/install: {hook: pre-install}, Job/both: {hook: "post-install,post-upgrade"}, ConfigMap/a: {data: {a: b}}}
  plan: |
    update ConfigMap/shop/a (server)
    replace Job.batch/shop/both (server); it runs again

- name: a repair of drift runs no hook
  installed: {Job/both: {hook: "post-install,post-upgrade"}, ConfigMap/a: {}}
  edits: {ConfigMap/a: null}
  plan: |
    create ConfigMap/shop/a (server); it was deleted
    unchanged Job.batch/shop/both

- name: a Secret's new value makes the hooks due
  installed: {Job/both: {hook: "post-install,post-upgrade"}, Secret/a: {stringData: {key: one}}}
  stack: {Job/both: {hook: "post-install,post-upgrade"}, Secret/a: {stringData: {key: two}}}
  plan: |
    update Secret/shop/a (server)
    replace Job.batch/shop/both (server); it runs again

- name: a renamed bundle runs no hook
  installed: {Job/both: {hook: "post-install,post-upgrade", bundle: old}, ConfigMap/a: {bundle: old}}
  stack: {Job/both: {hook: "post-install,post-upgrade", bundle: new}, ConfigMap/a: {bundle: new}}
  plan: |
    unchanged ConfigMap/shop/a
    unchanged Job.batch/shop/both

- name: a webhook that is made again gets its CA from its Job, whose account is made again too
  installed:
    Webhook/guard: {}
    Service/guard: {}
    Deployment/guard: {}
    Job/inject: {hook: &hook "post-install,post-upgrade", spec: {template: {spec: {serviceAccountName: inject}}}}
    ServiceAccount/inject: {hook: *hook, metadata: {annotations: {helm.sh/hook-delete-policy: hook-succeeded}}}
    ClusterRole/inject:
      rules: [{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [update]}]
    ClusterRoleBinding/inject:
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: inject}
      subjects: [{kind: ServiceAccount, name: inject, namespace: shop}]
  edits: {Webhook/guard: null}
  plan: |
    unchanged ClusterRole.rbac.authorization.k8s.io/inject
    unchanged Deployment.apps/shop/guard
    unchanged Service/shop/guard
    unchanged ClusterRoleBinding.rbac.authorization.k8s.io/inject
    create ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard (server); it was deleted
    create ServiceAccount/shop/inject (server); it is needed again, to give ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard its CA
    replace Job.batch/shop/inject (server); it is needed again, to give ValidatingWebhookConfiguration.admissionregistration.k8s.io/guard its CA

- name: a new label or limit is set in place, and a finished Job that is gone stays gone
  installed: {Job/label: {}, Job/pod-label: {}, Job/limit: {}, Job/gone: {}}
  edits: {Job/gone: null}
  stack:
    Job/label: &labelled {metadata: {labels: {version: two}}}
    Job/pod-label: {spec: {template: *labelled}}
    Job/limit: {spec: {backoffLimit: 1}}
    Job/gone: {spec: {template: *labelled}}
  plan: |
    unchanged Job.batch/shop/gone
    update Job.batch/shop/label (server)
    update Job.batch/shop/limit (server)
    reclaim Job.batch/shop/pod-label

- name: a finished Job that is gone runs again for a new task, with consent
  installed: {Job/gone: {}}
  edits: {Job/gone: null}
  stack: {Job/gone: {task: new}}
  plan: |
    create Job.batch/shop/gone (server) with consent; it has run before, and runs again

- name: a Job from before its task was on record is not run again for a label
  installed: {Job/a: {}}
  entries: {Job/a: {taskHash: null}}
  stack: {Job/a: {metadata: {labels: {version: two}}}}
  plan: |
    update Job.batch/shop/a (server)

- name: nor for a label of its pods, and nor is one that is adopted
  first: {Job/theirs: {by: helm, status: {conditions: [{type: Complete, status: "True"}]}}}
  installed: {Job/a: {}, Job/changed: {}}
  entries: {Job/a: {taskHash: null}, Job/changed: {taskHash: null}}
  stack: {Job/a: &relabelled {spec: {template: {metadata: {labels: {version: two}}}}}, Job/theirs: *relabelled, Job/changed: {task: new}}
  run: --adopt
  plan: |
    reclaim Job.batch/shop/a
    replace Job.batch/shop/changed (server) with consent; it has run before, and runs again; spec.template cannot be changed in place
    adopt Job.batch/shop/theirs (server); it is adopted, having been managed by helm
