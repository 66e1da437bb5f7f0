//! Which version to fetch next. The newest are tried one by one. After that many have failed, the cause most likely
//! came with one release and stayed, so the rest are halved.

use std::collections::BTreeSet;

const ONE_BY_ONE: usize = 10;

/// Choices are numbered from the newest.
pub struct Search {
    failures: usize,
    /// The newest that is known to work, or else the oldest.
    floor: usize,
    /// Those that were passed over, and may yet be tried.
    skipped: BTreeSet<usize>,
}

impl Search {
    pub fn new(choices: usize) -> Self {
        Self { failures: 0, floor: choices.saturating_sub(1), skipped: BTreeSet::new() }
    }

    /// The choices to pass over.
    pub fn after_failure(&mut self, choice: usize, is_open: impl Fn(&usize) -> bool) -> Vec<usize> {
        self.failures += 1;
        self.skipped.retain(|skipped| *skipped > choice);
        let mut open = Vec::from_iter((choice + 1..self.floor).filter(is_open));
        open.truncate(if self.failures < ONE_BY_ONE { 0 } else { open.len() / 2 });
        self.skipped.extend(&open);
        open
    }

    /// The choices that are no longer passed over.
    pub fn after_success(&mut self, choice: usize) -> BTreeSet<usize> {
        self.floor = choice;
        self.skipped.retain(|skipped| *skipped < choice);
        let middle = self.skipped.iter().nth(self.skipped.len() / 2).copied();
        middle.map(|middle| self.skipped.split_off(&middle)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_that_works_is_found_among_hundreds_in_a_few_tries() {
        for newest_working in 0..300 {
            let (mut search, mut closed, mut tried) = (Search::new(300), BTreeSet::new(), BTreeSet::new());
            let found = loop {
                let choice = (0..).find(|choice| !closed.contains(choice)).unwrap();
                tried.insert(choice);
                if choice < newest_working {
                    closed.insert(choice);
                    closed.extend(search.after_failure(choice, |later| !closed.contains(later)));
                    continue;
                }
                match search.after_success(choice) {
                    reopened if reopened.is_empty() => break choice,
                    reopened => closed.retain(|choice| !reopened.contains(choice)),
                }
            };
            assert_eq!(found, newest_working);
            assert!(tried.len() <= 20, "{newest_working}: {}", tried.len());
        }
    }
}
