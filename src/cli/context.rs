//! What every command is given.

use std::time::Instant;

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
    /// `--timeout` counts from this call.
    pub fn workflow(&self) -> workflow::Context {
        workflow::Context {
            offline: self.global.offline,
            vendor: self.global.vendor.clone(),
            began: Instant::now(),
            timeout: self.global.timeout,
            events: self.events.clone(),
        }
    }
}
