//! The pins that a stack takes from another stack's lock.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::relocate::{self, Relocated};
use super::request::Promotion;
use crate::diagnostic::{Check, Failure, Finding, Result, abridge};
use crate::lockfile::{DependencyPin, OutputPin, Pin};
use crate::render::stale::{self, Stale};
use crate::render::{self, Project, RenderContext};
use crate::stack::definition::Definition;

/// By bundle. One that is not named is taken too if it has no `own` pin to keep, so that it gets nothing newer.
pub async fn pins(
    project: &Project,
    own: &BTreeMap<String, Pin>,
    Promotion { from, bundles }: &Promotion<'_>,
    context: &RenderContext,
) -> Result<BTreeMap<String, Pin>> {
    // A stale lock is not what was tested.
    render::pinned(from, context).await?;
    let (lock, path, sources) = (from.lock()?, from.config.path.display(), &context.sources);
    let take = async |definition: &Definition| {
        let (name, own) = (&definition.name, own.get(&definition.name));
        let is_named = bundles.contains(name);
        let is_kept = own.is_some_and(|own| stale::of_source(definition, &own.source).is_none());
        if is_named && from.config.bundle(name).is_none() {
            return Err(definition.refuse(&format!("is not in {path}"), "leave it out"));
        }
        let Some(pin) = lock.bundles.get(name).filter(|_| is_named || bundles.is_empty() || !is_kept) else {
            return Ok(None);
        };
        let refuse = |check: Check, cause: String, hint: &str| {
            let taken = [Some(name.clone()), pin.source.label()].into_iter().flatten().collect::<Vec<_>>().join(" ");
            Finding::blocked(check, format!("{path} has {taken}, {cause}"))
                .at(definition.place.clone())
                .hint(hint)
                .blocks()
        };
        let here = relocate::readdressed(&definition.origin, pin.clone());
        if let Some(Stale::Source { wanted, .. }) = stale::of_source(definition, &here.source) {
            let hint = "change this stack's `version` or source, or promote only the other bundles by naming them";
            return Err(refuse(Check::NotPromoted, format!("and this stack asks for {wanted}"), hint));
        }
        let address = here.source.address().unwrap_or("").to_owned();
        let found = if here == *pin {
            Relocated::Same(here)
        } else {
            relocate::look_up(&definition.origin, here, sources).await?
        };
        let Relocated::Same(here) = found else {
            return Err(refuse(
                Check::NotPromoted,
                format!("and {address} has no copy of it"),
                "copy it there as it is",
            ));
        };
        Ok(Some((name.clone(), with_own_pins(here, own))))
    };
    Ok(Failure::collect(join_all(project.config.bundles.iter().map(take)).await)?.into_iter().flatten().collect())
}

/// What only this stack has pinned stays so. A listed image and a dependency go with their commit.
fn with_own_pins(mut pin: Pin, own: Option<&Pin>) -> Pin {
    let Some(own) = own else { return pin };
    let is_same_source = own.source == pin.source;
    for image in own.images.iter().filter(|image| image.pairing.is_none() || is_same_source) {
        match pin.images.iter_mut().find(|one| one.tagged() == image.tagged()) {
            Some(theirs) if theirs.unpinned => *theirs = image.clone(),
            Some(_) => {}
            None => pin.images.push(image.clone()),
        }
    }
    let address =
        |one: &DependencyPin| if let DependencyPin::Chart { chart, .. } = one { chart.clone() } else { one.label() };
    let theirs = BTreeSet::from_iter(pin.dependencies.iter().map(address));
    pin.dependencies
        .extend(own.dependencies.iter().filter(|one| is_same_source && !theirs.contains(&address(one))).cloned());
    pin.dependencies.sort();
    pin
}

/// A warning for what a promoted bundle has that is in neither of the `known` pins, and so was looked up just now.
pub fn untested(definition: &Definition, pin: &Pin, known: [Option<&Pin>; 2]) -> Option<Finding> {
    let parts = |pin: &Pin| {
        let images = pin
            .images
            .iter()
            .filter(|image| !image.as_written)
            .filter_map(|image| Some((image.digest.clone()?, image.tagged())));
        let files = pin.source.files().iter().map(|file| (file.sha256.clone(), file.url.clone()));
        Vec::from_iter(images.chain(files).chain(pin.dependencies.iter().map(|one| (one.hash().into(), one.label()))))
    };
    let known = BTreeSet::from_iter(known.into_iter().flatten().flat_map(parts).map(|(hash, _)| hash));
    let new = Vec::from_iter(parts(pin).into_iter().filter(|(hash, _)| !known.contains(hash)).map(|(_, name)| name));
    let message = format!(
        "bundle {} gets content here that the other stack has not locked: {}",
        definition.name,
        abridge(&new, 3)
    );
    let hint = "it is pinned as it is now, so try it before you install";
    (!new.is_empty()).then(|| Finding::warning(Check::NotPromoted, message).at(definition.place.clone()).hint(hint))
}

/// Whether two pins differ at most in what spares work and explains a change. That is no reason to rewrite a lock.
pub fn is_alike(one: &Pin, other: &Pin) -> bool {
    let bare = |pin: &Pin| {
        let output = pin.output.clone().map(|output| OutputPin { renderer: None, inputs: None, ..output });
        Pin { output, ..pin.clone() }
    };
    bare(one) == bare(other)
}
