//! From the shared flags to what `workflow` takes.

use super::Context;
use super::options::Input;
use crate::diagnostic::Result;
use crate::workflow::{self, InputRequest};

impl Context {
    pub fn workflow(&self) -> workflow::Context {
        workflow::Context { offline: self.global.offline, timeout: self.global.timeout, events: self.events.clone() }
    }
}

/// Reads the stack file and its lock, and fetches nothing.
pub fn open(input: &Input) -> Result<workflow::Input> {
    let Input { stack, files, name, namespace, only, allow } = input.clone();
    workflow::Input::open(InputRequest { stack, files, name, namespace, only, allow })
}
