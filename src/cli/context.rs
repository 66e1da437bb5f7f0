//! What every command is given.

use super::options::Global;
use crate::event::Events;
use crate::report::progress::Progress;
use crate::workflow;

pub struct Context {
    pub global: Global,
    pub events: Events,
    pub progress: Progress,
}

impl Context {
    pub fn workflow(&self) -> workflow::Context {
        workflow::Context { offline: self.global.offline, timeout: self.global.timeout, events: self.events.clone() }
    }
}
