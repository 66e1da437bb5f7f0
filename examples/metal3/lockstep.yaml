# Metal3's two operators, and the cert-manager that both require.
# Its lock was written with --skip-images, so it has no image digests: `lockstep lock` adds them.
name: metal3
lockfile: ../../lockfiles/metal3.lock
kubernetes: "1.34"
bundles:
  - use: baremetal-operator
    version: "^0.13"
  - use: ironic-standalone-operator
    version: "^0.11"
  - use: cert-manager
    version: "^1.19"
