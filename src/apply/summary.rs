//! How a run ended, object by object.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnostic::{Exit, Finding};
use crate::manifest::Id;
use crate::plan::Action;

#[derive(Clone, Debug)]
pub enum Outcome {
    Ready,
    /// It is in the cluster, and nothing says when it is ready.
    Applied,
    /// Only a real operator could have ended the wait. Says why.
    NotRehearsed(String),
    Deleted,
    /// Says why, unless that was asked for.
    Orphaned(Option<String>),
    /// Says why.
    Kept(String),
    Failed(Box<Finding>),
    /// Says what it was behind.
    NotStarted(String),
}

impl Outcome {
    pub fn is_good(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::NotStarted(_))
    }

    /// Its name in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Applied => "applied",
            Self::NotRehearsed(_) => "not-rehearsed",
            Self::Deleted => "deleted",
            Self::Orphaned(_) => "orphaned",
            Self::Kept(_) => "kept",
            Self::Failed(_) => "failed",
            Self::NotStarted(_) => "not-started",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::NotRehearsed(reason) | Self::Kept(reason) | Self::NotStarted(reason) => Some(reason),
            Self::Orphaned(reason) => reason.as_deref(),
            Self::Failed(finding) => Some(&finding.message),
            Self::Ready | Self::Applied | Self::Deleted => None,
        }
    }

    /// In a few words.
    pub fn describe(&self, action: Action) -> String {
        match self {
            Self::Ready => action.past().into(),
            Self::Applied => format!("{}, readiness unknown", action.past()),
            other => other
                .reason()
                .map_or_else(|| other.name().into(), |reason| format!("{}: {reason}", other.name().replace('-', " "))),
        }
    }
}

pub struct Line {
    pub id: Id,
    pub bundle: String,
    pub action: Action,
    pub outcome: Outcome,
}

/// An object that was still under way when a run stopped.
pub struct OpenWait {
    pub id: Id,
    /// Empty if nothing had been said of it.
    pub cause: String,
    pub is_moving: bool,
}

/// The end of a hint, for a custom resource that lockstep may have misread.
pub fn no_wait(id: &Id) -> String {
    format!("give its bundle a rule, such as:\nready: [{{target: {{kind: {}}}, wait: false}}]", id.kind)
}

/// Why a run ended before its work did.
#[derive(Clone, Debug)]
pub enum Stop {
    Signal(u8),
    Timeout(Duration),
    /// Says what became of it.
    LeaseLost(String),
}

impl Stop {
    pub fn finding(&self) -> Finding {
        match self {
            Self::Signal(_) => Finding::error("interrupted").hint("run the same command again to go on"),
            Self::Timeout(limit) => Finding::error(format!("timed out after {}", humantime::format_duration(*limit)))
                .hint("run again to go on, perhaps with a longer --timeout"),
            Self::LeaseLost(fate) => Finding::error(format!("this run lost its Lease and stopped writing: {fate}"))
                .hint("run again once the other run has ended"),
        }
    }

    pub fn exit(&self) -> Exit {
        if let Self::Signal(signal) = self { Exit::Passed(128 + signal) } else { Exit::Failed }
    }

    pub fn failure(&self) -> crate::diagnostic::Failure {
        crate::diagnostic::Failure::new(self.exit(), vec![self.finding()])
    }
}

#[derive(Default)]
pub struct Summary {
    pub name: String,
    pub took: Duration,
    pub lines: Vec<Line>,
    /// The warnings of the plan, and what went wrong besides any one object.
    pub findings: Vec<Finding>,
    pub stop: Option<Stop>,
    pub open_waits: Vec<OpenWait>,
    /// The chain that decided how long the run took, each object with the time that it added.
    pub critical_path: Vec<(Id, Duration)>,
    /// By bundle: the NOTES of each chart that this run has installed for the first time.
    pub notes: BTreeMap<String, String>,
    /// The one that the run has recorded, if it changed the stack.
    pub revision: Option<u32>,
}

impl Summary {
    /// Why the run stopped early, if it did. More time helps only what was still moving.
    pub fn stop_finding(&self) -> Option<Finding> {
        let stop = self.stop.as_ref()?;
        let explained =
            |is_moving: bool| self.open_waits.iter().find(|wait| wait.is_moving == is_moving && !wait.cause.is_empty());
        let is_any_moving = self.open_waits.iter().any(|wait| wait.is_moving);
        Some(match (stop, explained(false), explained(true)) {
            (Stop::Timeout(_), Some(OpenWait { id, cause, .. }), _) => {
                let others = if is_any_moving {
                    ". Other objects were still moving, and may need a longer --timeout"
                } else {
                    ""
                };
                let rule = if id.is_custom() {
                    format!("\nif it is meant to stay so, {}", no_wait(id))
                } else {
                    String::new()
                };
                stop.finding()
                    .hint(format!("{id} was not moving: {cause}\nlook into that, and run again{others}{rule}"))
            }
            (Stop::Timeout(_), None, Some(OpenWait { id, cause, .. })) => stop
                .finding()
                .hint(format!("{id} was still moving: {cause}\nrun again to go on, perhaps with a longer --timeout")),
            _ => stop.finding(),
        })
    }

    pub fn exit(&self) -> Exit {
        match &self.stop {
            Some(stop) => stop.exit(),
            None if self.lines.iter().all(|line| line.outcome.is_good())
                && self.findings.iter().all(Finding::is_warning) =>
            {
                Exit::Done
            }
            None => Exit::Failed,
        }
    }
}
