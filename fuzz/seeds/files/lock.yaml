format: 1
bundles:
  a:
    git: https://example.com/a.git
    version: 1.4.2
    ref: main
    commit: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    renderer: {name: helm, version: "4.2"}
    rendered: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    generated: {Secret/a: [/data/b]}
    apis: [a.test/v1/A]
    images:
    - {name: a, tag: "1_0", digest: "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", pairing: matched}
    - {name: b, unpinned: true}
