//! What a run reports while it works. Commands emit these and never print.

use std::sync::Arc;

use crate::diagnostic::{Finding, Waiver};

pub enum Event {
    /// Values to hide in all that is shown from now on.
    Secrets(Vec<String>),
    /// Names of objects, bundles, files and images. A secret value that is part of one is not hidden.
    Names(Vec<String>),
    /// The stack's `allow`, with `--allow`.
    Waivers(Vec<Waiver>),
    /// A line that the user should see, such as which cluster is about to change.
    Notice(String),
    /// A line for `-v`.
    Detail(String),
    /// A line for `-vv`: a request or a decision. It holds no body.
    Trace(String),
    Warning(Finding),
    /// Slow work outside the graph, such as a download, has begun or moved on. `key` names its line.
    TaskStarted {
        key: String,
        text: String,
        /// It waits for someone else, which the user should hear of at once.
        is_wait: bool,
    },
    /// How many of a task's bytes have been sent.
    Transferred {
        key: String,
        done: u64,
        total: u64,
    },
    TaskEnded {
        key: String,
    },
    /// The graph starts to run: each bundle with its number of steps.
    Started {
        bundles: Vec<(String, usize)>,
    },
    Step {
        bundle: usize,
        object: String,
        state: StepState,
    },
    /// The graph has stopped running.
    Ended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepState {
    /// Says what is being waited for.
    Waiting(String),
    /// Says what happened: `created`, `deleted`.
    Done(String),
    Unchanged,
    Failed(String),
}

/// Where events go. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn emit(&self, event: Event) {
        (self.0)(event);
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice(text.into()));
    }

    pub fn detail(&self, text: impl Into<String>) {
        self.emit(Event::Detail(text.into()));
    }

    pub fn trace(&self, text: impl Into<String>) {
        self.emit(Event::Trace(text.into()));
    }

    pub fn warn(&self, finding: Finding) {
        self.emit(Event::Warning(finding));
    }

    /// Shows `text` as work in progress until the result is dropped.
    pub fn task(&self, text: impl Into<String>) -> Task {
        self.start(text.into(), false)
    }

    /// The same for a wait on someone else.
    pub fn wait(&self, text: String) -> Task {
        self.start(text, true)
    }

    fn start(&self, key: String, is_wait: bool) -> Task {
        self.emit(Event::TaskStarted { key: key.clone(), text: key.clone(), is_wait });
        Task { events: self.clone(), key }
    }
}

pub struct Task {
    events: Events,
    key: String,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.events.emit(Event::TaskEnded { key: std::mem::take(&mut self.key) });
    }
}
