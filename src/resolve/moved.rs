//! Warnings for what has other content under the same name.

use crate::diagnostic::{Check, Finding};
use crate::lockfile::{GitSelector, ImagePin, Pin, SourcePin, short};

/// What has a name, with its old hash and its new one.
type Move<'a> = (String, &'a String, &'a String);

pub fn warnings(bundle: &str, old: &Pin, new: &Pin) -> Vec<Finding> {
    let mut moves = Vec::from_iter(release(&old.source, &new.source));
    for file in new.source.files() {
        let before = old.source.files().iter().find(|old| old.url == file.url);
        moves.extend(before.map(|old| (file.url.clone(), &old.sha256, &file.sha256)));
    }
    // A listed image is meant to move with its branch.
    let branch_moved = new.source.version().is_none() && old.source.commit() != new.source.commit();
    let follows_branch = |image: &ImagePin| image.pairing.is_some() && branch_moved;
    for image in new.images.iter().filter(|image| !image.as_written && !follows_branch(image)) {
        let before = old.images.iter().filter(|old| !old.as_written && old.tagged() == image.tagged());
        let digests = before.filter_map(|old| old.digest.as_ref()).zip(&image.digest);
        moves.extend(digests.map(|(old, new)| (format!("the image tag {}", image.tagged()), old, new)));
    }
    let warn = |(what, old, new): Move<'_>| {
        let message = format!("{what} of bundle {bundle} has moved from {} to {}", short(old), short(new));
        Finding::warning(Check::MovedTag, message)
            .hint("the lock follows it: if this is a release, find out why before you install")
    };
    moves.into_iter().filter(|(_, old, new)| old != new).map(warn).collect()
}

fn release<'a>(old: &'a SourcePin, new: &'a SourcePin) -> Option<Move<'a>> {
    if new.version().is_none() || (old.address(), old.version()) != (new.address(), new.version()) {
        return None;
    }
    match (old, new) {
        (SourcePin::Git(old), SourcePin::Git(new)) => {
            let (GitSelector::Tag(tag) | GitSelector::Ref(tag)) = &new.selected_by else { return None };
            Some((format!("the tag {tag}"), &old.commit, &new.commit))
        }
        (SourcePin::Chart(old), SourcePin::Chart(new)) => {
            Some((format!("the chart's version {}", new.tag), &old.sha256, &new.sha256))
        }
        _ => None,
    }
}
