//! Tests of the built binary, by topic. Those in `corpus` need the shared manifests, and are ignored by default.

mod check;
mod commands;
mod connecting;
mod conventions;
mod corpus;
mod diagrams;
mod guides;
mod install;
mod kubeconfigs;
mod lock;
mod moving;
mod preview;
mod sandbox;
mod structure;
mod support;
mod tools;
