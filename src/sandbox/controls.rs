//! The annotations with which a user makes a pod or a Service misbehave.

use std::time::Duration;

use super::objects::Meta;
use crate::diagnostic::{Check, Finding, nearest};

const PREFIX: &str = "sandbox.lockstep.dev/";

pub const START: &str = "sandbox.lockstep.dev/start";
pub const LOG: &str = "sandbox.lockstep.dev/log";
pub const ANSWER_AFTER: &str = "sandbox.lockstep.dev/answer-after";
pub const INJECT_AFTER: &str = "sandbox.lockstep.dev/inject-after";
pub const DENY: &str = "sandbox.lockstep.dev/deny";

pub const ON_PODS: &[&str] = &[START, LOG];
pub const ON_SERVICES: &[&str] = &[ANSWER_AFTER, INJECT_AFTER, DENY];

/// Longer than any sandbox lives, and short enough to add to a clock.
pub const NEVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// The annotation's duration, if it is there and can be read.
pub fn delay(meta: &Meta, annotation: &str) -> Option<Duration> {
    match meta.annotations.get(annotation)?.as_str() {
        "never" => Some(NEVER),
        text => humantime::parse_duration(text).ok().map(|duration| duration.min(NEVER)),
    }
}

/// A warning for each of our annotations that will have no effect.
pub fn mistakes(kind: &str, meta: &Meta, known: &[&'static str]) -> Vec<Finding> {
    let mistake = |(key, value): (&String, &String)| {
        let hint = if !known.contains(&key.as_str()) {
            let names = || known.iter().map(|key| key.trim_start_matches(PREFIX));
            match nearest(key.trim_start_matches(PREFIX), names()) {
                Some(name) => format!("did you mean {PREFIX}{name}?"),
                None => format!("a {kind} takes {}", known.join(", ")),
            }
        } else if [START, ANSWER_AFTER, INJECT_AFTER].contains(&key.as_str()) && delay(meta, key).is_none() {
            format!("`{value}` is no duration: write it like 500ms, 3s or never")
        } else {
            return None;
        };
        let object = format!("{kind}/{}/{}", meta.namespace, meta.name);
        Some(
            Finding::warning(Check::SandboxControl, format!("the sandbox ignores {key} on {object}"))
                .about(object)
                .hint(hint),
        )
    };
    meta.annotations.iter().filter(|(key, _)| key.starts_with(PREFIX)).filter_map(mistake).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hints(key: &str, value: &str) -> Vec<String> {
        let meta = Meta { annotations: [(key.into(), value.into())].into(), ..Meta::default() };
        mistakes("Pod", &meta, ON_PODS).into_iter().filter_map(|finding| finding.hint).collect()
    }

    #[test]
    fn says_why_an_annotation_has_no_effect() {
        assert!(hints(START, "never").is_empty());
        assert!(hints("example.com/start", "soon").is_empty());
        assert_eq!(hints(START, "3"), ["`3` is no duration: write it like 500ms, 3s or never"]);
        assert_eq!(hints("sandbox.lockstep.dev/strat", "3s"), ["did you mean sandbox.lockstep.dev/start?"]);
        assert_eq!(hints(DENY, "no"), ["a Pod takes sandbox.lockstep.dev/start, sandbox.lockstep.dev/log"]);
    }
}
