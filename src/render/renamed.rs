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
/// takes that name again. A stack file means one thing only, so there it blocks.
pub async fn keep_releases(
    rendered: &mut Rendered,
    inputs: &[RenderInput],
    declared: &ApiSet,
    inventory: &Inventory,
    context: &RenderContext,
) -> Result<()> {
    let holders = BTreeSet::from_iter(inventory.objects.values().map(|entry| entry.bundle.as_str()));
    let mut left = holders.clone();
    left.retain(|name| rendered.bundles.iter().all(|(bundle, _)| bundle.name != *name));
    for input in inputs.iter().filter(|input| !holders.contains(input.name())) {
        let is_named_after_bundle = input.recipe.chart().is_some_and(|chart| chart.release.is_none());
        let position = rendered.bundles.iter().position(|(bundle, _)| bundle.name == input.name());
        let Some(position) = position.filter(|_| is_named_after_bundle && !left.is_empty()) else { continue };
        let defined = Vec::from_iter(rendered.bundles.iter().map(|(_, objects)| apis::defined_by(objects)));
        let sees = apis::seen_by(position, declared, &defined);
        let Some((former, objects)) = former_release(input, &sees, &left, inventory, context).await? else { continue };
        left.remove(former);
        if rendered.settings.has_file {
            rendered.findings.push(refusal(input, former));
        } else {
            let (bundle, held) = &mut rendered.bundles[position];
            (bundle.name, *held) = (former.into(), objects);
        }
    }
    Ok(())
}

/// The name under which the chart makes the most of what is installed, and its objects then. None if that is its own.
async fn former_release<'a>(
    input: &RenderInput,
    sees: &ApiSet,
    left: &BTreeSet<&'a str>,
    inventory: &Inventory,
    context: &RenderContext,
) -> Result<Option<(&'a str, Vec<Object>)>> {
    let own = input.render(context, sees).await?.objects;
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
            matches.push((shared, former, output.objects));
        }
    }
    Ok(matches.into_iter().max_by_key(|(shared, ..)| *shared).map(|(_, former, objects)| (former, objects)))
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
