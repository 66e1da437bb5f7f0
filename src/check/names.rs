//! The stable name of every finding. A released name never changes, since stack files hold it under `allow`.

pub struct Name {
    pub name: &'static str,
    /// False where going on could not work, or could lose data.
    pub waivable: bool,
}

const fn waivable(name: &'static str) -> Name {
    Name { name, waivable: true }
}

const fn firm(name: &'static str) -> Name {
    Name { name, waivable: false }
}

/// docs/checks.md describes each of them.
pub const NAMES: &[Name] = &[
    // Input
    firm("conflicting-definitions"),
    waivable("duplicate-key"),
    firm("cycle"),
    waivable("depends-on"),
    waivable("unused-rule"),
    // APIs and prerequisites
    firm("missing-api"),
    firm("removed-api"),
    waivable("uncertain-api"),
    waivable("undeclared-api"),
    waivable("named-api"),
    waivable("missing-namespace"),
    waivable("missing-reference"),
    waivable("requires"),
    // Wiring
    waivable("missing-service"),
    waivable("service-port"),
    waivable("service-selector"),
    waivable("target-port"),
    waivable("webhook-deadlock"),
    waivable("dead-webhook"),
    // Content
    waivable("unknown-field"),
    waivable("wrong-type"),
    waivable("missing-field"),
    waivable("invalid-value"),
    firm("duplicate-entry"),
    waivable("too-large"),
    // CRD upgrades
    firm("crd-stored-version"),
    firm("crd-scope"),
    waivable("crd-field-in-use"),
    waivable("crd-downgrade"),
    waivable("crd-tightened"),
    // Things that float
    waivable("unpinned-image"),
    waivable("floating-subscription"),
    // The lockfile and sources
    firm("stale-lock"),
    firm("renderer-drift"),
    firm("source-changed"),
    firm("release-missing"),
    firm("image-missing"),
    firm("image-pairing"),
    waivable("moved-tag"),
    waivable("floating-base"),
    waivable("image-in-text"),
    waivable("image-unused"),
    waivable("chart-capabilities"),
    // The plan and the run
    waivable("rejected"),
    waivable("permissions"),
    firm("not-ours"),
    firm("other-stack"),
    firm("data-loss"),
    firm("claim-in-use"),
    firm("needs-confirmation"),
    firm("superseded"),
    waivable("still-needed"),
    waivable("helm-release"),
    waivable("generated-field"),
    waivable("not-compared"),
    waivable("unreadable"),
    waivable("not-pruned"),
    waivable("not-installed"),
    waivable("orphaned-webhook"),
    waivable("server-warning"),
    waivable("sandbox-control"),
];

pub fn find(name: &str) -> Option<&'static Name> {
    NAMES.iter().find(|known| known.name == name)
}
