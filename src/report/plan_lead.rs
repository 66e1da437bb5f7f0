//! What a plan leads with, in any format.

use std::collections::BTreeSet;

use super::plan::{Preview, Row};
use crate::diagnostic::count;
use crate::plan::Action;

/// Deletions and restarts are never cut.
const MOST_LINES: usize = 10;

/// Deletions, restarts, changes to CRDs, new permissions and new images. With `is_whole`, no list is cut.
pub fn lead(preview: &Preview, is_whole: bool) -> Vec<String> {
    let mut rows = Vec::from_iter(&preview.objects);
    rows.sort_by_key(|row| row.action == Action::Create);
    let most = |usual: usize| if is_whole { usize::MAX } else { usual };
    let deletions = rows.iter().filter(|row| matches!(row.action, Action::Delete | Action::Replace));
    let deletions = deletions
        .map(|row| format!("{}{}", row.id, if row.action == Action::Replace { ", to be made again" } else { "" }));
    let crd = |row: &&Row| match &row.review.fields[..] {
        [] => format!("{}: something outside its schemas", row.id.name),
        fields => format!("{}: {}", row.id.name, cut(fields, most(2)).join("; ")),
    };
    let crds = rows.iter().filter(|row| row.id.is_crd() && row.action == Action::Update && !row.is_bump).map(crd);
    let grants = rows.iter().filter(|row| !row.review.permissions.is_empty());
    let grants = grants
        .map(|row| format!("{}/{}: {}", row.id.kind, row.id.name, cut(&row.review.permissions, most(2)).join("; ")));
    let images = BTreeSet::from_iter(rows.iter().flat_map(|row| row.review.images.iter().cloned()));
    [
        section("Deletions", deletions.collect(), usize::MAX),
        Vec::from_iter(preview.restarts()),
        section("CRD changes", crds.collect(), most(MOST_LINES)),
        section("New permissions", grants.collect(), most(MOST_LINES)),
        section("New images", Vec::from_iter(images), most(MOST_LINES)),
    ]
    .concat()
}

/// The rows to list, and the line that stands for those which only bump a label or a checksum.
pub fn fold(preview: &Preview) -> (Vec<&Row>, Option<String>) {
    let changed = || preview.objects.iter().filter(|row| row.action != Action::Unchanged);
    let is_bump = |row: &&Row| row.is_bump && row.action == Action::Update && row.notes.is_empty();
    match changed().partition::<Vec<_>, _>(is_bump) {
        (bumps, others) if bumps.len() > 1 => {
            (others, Some(format!("In {}, only a version label or a checksum changes.", count(bumps.len(), "object"))))
        }
        _ => (changed().collect(), None),
    }
}

/// The first `most`, and then how many more there are.
fn cut(items: &[String], most: usize) -> Vec<String> {
    let more = (items.len() > most).then(|| format!("and {} more", items.len() - most));
    items.iter().take(most).cloned().chain(more).collect()
}

fn section(title: &str, lines: Vec<String>, most: usize) -> Vec<String> {
    let heading = (!lines.is_empty()).then(|| format!("{title}:"));
    heading.into_iter().chain(cut(&lines, most).iter().map(|line| format!("  {line}"))).collect()
}
