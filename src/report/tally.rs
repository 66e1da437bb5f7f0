//! How far one bundle has come in a run, and the lines that say so.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::event::StepState;

/// With no terminal, every wait gets a line once it has lasted this long.
const LONG_WAIT: Duration = Duration::from_secs(10);

pub struct Tally {
    pub name: String,
    steps: usize,
    began: Instant,
    /// One word for each object that has ended. One whose status comes late ends a second time.
    ended: BTreeMap<String, String>,
    failed: usize,
    /// The latest news first.
    waits: Vec<Wait>,
}

struct Wait {
    object: String,
    reason: String,
    /// None once it has been told as a long one.
    since: Option<Instant>,
}

/// What is left of a wait without its names and numbers.
pub fn shape(object: &str, reason: &str) -> String {
    let words = reason
        .split_whitespace()
        .filter(|word| !word.contains(|mark: char| mark.is_ascii_digit() || "/.-".contains(mark)));
    Vec::from_iter(object.split('/').take(1).chain(words)).join(" ")
}

impl Tally {
    pub fn new(name: String, steps: usize, began: Instant) -> Self {
        Self { name, steps, began, ended: BTreeMap::new(), failed: 0, waits: Vec::new() }
    }

    pub fn record(&mut self, object: String, state: StepState, now: Instant) {
        let earlier = self.waits.iter().position(|wait| wait.object == object).map(|at| self.waits.remove(at));
        self.failed += usize::from(matches!(state, StepState::Failed(_)));
        let word = match state {
            StepState::Waiting(reason) => {
                let same = earlier.filter(|wait| shape("", &wait.reason) == shape("", &reason));
                return self.waits.insert(0, Wait { object, reason, since: same.map_or(Some(now), |wait| wait.since) });
            }
            StepState::Done(what) => what.split([',', ':']).next().unwrap_or_default().into(),
            StepState::Unchanged => "unchanged".into(),
            StepState::Failed(_) => "failed".into(),
        };
        self.ended.insert(object, word);
    }

    pub fn ended(&self) -> usize {
        self.ended.len().min(self.steps)
    }

    pub fn is_complete(&self) -> bool {
        self.ended() == self.steps
    }

    /// For its bar.
    pub fn status(&self) -> String {
        match self.waits.first() {
            Some(first) => line(first, self.waits.len()),
            None if self.failed > 0 => format!("{} failed", self.failed),
            None => "waiting for its prerequisites".into(),
        }
    }

    /// `shop: 3 created, 8 unchanged in 2.1s`. None if nothing of it has changed.
    pub fn summary(&self, now: Instant) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.ended.values().for_each(|word| *counts.entry(word.as_str()).or_default() += 1);
        counts.keys().find(|word| **word != "unchanged")?;
        let unfinished = (!self.is_complete()).then(|| ("unfinished", self.steps - self.ended()));
        let parts =
            Vec::from_iter(counts.into_iter().chain(unfinished).map(|(word, number)| format!("{number} {word}")));
        Some(format!("{}: {} in {:.1}s", self.name, parts.join(", "), (now - self.began).as_secs_f64()))
    }

    /// One line for each shape of the waits that have become long. Each wait is given once.
    pub fn long_waits(&mut self, now: Instant) -> Vec<String> {
        let mut groups = BTreeMap::<_, Vec<&Wait>>::new();
        for wait in &mut self.waits {
            if wait.since.take_if(|since| now - *since >= LONG_WAIT).is_some() {
                groups.entry(shape(&wait.object, &wait.reason)).or_default().push(wait);
            }
        }
        let told = groups.values().filter_map(|group| Some(line(group.first()?, group.len())));
        told.map(|text| format!("{}: still waiting for {text}", self.name)).collect()
    }
}

fn line(Wait { object, reason, .. }: &Wait, number: usize) -> String {
    let others = if number > 1 { format!(" (and {} more)", number - 1) } else { String::new() };
    format!("{object}: {reason}{others}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_waits_of_one_shape_share_a_line_once_and_a_bundle_with_no_change_has_none() {
        let start = Instant::now();
        let (mut tally, at) = (Tally::new("shop".into(), 3, start), |seconds| start + Duration::from_secs(seconds));
        tally.record("ConfigMap/a".into(), StepState::Unchanged, start);
        assert_eq!(tally.summary(start), None);
        tally.record("Deployment/a".into(), StepState::Waiting("0 of 2 pods ready".into()), start);
        tally.record("Deployment/b".into(), StepState::Waiting("0 of 1 pods ready".into()), start);
        tally.record("Deployment/a".into(), StepState::Waiting("1 of 2 pods ready".into()), at(5));
        assert_eq!(shape("Hook/a", "no CA in a.example yet"), shape("Hook/b", "no CA in other-name yet"));
        assert!(tally.long_waits(at(9)).is_empty());
        assert_eq!(tally.long_waits(at(10)), ["shop: still waiting for Deployment/a: 1 of 2 pods ready (and 1 more)"]);
        assert!(tally.long_waits(at(30)).is_empty());
        tally.record("Deployment/a".into(), StepState::Done("created, readiness unknown".into()), at(31));
        assert_eq!(tally.summary(at(31)).unwrap(), "shop: 1 created, 1 unchanged, 1 unfinished in 31.0s");
    }
}
