//! What each part of a status says by itself, by the conventions that operators share.

use serde_json::Value;

use super::words::{self, Tone, ends_in, is_in, tone};
use crate::manifest::Json;

/// Conditions that sum an object up. The first that is there counts.
pub const SUMMARIES: [&str; 7] = ["Ready", "Available", "Healthy", "Succeeded", "Successful", "Complete", "Completed"];
const STATES: &str = "health phase state status";
const FLAGS: &str = "available healthy ready";
const READY_COUNTS: [&str; 6] =
    ["readyReplicas", "availableReplicas", "readyInstances", "numberReady", "readyMembers", "ready"];
const WANTED_COUNTS: [&str; 5] = ["desiredReplicas", "desiredNumberScheduled", "replicas", "instances", "size"];

pub struct Signal {
    pub tone: Tone,
    /// In the operator's own words.
    pub text: String,
}

fn signal(tone: Tone, text: String) -> Option<Signal> {
    (tone != Tone::Neutral).then_some(Signal { tone, text })
}

/// Whether a field of this name may tell how an object is.
pub fn is_telling(key: &str) -> bool {
    key == "conditions" || is_state(key) || is_in(FLAGS, key) || READY_COUNTS.contains(&key)
}

/// Not a state that is wanted, or that is past.
fn is_state(key: &str) -> bool {
    ends_in(key, STATES) && !is_aside(key)
}

pub fn is_aside(key: &str) -> bool {
    let aside = "backup desired expected history next previous prev requested spec target";
    words::split(key).iter().any(|word| is_in(aside, word))
}

fn truth(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.text().to_ascii_lowercase().parse().ok())
}

/// A condition with no `status` holds by being listed.
fn holds(condition: &Value) -> Option<bool> {
    condition.get("status").map_or(Some(true), truth)
}

fn time(condition: &Value) -> &str {
    condition["lastTransitionTime"].text()
}

/// Some operators only ever append, so of each type the newest counts.
pub fn newest(conditions: &Value) -> Vec<&Value> {
    let mut newest = Vec::<&Value>::new();
    for condition in conditions.items().iter().filter(|condition| condition["type"].is_string()) {
        match newest.iter_mut().find(|other| other["type"] == condition["type"]) {
            Some(other) if time(other) > time(condition) => {}
            Some(other) => *other = condition,
            None => newest.push(condition),
        }
    }
    newest
}

pub fn named<'a>(conditions: &[&'a Value], name: &str) -> Option<&'a Value> {
    conditions.iter().copied().find(|condition| condition["type"].text().eq_ignore_ascii_case(name))
}

fn quote(condition: &Value) -> String {
    let state = holds(condition).map_or("Unknown", |holds| if holds { "True" } else { "False" });
    let reason = condition["reason"].as_str().filter(|reason| !reason.is_empty());
    let message = condition["message"].as_str().filter(|message| !message.is_empty());
    format!(
        "{} is {state}{}{}",
        condition["type"].text(),
        reason.map_or_else(String::new, |reason| format!(" ({reason})")),
        message.map_or_else(String::new, |message| format!(": {message}"))
    )
}

/// Why a condition is as it is. A message is free text, so only its opening is trusted, and only if no reason tells.
fn cause(condition: &Value) -> Tone {
    let opening = words::split(condition["message"].text()).into_iter().take(3).collect::<Vec<_>>().join(" ");
    match (condition["severity"].text(), tone(condition["reason"].text())) {
        ("Error", _) => Tone::Failed,
        ("Info" | "Warning", Tone::Failed) => Tone::Lacking,
        (_, Tone::Neutral) => Some(tone(&opening)).filter(|tone| *tone != Tone::Good).unwrap_or(Tone::Neutral),
        (_, tone) => tone,
    }
}

fn of_summary(condition: &Value) -> Tone {
    match (holds(condition), cause(condition)) {
        (Some(true), _) => Tone::Good,
        (_, Tone::Idle) => Tone::Idle,
        (Some(false), cause @ (Tone::Failed | Tone::Busy)) => cause,
        (Some(false), _) if condition["type"] == "Succeeded" => Tone::Failed,
        _ => Tone::Lacking,
    }
}

/// A condition beside the summary. If that holds, only what contradicts it outright counts: the rest may be about
/// features that are not in use.
fn of_detail(condition: &Value, good_summary: Option<&Value>) -> Tone {
    let (name, cause) = (condition["type"].text(), cause(condition));
    let is_ready = good_summary.is_some();
    let is_past = good_summary.is_some_and(|summary| !time(condition).is_empty() && time(condition) < time(summary));
    let mentions = |list| words::split(name).iter().any(|word| is_in(list, word));
    let is_plain = words::split(name).len() == 1;
    let is_about_spec =
        ends_in(name, "reconciled synced") || (is_plain && ends_in(name, "accepted healthy installed valid"));
    let is_optional =
        ends_in(name, "active") || mentions("backup") || (mentions("update upgrade") && ends_in(name, "available"));
    match (tone(name), holds(condition)) {
        (Tone::Idle, Some(true)) if is_plain && !is_ready => Tone::Idle,
        (Tone::Failed | Tone::Degraded | Tone::Lacking, Some(true)) if is_past => Tone::Neutral,
        (Tone::Failed | Tone::Degraded, Some(true)) if (is_ready && !is_plain) || is_optional => Tone::Doubtful,
        (Tone::Degraded, Some(true)) if matches!(cause, Tone::Busy | Tone::Lacking) => Tone::Lacking,
        (Tone::Degraded, Some(true)) if is_ready && cause != Tone::Failed => Tone::Doubtful,
        (tone @ (Tone::Failed | Tone::Degraded), Some(true)) => tone,
        (Tone::Lacking, Some(true)) if !is_ready && cause == Tone::Failed => Tone::Failed,
        (Tone::Lacking, Some(true)) if !is_ready && !ends_in(name, "missing") => Tone::Lacking,
        // As on a Deployment, `Progressing` may stay true once the work is done, and turns false when it is given up.
        (Tone::Busy, Some(true)) if words::says_done(condition["reason"].text()) => Tone::Good,
        (Tone::Busy, Some(true)) if tone(words::split(name).last().map_or("", String::as_str)) != Tone::Busy => {
            Tone::Neutral
        }
        (Tone::Busy, Some(true)) if cause == Tone::Idle => Tone::Neutral,
        (Tone::Busy, Some(true)) if is_ready && cause != Tone::Busy => Tone::Doubtful,
        (Tone::Busy, Some(true)) => Tone::Busy,
        (Tone::Busy, Some(false)) if name == "Progressing" && cause == Tone::Failed => Tone::Failed,
        (Tone::Busy, None) if name == "Progressing" => Tone::Doubtful,
        (Tone::Good, Some(true)) if !words::is_step(name) => Tone::Good,
        (Tone::Good, Some(true)) => Tone::Neutral,
        (Tone::Good, _) if (is_ready && !is_about_spec) || cause == Tone::Idle => Tone::Neutral,
        (Tone::Good | Tone::Neutral, Some(false)) if cause == Tone::Failed && (!is_ready || is_about_spec) => cause,
        (Tone::Good, _) if is_optional => Tone::Neutral,
        (Tone::Good, _) if cause == Tone::Busy => Tone::Busy,
        (Tone::Good, Some(false)) if is_about_spec && !is_ready => Tone::Lacking,
        (Tone::Good, _) => Tone::Doubtful,
        (Tone::Neutral, Some(true)) if words::says_done(condition["reason"].text()) => Tone::Good,
        _ => Tone::Neutral,
    }
}

/// The summary comes first. `promised` is the condition that the CRD shows as the object's health, if any.
pub fn of_conditions(conditions: &[&Value], promised: Option<&str>) -> Vec<Signal> {
    let summary = promised.into_iter().chain(SUMMARIES).find_map(|name| named(conditions, name));
    let good_summary = summary.filter(|summary| holds(summary) == Some(true));
    let details = conditions.iter().copied().filter(|condition| Some(*condition) != summary);
    let details = details.map(|condition| (of_detail(condition, good_summary), condition));
    let all = summary.map(|summary| (of_summary(summary), summary)).into_iter().chain(details);
    all.filter_map(|(tone, condition)| signal(tone, quote(condition))).collect()
}

/// What a status says in words beside its phase.
fn remark(status: &Value) -> String {
    let is_remark = |key: &str| ends_in(key, "description error errors message messages msg reason");
    let texts = status.entries().filter(|(key, _)| is_remark(key));
    let texts = texts.flat_map(|(_, value)| value.as_str().into_iter().chain(value.texts()));
    texts.filter(|text| !text.is_empty()).map(|text| format!(": {text}")).collect()
}

pub fn is_summed_up(status: &Value) -> bool {
    named(&newest(&status["conditions"]), "Ready").is_some_and(|ready| holds(ready) == Some(true))
}

/// Phases, states, flags and error fields. `path` leads to `status` from the object's own.
pub fn of_fields(status: &Value, path: &str) -> Vec<Signal> {
    let has_own_state = is_summed_up(status)
        || status.entries().any(|(key, value)| is_in(STATES, key) && tone(value.text()) != Tone::Neutral);
    let of_field = |(key, value): (&str, &Value)| {
        let is_set = !value.text().is_empty() || !value.items().is_empty();
        let said = match truth(value) {
            Some(true) if is_in(FLAGS, key) => Tone::Good,
            Some(false) if is_in(FLAGS, key) => Tone::Lacking,
            Some(true) if is_in("error failed", key) => Tone::Failed,
            Some(_) => Tone::Neutral,
            None if is_in(STATES, key) => tone(value.text()),
            // The state of one part, or of the last operation, does not overrule the state of the whole.
            None if is_state(key) && !has_own_state => tone(value.text()),
            None if is_set && is_in("failureMessage failureReason", key) => Tone::Failed,
            None if is_set && is_in("error errorMessage errors", key) && !has_own_state => Tone::Degraded,
            None => Tone::Neutral,
        };
        let shown = match value {
            _ if !is_state(key) && truth(value).is_none() => "set".into(),
            Value::String(text) => text.clone(),
            other => other.as_bool()?.to_string(),
        };
        let remark = if said == Tone::Good { String::new() } else { remark(status) };
        signal(said, format!("{path}{key} is {shown}{remark}"))
    };
    status.entries().filter_map(of_field).collect()
}

/// `counts_ready` says that the CRD has a field for ready replicas, which is then left out while it is zero.
pub fn of_counts(live: &Value, counts_ready: bool) -> Option<Signal> {
    let status = &live["status"];
    let first = |keys: &[&str]| keys.iter().find_map(|key| status[*key].as_i64());
    let reported = first(&WANTED_COUNTS);
    let ready = first(&READY_COUNTS).or(reported.filter(|_| counts_ready).map(|_| 0))?;
    let wanted = live["spec"]["replicas"].as_i64().or(reported).filter(|wanted| *wanted > 0)?;
    match first(&["updatedReplicas", "updatedNumberScheduled"]) {
        _ if ready < wanted => signal(Tone::Lacking, format!("{ready} of {wanted} replicas ready")),
        // An update strategy may hold the rest back for good.
        Some(updated) if updated < wanted => signal(Tone::Doubtful, format!("{updated} of {wanted} replicas updated")),
        _ => signal(Tone::Good, format!("{ready} of {wanted} replicas ready")),
    }
}
