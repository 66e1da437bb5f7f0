//! The revisions of a stack: which count as good, how one is added, and which stay.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;

use super::format::{Inventory, RenderingRef, Revision, RevisionBundle, RevisionOutcome, State};

const KEPT_BY_DEFAULT: u16 = 10;

impl Revision {
    pub fn is_good(&self) -> bool {
        self.outcome == RevisionOutcome::Succeeded
    }
}

impl Inventory {
    pub fn revision(&self, number: u32) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    pub fn last_good(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.is_good())
    }

    pub fn next_number(&self) -> u32 {
        self.revisions.last().map_or(1, |present| present.number.saturating_add(1))
    }

    /// Those that are installed, even in part.
    pub fn bundle_names(&self) -> BTreeSet<&String> {
        let members = self.objects.values().filter(|entry| entry.state != State::Kept);
        let holders = members.flat_map(|entry| entry.copies.iter().chain([&entry.bundle]));
        holders.chain(self.renderings.keys()).chain(self.bundles.keys()).collect()
    }

    /// Every installed bundle, for the revision of a run that leaves some of them out.
    pub fn bundles_as_last_ready(&self) -> BTreeMap<String, RevisionBundle> {
        let as_ready = |name: &String| {
            let revision = self.revisions.iter().rfind(|revision| revision.is_good() || revision.ready.contains(name));
            revision.and_then(|revision| revision.bundles.get(name)).cloned()
        };
        self.bundle_names().into_iter().map(|name| (name.clone(), as_ready(name).unwrap_or_default())).collect()
    }

    /// One with the present one's number is another try at that.
    pub fn begin(&mut self, revision: Revision) {
        self.revisions.retain(|earlier| earlier.number != revision.number);
        self.revisions.push(revision);
    }

    /// Takes a rendering that has just been stored. If it `is_same` as the one before, it takes that one's place in
    /// every revision.
    pub fn refer_to(&mut self, bundle: &str, reference: &RenderingRef, is_same: bool) {
        let before = self.renderings.insert(bundle.into(), reference.clone());
        for (age, revision) in self.revisions.iter_mut().rev().enumerate() {
            let is_meant = |entry: &&mut RevisionBundle| if is_same { entry.rendering == before } else { age == 0 };
            revision
                .bundles
                .get_mut(bundle)
                .filter(is_meant)
                .into_iter()
                .for_each(|entry| entry.rendering = Some(reference.clone()));
        }
    }

    /// Ends the present revision. Only now do the oldest go, so that a run that cannot begin costs none.
    pub fn conclude(&mut self, outcome: RevisionOutcome) {
        if let Some(present) = self.revisions.last_mut() {
            present.outcome = outcome;
            present.ready.retain(|_| outcome != RevisionOutcome::Succeeded);
        }
        let most = self.keep_revisions.map_or(KEPT_BY_DEFAULT, NonZeroU16::get);
        let (good, next) = (self.last_good().map(|good| good.number), self.next_number());
        self.revisions
            .retain(|revision| next.saturating_sub(revision.number) <= most.into() || Some(revision.number) == good);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_revisions_stay_and_so_does_the_last_good_one() {
        let after = |outcomes: &str, most: u16| {
            let mut inventory = Inventory { keep_revisions: NonZeroU16::new(most), ..Inventory::default() };
            for mark in outcomes.chars() {
                inventory.begin(Revision { number: inventory.next_number(), ..Revision::default() });
                inventory.conclude(if mark == '+' { RevisionOutcome::Succeeded } else { RevisionOutcome::Failed });
            }
            Vec::from_iter(inventory.revisions.iter().map(|revision| revision.number))
        };
        assert_eq!(after("++++++++++++", 0), Vec::from_iter(3..=12));
        assert_eq!(after("++----", 2), [2, 5, 6]);
        assert_eq!(after("++----+", 2), [6, 7]);
        assert_eq!(after("+-", 1), [1, 2]);
    }
}
