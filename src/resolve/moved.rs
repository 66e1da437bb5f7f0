//! What has other content under the same name.

use crate::diagnostic::{Check, Finding};
use crate::lockfile::{DependencyPin, FilePin, GitSelector, ImagePin, Pin, SourcePin, short};
use crate::source::dependencies::floats;
use crate::stack::config::Config;

struct Move<'a> {
    what: String,
    old: &'a str,
    new: &'a str,
    /// Its name is that of a release, which should never change.
    is_release: bool,
}

impl Move<'_> {
    fn message(&self, bundle: &str) -> String {
        format!("{} of bundle {bundle} has moved from {} to {}", self.what, short(self.old), short(self.new))
    }
}

/// The reasons to keep the old pin.
pub fn releases(config: &Config, bundle: &str, old: &Pin, new: &Pin) -> Vec<Finding> {
    let hint = format!("find out why; to follow it, run: {}", config.command(&format!("lock update {bundle}")));
    let moved = moves(old, new).into_iter().filter(|one| one.is_release);
    moved.map(|one| Finding::blocked(Check::MovedTag, one.message(bundle)).hint(&hint)).collect()
}

pub fn warnings(bundle: &str, old: &Pin, new: &Pin) -> Vec<Finding> {
    let hint = "the lock follows it: if this is a release, find out why before you install";
    moves(old, new).iter().map(|one| Finding::warning(Check::MovedTag, one.message(bundle)).hint(hint)).collect()
}

fn moves<'a>(old: &'a Pin, new: &'a Pin) -> Vec<Move<'a>> {
    let mut moves = Vec::from_iter(release(&old.source, &new.source));
    let version = new.source.version().map(ToString::to_string);
    for file in files(new) {
        let is_release = !floats(&file.url) || version.as_ref().is_some_and(|version| file.url.contains(version));
        let before = files(old).find(|old| (&old.url, &old.query) == (&file.url, &file.query));
        moves.extend(before.map(|old| Move {
            what: file.url.clone(),
            old: &old.sha256,
            new: &file.sha256,
            is_release,
        }));
    }
    for dependency in &new.dependencies {
        let is_release = match dependency {
            DependencyPin::Chart { .. } => true,
            DependencyPin::Git { reference, .. } => !floats(reference),
            DependencyPin::File(_) => false,
        };
        let before = old.dependencies.iter().find(|old| is_release && old.label() == dependency.label());
        moves.extend(before.map(|old| Move { what: old.label(), old: old.hash(), new: dependency.hash(), is_release }));
    }
    // A listed image is meant to move with its branch.
    let branch_moved = new.source.version().is_none() && old.source.commit() != new.source.commit();
    let follows_branch = |image: &ImagePin| image.pairing.is_some() && branch_moved;
    for image in new.images.iter().filter(|image| !image.as_written && !follows_branch(image)) {
        let before = old.images.iter().filter(|old| !old.as_written && old.tagged() == image.tagged());
        let digests = before.filter_map(|old| old.digest.as_ref()).zip(&image.digest);
        // Images are rebuilt under the same tag for the fixes in their base.
        let what = format!("the image tag {}", image.tagged());
        moves.extend(digests.map(|(old, new)| Move { what: what.clone(), old, new, is_release: false }));
    }
    moves.retain(|one| one.old != one.new);
    moves
}

fn files(pin: &Pin) -> impl Iterator<Item = &FilePin> {
    let named =
        pin.dependencies.iter().filter_map(|one| if let DependencyPin::File(file) = one { Some(file) } else { None });
    pin.source.files().iter().chain(named)
}

fn release<'a>(old: &'a SourcePin, new: &'a SourcePin) -> Option<Move<'a>> {
    if new.version().is_none() || (old.address(), old.version()) != (new.address(), new.version()) {
        return None;
    }
    let what = match new {
        SourcePin::Git(git) => {
            let (GitSelector::Tag(tag) | GitSelector::Ref(tag)) = &git.selected_by else { return None };
            format!("the tag {tag}")
        }
        SourcePin::Chart(chart) => format!("the chart's version {}", chart.tag),
        SourcePin::Local(_) => return None,
    };
    Some(Move { what, old: old.hash()?, new: new.hash()?, is_release: true })
}
