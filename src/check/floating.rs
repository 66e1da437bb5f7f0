//! Things that can change with no change to the stack.

use std::collections::BTreeMap;

use super::live::{Live, is_written};
use super::verdict::is_waived;
use crate::diagnostic::{Check, Finding, abridge, count};
use crate::manifest::{Json, Object};
use crate::stack::Stack;
use crate::stack::image_refs::PLACEHOLDER;

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let subscriptions = stack.objects.of_kind("operators.coreos.com", "Subscription");
    subscriptions.filter_map(|(_, object)| subscription(object)).chain(images(stack, live)).collect()
}

fn subscription(object: &Object) -> Option<Finding> {
    let message = format!("{} upgrades its operator unasked", object.id);
    let pin = "set `installPlanApproval: Manual` and a `startingCSV`; lockstep approves that version alone";
    let finding = match object.spec()["installPlanApproval"].text() {
        "Manual" => return None,
        "Automatic" => Finding::warning(Check::FloatingSubscription, message).hint(pin),
        _ => Finding::blocked(Check::FloatingSubscription, message)
            .hint(format!("{pin}. To let it float, set `Automatic`")),
    };
    Some(finding.at(object.place_of("/spec/installPlanApproval")).about(&object.id))
}

fn has_no_version(image: &str) -> bool {
    let name = image.rsplit('/').next().unwrap_or(image);
    name.split_once(':').is_none_or(|(_, tag)| tag == "latest")
}

/// One finding for all: upstream manifests pin few images, and a warning for each would bury the others.
fn images(stack: &Stack, live: Option<&Live>) -> Option<Finding> {
    // A revision's images can no longer be pinned.
    if stack.settings.rollback_to.is_some() {
        return None;
    }
    let mut images = BTreeMap::new();
    for (index, pod) in stack.objects.workloads().filter(|(index, _)| is_written(live, *index)) {
        if !is_waived(stack, Check::UnpinnedImage, &stack.objects[index].id) {
            for image in pod.containers().map(|container| container["image"].text()) {
                if !image.is_empty() && image != PLACEHOLDER && !image.contains('@') {
                    images.entry(image).or_insert(index);
                }
            }
        }
    }
    let (moving, tagged): (Vec<&str>, Vec<&str>) = images.keys().partition(|image| has_no_version(image));
    let first = &stack.objects[*images.get(moving.first().or(tagged.first())?)?];
    let have = if images.len() == 1 { "has" } else { "have" };
    let message = format!("{} {have} no digest, so what runs can change", count(images.len(), "image"));
    let mut finding = first.blame(Finding::warning(Check::UnpinnedImage, message));
    for (label, group) in [("with no version at all", moving), ("by tag", tagged)] {
        if !group.is_empty() {
            finding = finding.note(format!("{label}: {}", abridge(group, 3)));
        }
    }
    Some(finding.hint(match stack.settings.has_file {
        true => "`lockstep lock` pins them, unless it is run with --skip-images or they have `pin: false`",
        false => "with a stack file, `lockstep lock` pins them; start one with `lockstep init`",
    }))
}
