//! Findings: what is wrong, where, why, and what to do next.

mod check;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use check::Check;

pub type Result<T> = std::result::Result<T, Failure>;

/// A position in something that the user can open: a file, a URL or a rendered bundle.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: Arc<str>,
    /// Counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Place {
    pub fn file(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: None }
    }

    pub fn line(file: impl Into<Arc<str>>, line: usize) -> Self {
        Self { file: file.into(), line: u32::try_from(line).ok() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}:{line}", self.file),
            None => write!(out, "{}", self.file),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    /// A check proved that the run cannot work.
    Blocked,
    /// Bad input, or a failure while running.
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    /// The stable name by which `allow` waives it. Errors have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The object concerned, as `Kind.group/namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Finding {
    fn new(severity: Severity, check: Option<Check>, message: String) -> Self {
        Self { severity, check, message, place: None, object: None, notes: Vec::new(), hint: None }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, None, message.into())
    }

    pub fn blocked(check: Check, message: impl Into<String>) -> Self {
        Self::new(Severity::Blocked, Some(check), message.into())
    }

    pub fn warning(check: Check, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, Some(check), message.into())
    }

    pub fn at(mut self, place: Place) -> Self {
        self.place = Some(place);
        self
    }

    pub fn about(mut self, object: impl ToString) -> Self {
        self.object = Some(object.to_string());
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }

    /// Ends the command with exit 2.
    pub fn bad_input(self) -> Failure {
        Failure::new(Exit::BadInput, vec![self])
    }

    /// Ends the command with exit 2, for a source that cannot be reached.
    pub fn outage(self) -> Failure {
        Failure { is_outage: true, ..self.bad_input() }
    }

    /// Ends the command with exit 1.
    pub fn failed(self) -> Failure {
        Failure::new(Exit::Failed, vec![self])
    }

    /// Ends the command with exit 3.
    pub fn blocks(self) -> Failure {
        Failure::new(Exit::Blocked, vec![self])
    }
}

/// An entry of `allow`. The inventory stores this type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub check: String,
    /// As `Kind.group/namespace/name`, where the group may be left out. None waives the check for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    #[serde(skip)]
    pub place: Option<Place>,
}

impl Waiver {
    /// As `--allow` gives it: for every object.
    pub fn of(check: &str) -> Self {
        Self { check: check.into(), object: None, place: None }
    }
}

/// The exit codes, which are part of the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    Failed,
    BadInput,
    Blocked,
    OutOfDate,
    /// The exit code of a command that lockstep ran for the user, or 128 plus a signal.
    Passed(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Blocked => 3,
            Self::OutOfDate => 4,
            Self::Passed(code) => code,
        }
    }
}

/// Why a command ended early: every finding at once, and the exit code that they mean.
#[derive(Clone, Debug)]
pub struct Failure {
    pub exit: Exit,
    pub findings: Vec<Finding>,
    /// A host did not answer, or refused. That says nothing of what it holds.
    pub is_outage: bool,
}

impl Failure {
    pub fn new(exit: Exit, findings: Vec<Finding>) -> Self {
        Self { exit, findings, is_outage: false }
    }

    /// Adds a note to each finding.
    pub fn noting(mut self, note: &str) -> Self {
        self.findings.iter_mut().for_each(|finding| finding.notes.push(note.into()));
        self
    }

    /// All the values, or all the failures as one, with the exit code of the first.
    pub fn collect<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        let mut failed: Option<Failure> = None;
        for result in results {
            match (result, &mut failed) {
                (Ok(value), _) => values.push(value),
                (Err(failure), Some(first)) => {
                    first.is_outage |= failure.is_outage;
                    first.findings.extend(failure.findings);
                }
                (Err(failure), None) => failed = Some(failure),
            }
        }
        failed.map_or(Ok(values), Err)
    }
}

/// `3 objects`, `1 object`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn abridge<T: fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&lower, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (word.len() / 3).max(2))
        .min()
        .map(|(_, candidate)| candidate)
}
