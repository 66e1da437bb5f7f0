//! A pin at another address, such as a mirror's.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{ChartPin, GitPin, GitSelector, Pin, SourcePin};
use crate::render::{Project, stale};
use crate::source::Sources;
use crate::source::charts::Address;
use crate::stack::definition::{Definition, Origin};
use crate::stack::{self, constraint};

pub enum Relocated {
    Same(Pin),
    /// The address has that version, with other content.
    Other(Pin),
    Missing,
}

/// The pin with the address that the stack names, if that is of the same kind, and else as it is.
pub fn readdressed(origin: &Origin, mut pin: Pin) -> Pin {
    match (origin, &mut pin.source) {
        (Origin::Git { remote, .. }, SourcePin::Git(git)) => git.repository = remote.shown.clone(),
        (Origin::Chart { repo, chart, .. }, SourcePin::Chart(old))
            if old.chart.rsplit('/').next() == chart.rsplit('/').next() =>
        {
            old.chart = Address { repo, chart }.shown();
        }
        _ => {}
    }
    pin
}

/// What the address of a [`readdressed`] pin has in its place.
pub async fn look_up(origin: &Origin, pin: Pin, sources: &Sources) -> Result<Relocated> {
    let other = |source| Relocated::Other(Pin { source, output: None, dependencies: Vec::new(), ..pin.clone() });
    match (origin, &pin.source) {
        (Origin::Git { remote, .. }, SourcePin::Git(git)) => {
            if sources.git.find_tree(remote, &git.commit).await?.is_some() {
                return Ok(Relocated::Same(pin));
            }
            let GitSelector::Tag(tag) = &git.selected_by else { return Ok(Relocated::Missing) };
            let commit = sources.git.tags(remote).await?.get(&format!("refs/tags/{tag}")).cloned();
            Ok(commit.map_or(Relocated::Missing, |commit| other(SourcePin::Git(GitPin { commit, ..git.clone() }))))
        }
        (Origin::Chart { repo, chart, .. }, SourcePin::Chart(old)) => {
            let (address, charts) = (Address { repo, chart }, &sources.charts);
            let is_it = |tag: &String| constraint::version(tag).as_ref() == Some(&old.version);
            let Some(tag) = charts.versions(address).await?.into_iter().find(is_it) else {
                return Ok(Relocated::Missing);
            };
            let sha256 = charts.sha256(address, &tag, Some(&old.sha256)).await?;
            let (is_same, source) = (sha256 == old.sha256, SourcePin::Chart(ChartPin { tag, sha256, ..old.clone() }));
            Ok(if is_same { Relocated::Same(Pin { source, ..pin }) } else { other(source) })
        }
        _ => Ok(Relocated::Same(pin)),
    }
}

/// The lock's pins, of which each has followed its bundle to a new address that has its version; and the warnings.
pub async fn locked(project: &Project, sources: &Sources) -> Result<(BTreeMap<String, Pin>, Vec<Finding>)> {
    let follow = async |definition: &Definition| {
        let Some(old) = project.locked.as_ref().and_then(|lock| lock.bundles.get(&definition.name)) else {
            return Ok(None);
        };
        let (name, pin) = (definition.name.clone(), readdressed(&definition.origin, old.clone()));
        if pin == *old || stale::of_source(definition, &pin.source).is_some() {
            return Ok(Some((name, old.clone(), None)));
        }
        let (address, label) = (pin.source.address().unwrap_or("").to_owned(), pin.source.label().unwrap_or_default());
        let found = look_up(&definition.origin, pin, sources).await;
        let (pin, doubt) = match found.map_err(|failure| stack::placed(failure, &definition.place))? {
            Relocated::Same(pin) => (pin, None),
            Relocated::Other(pin) => (pin, Some((Check::MovedTag, format!("has other content for {name} {label}")))),
            Relocated::Missing => {
                (old.clone(), Some((Check::ReleaseMissing, format!("lacks {name} {label}, so it is locked anew"))))
            }
        };
        let warning = doubt.map(|(check, cause)| {
            let hint =
                "if this is a mirror, copy the locked release there as it is, restore the lock, and run this again";
            Finding::warning(check, format!("the new source {address} {cause}")).at(definition.place.clone()).hint(hint)
        });
        Ok(Some((name, pin, warning)))
    };
    let (mut pins, mut warnings) = (BTreeMap::new(), Vec::new());
    for (name, pin, warning) in
        Failure::collect(join_all(project.config.bundles.iter().map(follow)).await)?.into_iter().flatten()
    {
        pins.insert(name, pin);
        warnings.extend(warning);
    }
    Ok((pins, warnings))
}
