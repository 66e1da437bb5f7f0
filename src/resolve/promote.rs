//! The pins that a stack takes from another stack's lock.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::relocate::{self, Relocated};
use super::request::Promotion;
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{ImagePin, OutputPin, Pin};
use crate::render::Project;
use crate::render::stale::{self, Stale};
use crate::source::Sources;
use crate::stack::definition::{Definition, Origin};

/// By bundle. One that is not named is taken too if it has no `own` pin to keep, so that it gets nothing newer.
pub async fn pins(
    project: &Project,
    own: &BTreeMap<String, Pin>,
    Promotion { from, bundles }: &Promotion<'_>,
    sources: &Sources,
) -> Result<BTreeMap<String, Pin>> {
    let (lock, path) = (from.lock()?, from.config.path.display());
    let take = async |definition: &Definition| {
        let (name, own) = (&definition.name, own.get(&definition.name));
        let is_named = bundles.contains(name);
        let is_kept = own.is_some_and(|own| stale::of_source(definition, &own.source).is_none());
        let tested = match from.config.bundle(name) {
            None if is_named => return Err(definition.refuse(&format!("is not in {path}"), "leave it out")),
            Some(tested) if is_named || bundles.is_empty() || !is_kept => tested,
            _ => return Ok(None),
        };
        let pin = match (lock.bundles.get(name), &tested.origin) {
            (Some(pin), _) => stale::of_source(tested, &pin.source).map_or(Ok(pin), Err),
            (None, Origin::Here { .. }) => return Ok(None),
            (None, _) => Err(Stale::Unlocked),
        };
        let pin = pin.map_err(|stale| stale.finding(&from.config, name).blocks())?;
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
        Ok(Some((name.clone(), with_own_images(here, own))))
    };
    Ok(Failure::collect(join_all(project.config.bundles.iter().map(take)).await)?.into_iter().flatten().collect())
}

/// An image that only this stack uses keeps its digest. A listed one goes with its commit.
fn with_own_images(mut pin: Pin, own: Option<&Pin>) -> Pin {
    let Some(own) = own else { return pin };
    let stays = |image: &&ImagePin| {
        (image.pairing.is_none() || own.source == pin.source)
            && pin.images.iter().all(|one| one.tagged() != image.tagged())
    };
    let kept = Vec::from_iter(own.images.iter().filter(stays).cloned());
    pin.images.extend(kept);
    pin
}

/// Whether two pins differ at most in what spares work and explains a change. That is no reason to rewrite a lock.
pub fn is_alike(one: &Pin, other: &Pin) -> bool {
    let bare = |pin: &Pin| {
        let output = pin.output.clone().map(|output| OutputPin { renderer: None, inputs: None, ..output });
        Pin { output, ..pin.clone() }
    };
    bare(one) == bare(other)
}
