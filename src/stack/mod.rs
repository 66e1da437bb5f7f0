//! A stack: its file format, its bundles once rendered, and all their objects as one set.

mod assemble;
mod bundle;
pub mod redact;

pub use assemble::{Setting, Stack, assemble};
pub use bundle::{
    Bundle, Ignore, LivePatch, Need, Patch, Ready, ReadyWhen, Rendered, Requirement, Settings, Target, Waiver,
};
