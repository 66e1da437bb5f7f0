//! A chart's release is named after its bundle, and most charts name their objects after the release. So another name
//! for the bundle would replace them all.

use std::collections::{BTreeSet, HashSet};

use super::apis::{self, ApiSet};
use super::generated;
use super::input::RenderInput;
use super::renderers::RenderContext;
use crate::diagnostic::{Check, Finding, Result};
use crate::inventory::{Inventory, State};
use crate::lockfile::Pin;
use crate::manifest::Object;
use crate::stack::Rendered;
use crate::stack::recipe::Renderer;

/// Finds the charts among `inputs` that are installed under the name of a bundle that has left. With `-f` such a chart
/// takes that name again, and its input is given under it. A stack file means one thing only, so there it blocks.
pub async fn keep_releases(
    rendered: &mut Rendered,
    inputs: &[&RenderInput],
    known: &ApiSet,
    inventory: &Inventory,
    context: &RenderContext,
) -> Result<Vec<Option<RenderInput>>> {
    let holders = BTreeSet::from_iter(inventory.objects.values().map(|entry| entry.bundle.as_str()));
    let (mut left, mut renamed) = (holders.clone(), vec![None; inputs.len()]);
    left.retain(|name| rendered.bundles.iter().all(|(bundle, _)| bundle.name != *name));
    let defined = Vec::from_iter(inputs.iter().map(|input| input.pin.apis()));
    for (number, input) in inputs.iter().enumerate().filter(|(_, input)| !holders.contains(input.name())) {
        if left.is_empty() || input.recipe.chart().is_none_or(|chart| chart.release.is_some()) {
            continue;
        }
        let sees = apis::seen_by(number, known, &defined);
        let Some(former) = former_release(input, &sees, &left, inventory, context).await else { continue };
        left.remove(former);
        if rendered.settings.has_file {
            rendered.findings.push(refusal(input, former));
            continue;
        }
        let places = rendered.bundles.iter_mut().filter(|(bundle, _)| bundle.name == input.name());
        places.for_each(|(bundle, _)| bundle.name = former.into());
        renamed[number].insert(RenderInput::clone(input)).recipe.bundle.name = former.into();
    }
    Ok(renamed)
}

/// The name under which the chart makes the most of what is installed. None if that is its own.
async fn former_release<'a>(
    input: &RenderInput,
    sees: &ApiSet,
    left: &BTreeSet<&'a str>,
    inventory: &Inventory,
    context: &RenderContext,
) -> Option<&'a str> {
    let own = input.render(context, sees).await.ok()?.objects;
    let mut matches = Vec::new();
    for former in left.iter().copied() {
        let mut earlier = RenderInput { pin: Pin::of(input.pin.source.clone()), ..input.clone() };
        if let Renderer::Helm(chart) = &mut earlier.recipe.renderer {
            chart.release = Some(former.into());
        }
        // Helm refuses some names, and so the chart never had them.
        let Ok(output) = earlier.render(context, sees).await else { continue };
        let held = inventory.objects.iter().filter(|(id, entry)| {
            // Many charts bring the same CRDs and Namespaces, and those of a removed one are kept.
            entry.bundle == former && !id.is_namespace() && !(id.is_crd() && entry.state == State::Kept)
        });
        let held = HashSet::<_>::from_iter(held.map(|(id, _)| (&id.kind, &id.name)));
        let overlap =
            |objects: &[Object]| objects.iter().filter(|one| held.contains(&(&one.id.kind, &one.id.name))).count();
        let shared = overlap(&output.objects);
        if shared >= overlap(&own).max(1) && generated::hash(&output.objects) != generated::hash(&own) {
            matches.push((shared, former));
        }
    }
    matches.into_iter().max_by_key(|(shared, _)| *shared).map(|(_, former)| former)
}

fn refusal(input: &RenderInput, former: &str) -> Finding {
    let name = input.name();
    let message = format!("bundle {name} is installed as the release {former}, and would become the release {name}");
    Finding { place: input.recipe.bundle.place.clone(), ..Finding::blocked(Check::ReleaseRenamed, message) }
        .note("the chart's objects would be replaced, and its generated values made anew")
        .hint(format!(
            "under its `helm`, add `releaseName: {former}` and lock again; to rename it on purpose, add `releaseName: {name}`"
        ))
}
