# Values of live objects that a changed CRD would drop.

- name: a schema that stops keeping unknown fields
  installed: &open
    CRD: {spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}}
  edits: {Widget/one: {spec: {size: 1, colour: red}}}
  stack: &size {CRD: {fields: [size]}}
  plan: &closed |
    blocked [crd-field-in-use] CRD widgets.example.com drops or retypes fields that live objects use; in v1, spec no longer keeps all unknown fields, and is set in Widget.example.com/shop/one

- name: and that declares all that is in use
  installed: *open
  edits: {Widget/one: {spec: {size: 1}}}
  stack: *size
  plan: &updated |
    update CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com (server)

- name: but with another type
  installed: *open
  edits: {Widget/one: {spec: {size: large}}}
  stack: *size
  plan: *closed

- name: or whose objects cannot be listed
  installed: *open
  stack: *size
  fails: {list Widget: 403}
  plan: |
    blocked [crd-field-in-use] CRD widgets.example.com drops or retypes fields that live objects use; in v1, spec no longer keeps all unknown fields; the live objects could not be read, and may set it

- name: a newly declared field prunes below itself, although its parent stays open
  installed: *open
  edits: {Widget/one: {spec: {backup: {size: 1, colour: red}}}}
  stack:
    CRD: {spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {backup: {type: object, properties: {size: {type: integer}}}}}}}}}]}}
  plan: *closed

- name: a map that becomes a fixed set of keys
  installed:
    CRD: {spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, additionalProperties: {type: integer}}}}}}]}}
  edits: {Widget/one: {spec: {depth: 1}}}
  stack: *size
  plan: *closed

- name: a new storage version that lacks a field
  installed: *size
  edits: &sized {Widget/one: {spec: {size: 1}}}
  stack:
    CRD: &second
      spec:
        versions: &versions
          - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}
          - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {depth: {type: integer}}}}}}}
  plan: &unstored |
    warning [crd-storage-moves] the storage version moves: widgets.example.com from v1 to v2
    blocked [crd-field-in-use] CRD widgets.example.com drops or retypes fields that live objects use; from v1 to the storage version v2, spec.size is removed, and is set in Widget.example.com/shop/one

- name: which the stack itself is about to write
  installed: *size
  stack: {CRD: *second, Widget/one: {spec: {size: 1}}}
  plan: *unstored

- name: unless a webhook converts
  installed: *size
  edits: *sized
  stack:
    CRD:
      spec:
        versions: *versions
        conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://example.com"}}}
  plan: |
    update CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com (server)
    warning [crd-storage-moves] the storage version moves: widgets.example.com from v1 to v2

- name: an object that the run rewrites loses nothing
  installed: &own {CRD: {fields: [size, depth]}, Widget/one: {spec: {size: 1}}}
  stack: &moved {CRD: {fields: [depth]}, Widget/one: {spec: {depth: 1}}}
  plan: |
    update CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com (server)
    update Widget.example.com/shop/one (schema)

- name: but what someone else has set in it
  installed: {CRD: {fields: [size, depth]}, Widget/one: {spec: {depth: 2}}}
  edits: *sized
  stack: *moved
  plan: &removed |
    blocked [crd-field-in-use] CRD widgets.example.com drops or retypes fields that live objects use; in v1, spec.size is removed, and is set in Widget.example.com/shop/one

- name: one of the stack that the run leaves as it is counts
  installed: *own
  stack: {CRD: {fields: [depth]}, Widget/one: {spec: {size: 1}}}
  plan: *removed
