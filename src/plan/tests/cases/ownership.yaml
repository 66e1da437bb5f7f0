# Objects that exist and are not the stack's.

- name: someone else's object blocks
  first: {ConfigMap/a: {by: terraform}}
  stack: {ConfigMap/a: {}}
  plan: |
    blocked [not-ours] the cluster already has 1 object of this stack, made by someone else; ConfigMap/shop/a, managed by terraform

- name: adoption drops what the installer set and the manifest lacks
  first: {ConfigMap/a: {data: {colour: red, size: big}, by: kubectl-client-side-apply}}
  stack: {ConfigMap/a: {data: {colour: red}}}
  run: --adopt diff inventory
  plan: |
    adopt ConfigMap/shop/a (server); it is adopted, having been managed by kubectl-client-side-apply; it loses what the manifest lacks: data.size
      -  size: big
    entry ConfigMap/shop/a in site: applied

- name: a Secret loses a value only with --delete-data
  first: {Secret/a: {data: {key: b2xk}, by: kubectl-create}}
  stack: {Secret/a: {stringData: {key: new}}}
  run: --adopt
  plan: |
    blocked [data-loss] Secret/shop/a: it loses its present values of key, of which there is no other copy

- name: what Helm installed has had its install hooks
  first:
    ConfigMap/a: {by: helm, metadata: {annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: shop}}}
  stack: {ConfigMap/a: {}, Job/install: {hook: pre-install}}
  run: --adopt
  plan: |
    adopt ConfigMap/shop/a (server); it is adopted, having been installed from the Helm release web

- name: another stack's object is refused even so
  otherStack: {ConfigMap/a: applied}
  stack: {ConfigMap/a: {}}
  run: --adopt
  plan: |
    blocked [other-stack] the stack other owns 1 object of this one; ConfigMap/shop/a

- name: what another stack has left in place can be adopted
  otherStack: {Claim/data: kept}
  stack: {Claim/data: {}}
  run: --adopt
  plan: |
    adopt PersistentVolumeClaim/shop/data (server); it is adopted, having been managed by kubectl-edit

- name: a stack that cannot be looked up may own it
  otherStack: {ConfigMap/a: kept}
  stack: {ConfigMap/a: {}}
  fails: {find the stack: 403}
  run: --adopt
  plan: |
    blocked [other-stack] another stack may own 1 object of this one; ConfigMap/shop/a, whose stack cannot be looked up: HTTP 403

- name: a preview with no name takes any stack for its own, and prunes nothing
  installed: {ConfigMap/b: {}}
  otherStack: {ConfigMap/a: applied}
  stack: {ConfigMap/a: {}}
  run: plan unnamed
  plan: |
    reclaim ConfigMap/shop/a

- name: a Namespace that was there is shared
  stack: {Namespace/shop: {}}
  run: inventory
  plan: |
    unchanged Namespace/shop
    entry Namespace/shop in site: applied uid hash shared

- name: an account that Kubernetes made after a killed run's plan is ours
  entries: {ServiceAccount/default: {bundle: site}}
  edits: {ServiceAccount/default: {by: kube-controller-manager}}
  stack: {ServiceAccount/default: {automountServiceAccountToken: false}}
  plan: |
    update ServiceAccount/shop/default (server)

- name: a claim is not
  entries: {Claim/data: {bundle: site}}
  edits: {Claim/data: {by: kube-controller-manager}}
  stack: {Claim/data: {}}
  plan: |
    blocked [not-ours] the cluster already has 1 object of this stack, made by someone else; PersistentVolumeClaim/shop/data, managed by kube-controller-manager

- name: adoption leaves finalizers and keep marks
  first: {ConfigMap/a: {by: kubectl-client-side-apply, keep: true, metadata: {finalizers: [example.com/hold]}, data: {old: value}}}
  stack: {ConfigMap/a: {}}
  run: --adopt diff
  plan: |
    adopt ConfigMap/shop/a (server); it is adopted, having been managed by kubectl-client-side-apply; it loses what the manifest lacks: data
      -data:
      -  old: value

- name: an account that may list autoscalers only in its namespace sets the replicas of what it adopts
  first: {Deployment/web: {by: kubectl-client-side-apply, spec: {replicas: 1}}}
  stack: {Deployment/web: {spec: {replicas: 3}}}
  fails: {list HorizontalPodAutoscaler everywhere: 403}
  run: --adopt diff
  plan: |
    adopt Deployment.apps/shop/web (server); it is adopted, having been managed by kubectl-client-side-apply
      -  replicas: 1
      +  replicas: 3
