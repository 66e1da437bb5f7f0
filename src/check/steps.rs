//! An upgrade that goes too far at once, or that has no way back.

use super::live::Live;
use crate::diagnostic::{Check, Finding, abridge};
use crate::manifest::Migration;
use crate::manifest::crd::Crd;
use crate::snapshot::Observed;
use crate::stack::{Bundle, Stack};

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let Some(live) = live else { return Vec::new() };
    let of_bundle = |(position, bundle): (usize, &Bundle)| {
        let installed =
            live.snapshot.stored.inventory.bundles.get(&bundle.name).and_then(|record| record.version.as_ref());
        installed
            .and_then(|installed| skipped_minor(bundle, installed))
            .into_iter()
            .chain(storage(stack, live, position))
    };
    stack.bundles.iter().enumerate().filter(|(_, bundle)| !bundle.is_omitted).flat_map(of_bundle).collect()
}

pub fn skipped_minor(bundle: &Bundle, from: &semver::Version) -> Option<Finding> {
    let to = bundle.version.as_ref().filter(|_| bundle.skips_minor(from))?;
    let message = format!("bundle {} would skip a minor release, from {from} to {to}", bundle.name);
    let hint = format!(
        "install each in turn: from a lock that has {from}, `lockstep lock update {}` takes the next that its `version` allows",
        bundle.name
    );
    let finding = Finding::blocked(Check::SkippedMinor, message).note("it has `upgrade: minor`").hint(hint);
    Some(Finding { place: bundle.place.clone(), ..finding })
}

fn storage(stack: &Stack, live: &Live, bundle: usize) -> Option<Finding> {
    let written =
        stack.objects.crds().filter(|(index, _)| live.writes.contains(index) && stack.objects[*index].bundle == bundle);
    let moves = written.filter_map(|(index, new)| {
        let Observed::Present(old) = live.object(&stack.objects[index].id) else { return None };
        // If the stored version goes with no migration, that blocks, and is the one finding.
        let can_move = |from: &str| new.position(from).is_some() || Migration::between(old, new.0).is_some();
        let (from, to) = Crd(old).storage_move(new).filter(|(from, _)| can_move(from))?;
        Some((&stack.objects[index], format!("{} from {from} to {to}", stack.objects[index].id.name)))
    });
    let moves = Vec::from_iter(moves);
    let message = format!("the storage version moves: {}", abridge(moves.iter().map(|(_, line)| line), 3));
    let hint = "a release that lacks the new version may no longer be installable; back up these objects first";
    Some(moves.first()?.0.blame(Finding::warning(Check::CrdStorageMoves, message).hint(hint)))
}
