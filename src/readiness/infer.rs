//! Readiness of a custom resource that nobody has written a rule for. It names no group and no kind.

use std::time::Duration;

use serde_json::Value;

use super::conditions::{UNSEEN, is_behind, observed_generation};
use super::expectation::{Expectation, Prospect};
use super::signals::{self, Signal};
use super::words::{self, Tone};
use crate::manifest::Json;

/// For an operator that is up to show that it has noticed an object.
pub const FIRST_SIGN: Duration = Duration::from_secs(2);
/// For a status that tells, from an operator that has noticed.
const POSSIBLE_STATUS: Duration = Duration::from_secs(30);
const PROMISED_STATUS: Duration = Duration::from_secs(60);
const MOST_DEPTH: usize = 3;

/// Each text quotes the part of the status that decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inference {
    Ready(String),
    Progressing(String),
    /// Operators try again, so this may pass.
    Failing(String),
    /// It does not look ready, and nothing shows that this will change.
    Doubtful(String),
    /// The status describes an older generation.
    Outdated,
    /// It is paused, or waits to be used.
    Idle,
    Silent,
}

impl Inference {
    pub fn reason(&self) -> String {
        match self {
            Self::Ready(text) | Self::Progressing(text) | Self::Failing(text) | Self::Doubtful(text) => text.clone(),
            Self::Outdated => UNSEEN.into(),
            Self::Idle => "it is at rest".into(),
            Self::Silent => "its operator has picked it up, and has not reported on it yet".into(),
        }
    }
}

pub fn infer(live: &Value, expected: &Expectation) -> Inference {
    let spec = &live["spec"];
    match of_status(live, expected) {
        _ if ["paused", "suspend", "suspended"].iter().any(|key| spec[*key] == true) => Inference::Idle,
        failing @ Inference::Failing(_) => failing,
        _ if spec["replicas"] == 0 => Inference::Idle,
        inference => inference,
    }
}

fn of_status(live: &Value, expected: &Expectation) -> Inference {
    let status = &live["status"];
    if status.is_null() || *status == expected.default {
        return Inference::Silent;
    }
    let lags = |report: &Value| !expected.status_bumps_generation && is_behind(live, report);
    let all = signals::newest(&status["conditions"]);
    // A condition may keep the generation at which it last changed, so only the summary's own has to be the present one.
    let summary = expected.condition.as_deref().into_iter().chain(signals::SUMMARIES);
    let summary = summary.into_iter().find_map(|name| signals::named(&all, name));
    let is_stamped = |condition: &&Value| observed_generation(condition).is_some() && !lags(condition);
    let has_moved_on = is_stamped(&status) || all.iter().any(is_stamped);
    if lags(status) || summary.is_some_and(lags) || (!has_moved_on && all.iter().any(|condition| lags(condition))) {
        // Some operators stamp the status itself only once they have succeeded.
        let current = Vec::from_iter(all.iter().copied().filter(is_stamped));
        return match weigh(signals::of_conditions(&current, expected.condition.as_deref())) {
            unready @ (Inference::Progressing(_) | Inference::Failing(_)) => unready,
            _ => Inference::Outdated,
        };
    }
    let current = Vec::from_iter(all.iter().copied().filter(|condition| !lags(condition)));
    let inference = weigh(gather(live, &current, expected));
    match (&inference, &expected.condition) {
        (Inference::Ready(_), Some(name)) if signals::named(&all, name).is_none() => {
            Inference::Doubtful(format!("no condition {name} yet"))
        }
        _ => inference,
    }
}

fn gather(live: &Value, conditions: &[&Value], expected: &Expectation) -> Vec<Signal> {
    let status = &live["status"];
    let mut found = signals::of_conditions(conditions, expected.condition.as_deref());
    let mut fields = signals::of_fields(status, "");
    if signals::is_summed_up(status) {
        fields.retain(|field| field.tone != Tone::Doubtful);
    }
    // What has run to its end, or has rolled out no replicas, has nothing that could be ready.
    let has_ended = ["phase", "state"].iter().any(|key| words::ends_in(status[*key].text(), "completed succeeded"));
    let rollout = signals::named(conditions, "Progressing").map_or("", |found| found["reason"].text());
    if has_ended || (status["replicas"] == 0 && words::says_done(rollout)) {
        found.retain(|condition| condition.tone != Tone::Lacking);
    }
    found.extend(fields);
    let is_good = found.iter().any(|signal| signal.tone == Tone::Good);
    found.extend(signals::of_counts(live, expected.counts_ready).filter(|_| !has_ended).map(
        |count| match count.tone {
            // The operator may know that fewer will do.
            Tone::Lacking if is_good => Signal { tone: Tone::Doubtful, ..count },
            _ => count,
        },
    ));
    let is_alone = found.is_empty();
    for (key, part) in status.entries().filter(|(key, _)| *key != "conditions") {
        if is_alone || words::is_in("health phase state status", key) {
            found.extend(nested(key, part, "", 1));
        }
    }
    found
}

/// The signals in a part of a status that has a status's own shape.
fn nested(key: &str, part: &Value, path: &str, depth: usize) -> Vec<Signal> {
    if depth > MOST_DEPTH || signals::is_aside(key) || key == "conditions" {
        return Vec::new();
    }
    if let Value::Array(items) = part {
        // An entry of a list may be about the past, or about someone else.
        let soften = |signal: Signal| match signal.tone {
            Tone::Good | Tone::Idle => signal,
            _ => Signal { tone: Tone::Doubtful, ..signal },
        };
        let maps = items.iter().filter(|item| item.is_object());
        return maps.flat_map(|item| nested(key, item, path, depth)).map(soften).collect();
    }
    let path = format!("{path}{key}.");
    let mut found = signals::of_conditions(&signals::newest(&part["conditions"]), None);
    found.extend(signals::of_fields(part, &path));
    if found.is_empty() {
        found.extend(part.entries().flat_map(|(key, inner)| nested(key, inner, &path, depth + 1)));
    }
    found
}

/// The worst signal decides.
fn weigh(signals: Vec<Signal>) -> Inference {
    let first = |tone: Tone| signals.iter().find(|signal| signal.tone == tone).map(|signal| signal.text.clone());
    let unready = signals.iter().find(|signal| matches!(signal.tone, Tone::Busy | Tone::Lacking));
    if let Some(text) = first(Tone::Failed).or(first(Tone::Degraded).filter(|_| first(Tone::Busy).is_none())) {
        Inference::Failing(text)
    } else if first(Tone::Idle).is_some() && first(Tone::Busy).is_none() {
        Inference::Idle
    } else if let Some(signal) = unready {
        Inference::Progressing(signal.text.clone())
    } else if let Some(text) = first(Tone::Doubtful) {
        Inference::Doubtful(text)
    } else {
        first(Tone::Good).map_or(Inference::Silent, Inference::Ready)
    }
}

/// What a run did to an object.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// The finalizers that it had, or that its manifest gives it.
    pub finalizers: &'a [&'a Value],
    /// As the write returned it.
    pub written: &'a Value,
}

/// For how long, once its operator is up, to wait for a status that tells more. None while the status shows work or a
/// failure. `change` is there if the run has made a new generation of the object.
pub fn patience(
    inference: &Inference,
    live: &Value,
    expected: &Expectation,
    change: Option<Change<'_>>,
) -> Option<Duration> {
    let is_promised = expected.prospect == Prospect::Promised;
    let long = if is_promised { PROMISED_STATUS } else { POSSIBLE_STATUS };
    Some(match (inference, change) {
        (Inference::Progressing(_) | Inference::Failing(_), _) => return None,
        (Inference::Outdated, _) => PROMISED_STATUS,
        (Inference::Idle, _) | (_, None) => Duration::ZERO,
        // With no generation in it, the status that the write found may be about the one before.
        (Inference::Ready(_), Some(Change { written, .. })) if live["status"] == written["status"] => FIRST_SIGN,
        (Inference::Ready(_), _) => Duration::ZERO,
        (Inference::Doubtful(_), _) => long,
        (Inference::Silent, _) if expected.prospect == Prospect::None => Duration::ZERO,
        (Inference::Silent, Some(Change { finalizers, written })) => {
            let is_claimed = live["metadata"]["finalizers"].items().iter().any(|one| !finalizers.contains(&one));
            let is_touched = live["metadata"]["resourceVersion"] != written["metadata"]["resourceVersion"];
            if is_claimed || (is_touched && is_promised) { long } else { FIRST_SIGN }
        }
    })
}
