# Moving in from another tool, and out to one.

- name: a digest that the pods run already waits, and restarts nothing
  first:
    Deployment/web: &tagged {by: helm, spec: {template: {spec: {containers: [{name: main, image: "r.example/web:1"}]}}}}
    Pod/web: &running
      spec: {containers: [{name: main, image: "r.example/web:1"}]}
      status: {containerStatuses: [{name: main, imageID: "r.example/web@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}]}
  stack:
    Deployment/web: &pinned
      spec: {template: {spec: {containers: [{name: main, image: &image "r.example/web:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}]}}}
  run: --adopt diff
  plan: |
    adopt Deployment.apps/shop/web (server); its images are pinned at its next change, so that no pod restarts for that; it is adopted, having been managed by helm

- name: each container keeps its own spelling of the image
  first:
    Deployment/web: {by: helm, spec: {template: {spec: {containers: &two [{name: a, image: r.example/web}, {name: b, image: "r.example/web:latest"}]}}}}
    Pod/web:
      spec: {containers: *two}
      status: {containerStatuses: [{name: a, imageID: &latest "r.example/web:latest@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}, {name: b, imageID: *latest}]}
  stack: {Deployment/web: {spec: {template: {spec: {containers: [{name: a, image: *latest}, {name: b, image: *latest}]}}}}}
  run: --adopt diff
  plan: |
    adopt Deployment.apps/shop/web (server); its images are pinned at its next change, so that no pod restarts for that; it is adopted, having been managed by helm

- name: pods that run another digest restart
  first:
    Deployment/web: *tagged
    Pod/web: &other
      spec: {containers: [{name: main, image: "r.example/web:1"}]}
      status: {containerStatuses: [{name: main, imageID: "r.example/web@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}]}
  stack: {Deployment/web: *pinned}
  run: --adopt
  plan: |
    adopt Deployment.apps/shop/web (server), restarts; it is adopted, having been managed by helm

- name: so do pods that cannot be listed
  first: {Deployment/web: *tagged, Pod/web: *running}
  stack: {Deployment/web: *pinned}
  fails: {list Pod: 403}
  run: --adopt
  plan: |
    adopt Deployment.apps/shop/web (server), restarts; it is adopted, having been managed by helm

- name: another workload's pod proves nothing
  first: {Deployment/web: *tagged, Pod/other: *running}
  stack: {Deployment/web: *pinned}
  run: --adopt
  plan: |
    adopt Deployment.apps/shop/web (server), restarts; it is adopted, having been managed by helm

- name: a real change brings the pin along
  first: {Deployment/web: *tagged, Pod/web: *running}
  stack: {Deployment/web: {spec: {template: {spec: {hostname: new, containers: [{name: main, image: *image}]}}}}}
  run: --adopt diff
  plan: |
    adopt Deployment.apps/shop/web (server), restarts; it is adopted, having been managed by helm
      -      - image: r.example/web:1
      +      - image: r.example/web:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      +      hostname: new

- name: an operator's database is not restarted for a digest either
  first: {Instance/db: &instance {by: helm, spec: {image: "r.example/web:1"}}, Pod/db: *running}
  stack: {Instance/db: {spec: {image: *image}}}
  run: --adopt diff
  plan: |
    adopt Instance.cloud.example/shop/db (server); its images are pinned at its next change, so that no pod restarts for that; it is adopted, having been managed by helm

- name: unless it runs another
  first: {Instance/db: *instance, Pod/db: *other}
  stack: {Instance/db: {spec: {image: *image}}}
  run: --adopt diff
  plan: |
    adopt Instance.cloud.example/shop/db (server); it is adopted, having been managed by helm
      -  image: r.example/web:1
      +  image: r.example/web:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa

- name: an image that no pod runs waits on adoption
  first: {ConfigMap/a: {by: helm, data: {image: "r.example/web:1"}}}
  stack: {ConfigMap/a: {data: {image: *image}}}
  run: --adopt diff
  plan: |
    adopt ConfigMap/shop/a (server); its images are pinned at its next change, so that no pod restarts for that; it is adopted, having been managed by helm

- name: but not when the lock of an installed stack pins it
  installed: {ConfigMap/a: {data: {image: "r.example/web:1"}}}
  stack: {ConfigMap/a: {data: {image: *image}}}
  run: diff
  plan: |
    update ConfigMap/shop/a (server)
      -  image: r.example/web:1
      +  image: r.example/web:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa

- name: a Job that has run is not run again for a digest
  first: {Job/once: *tagged}
  stack: {Job/once: *pinned}
  run: --adopt
  plan: |
    adopt Job.batch/shop/once (server); it is adopted, having been managed by helm

- name: an Application blocks, with what else it has
  first:
    ConfigMap/a: &tracked {by: argocd-controller, metadata: {annotations: {argocd.argoproj.io/tracking-id: "web:/ConfigMap:shop/a"}}}
    Application/web:
      spec: {destination: {name: in-cluster}}
      status: {resources: [{kind: ConfigMap, namespace: shop, name: a}, {kind: Service, namespace: shop, name: b}]}
  stack: {ConfigMap/a: {}}
  run: --adopt
  plan: |
    blocked [still-managed] Application.argoproj.io/shop/web still manages 1 object, and would revert or delete them; ConfigMap/shop/a; it also has objects that the stack lacks: Service/shop/b

- name: one for another cluster does not
  first:
    ConfigMap/a: {by: helm}
    Application/web:
      spec: {destination: {server: "https://other.example"}}
      status: {resources: [{kind: ConfigMap, namespace: shop, name: a}]}
  stack: {ConfigMap/a: {}}
  run: --adopt
  plan: |
    adopt ConfigMap/shop/a (server); it is adopted, having been managed by helm

- name: Applications that cannot be listed may manage what has their mark
  first: {ConfigMap/a: *tracked, ConfigMap/b: {by: helm}}
  stack: {ConfigMap/a: {}, ConfigMap/b: {}}
  fails: {list Application: 403}
  run: --adopt
  plan: |
    blocked [still-managed] Argo CD may still manage ConfigMap/shop/a; HTTP 403

- name: a suspended HelmRelease only warns
  first:
    ConfigMap/a: &released {by: helm-controller, metadata: {annotations: {meta.helm.sh/release-name: shop-web, meta.helm.sh/release-namespace: shop}}}
    HelmRelease/web: &suspended {spec: {targetNamespace: shop, suspend: true}}
  stack: {ConfigMap/a: {}}
  run: --adopt
  plan: |
    adopt ConfigMap/shop/a (server); it is adopted, having been installed from the Helm release shop-web
    warning [still-managed] HelmRelease.helm.toolkit.fluxcd.io/shop/web would take back 1 object if it were resumed; ConfigMap/shop/a

- name: unless a Kustomization would resume it
  first:
    ConfigMap/a: *released
    HelmRelease/web: *suspended
    Kustomization/root: {status: {inventory: {entries: [{id: shop_web_helm.toolkit.fluxcd.io_HelmRelease}]}}}
  stack: {ConfigMap/a: {}}
  run: --adopt
  plan: |
    blocked [still-managed] HelmRelease.helm.toolkit.fluxcd.io/shop/web still manages 1 object, and would revert or delete them; ConfigMap/shop/a; Kustomization.kustomize.toolkit.fluxcd.io/shop/root would make it again: take it out of that one's source before you start that again

- name: what has left a Kustomization is free, whatever its labels say
  first:
    ConfigMap/a: {by: kustomize-controller, metadata: {labels: {kustomize.toolkit.fluxcd.io/name: root, kustomize.toolkit.fluxcd.io/namespace: shop}}}
    Kustomization/root: {status: {inventory: {entries: [{id: shop_b__ConfigMap}]}}}
  stack: {ConfigMap/a: {}}
  run: --adopt diff
  plan: |
    adopt ConfigMap/shop/a (server); it is adopted, having been managed by Flux
      -  labels:
      -    kustomize.toolkit.fluxcd.io/name: root
      -    kustomize.toolkit.fluxcd.io/namespace: shop

- name: what another tool has taken over is let go, and not deleted
  installed: {ConfigMap/a: {}, ConfigMap/b: {}, ConfigMap/c: {}}
  edits: {ConfigMap/a: *tracked, ConfigMap/b: *released}
  run: uninstall
  plan: |
    orphan ConfigMap/shop/a; Argo CD has taken it over, so it is not deleted
    orphan ConfigMap/shop/b; Helm has taken it over, so it is not deleted
    delete ConfigMap/shop/c with consent

- name: nor if that happens after the plan
  installed: {ConfigMap/a: {}, ConfigMap/b: {}}
  stack: {ConfigMap/b: {}}
  later: {ConfigMap/a: *released}
  plan: |
    orphan ConfigMap/shop/a; Helm has taken it over, so it is not deleted

- name: nor with its CRD
  installed: {CRD: {}, Widget/a: {}}
  edits: {Widget/a: *released}
  run: uninstall --delete-data
  plan: |
    orphan Widget.example.com/shop/a; Helm has taken it over, so it is not deleted
    keep CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com; it would take Widget.example.com/shop/a with it, which Helm manages

- name: a mark in the stack's own manifest shows no other tool
  installed: {ConfigMap/a: {metadata: {annotations: {meta.helm.sh/release-name: web}}}}
  run: uninstall
  plan: |
    delete ConfigMap/shop/a with consent

- name: orphaning deletes nothing, and takes only the bundles that are named
  installed: {Claim/data: {}, Deployment/web: {}, ConfigMap/a: {bundle: other}}
  run: uninstall --orphan --only=site
  plan: |
    orphan Deployment.apps/shop/web
    orphan PersistentVolumeClaim/shop/data
