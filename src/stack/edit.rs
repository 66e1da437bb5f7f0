//! Applies a bundle's patches to its own objects.

use super::recipe::{Edit, Recipe};
use super::{Patch, Target};
use crate::diagnostic::{Failure, Finding, Result, abridge};
use crate::manifest::{Id, Object};

/// Applies them in order. Unless `is_lenient`, one that matches nothing is an error: upstream may have renamed its
/// target.
pub fn apply(recipe: &Recipe, objects: &mut Vec<Object>, is_lenient: bool) -> Result<()> {
    for edit in &recipe.edits {
        let is_target = |object: &Object| is_target(recipe, edit, object);
        if !is_lenient && !objects.iter().any(is_target) {
            return Err(refuse(edit, no_target(&recipe.bundle.name, &edit.target, objects)));
        }
        let Some(patch) = &edit.patch else {
            objects.retain(|object| !is_target(object));
            continue;
        };
        for object in objects.iter_mut().filter(|object| is_target(object)) {
            match patched(object, patch) {
                Ok(patched) => *object = patched,
                Err(_) if is_lenient => {}
                Err(cause) => {
                    let finding = Finding::error(format!("the patch does not apply to {}", object.id)).note(cause);
                    return Err(refuse(
                        edit,
                        finding.hint("compare it with the object: remove the patch, and run lockstep render"),
                    ));
                }
            }
        }
    }
    Ok(())
}

pub fn is_target(recipe: &Recipe, edit: &Edit, object: &Object) -> bool {
    let placed = || Id { namespace: recipe.bundle.default_namespace().into(), ..object.id.clone() };
    edit.target.matches(&object.id) || (object.id.namespace.is_empty() && edit.target.matches(&placed()))
}

fn patched(object: &Object, patch: &Patch) -> std::result::Result<Object, String> {
    let mut content = object.full();
    match patch {
        Patch::Merge(merge) => json_patch::merge(&mut content, merge),
        Patch::Json(operations) => {
            let operations: json_patch::Patch =
                serde_json::from_value(operations.clone()).map_err(|error| error.to_string())?;
            json_patch::patch(&mut content, &operations).map_err(|error| error.to_string())?;
        }
    }
    let mut patched = object.with_content(content).map_err(|finding| finding.message)?;
    let is_untouched = |pointer: &&String| patched.value().pointer(pointer) == object.value().pointer(pointer);
    patched.generated = object.generated.iter().filter(is_untouched).cloned().collect();
    Ok(patched)
}

fn no_target(bundle: &str, target: &Target, objects: &[Object]) -> Finding {
    let finding = Finding::error(format!("the patch matches no object of bundle {bundle}"))
        .hint("correct the target; for an object that something else makes, add `live: true`");
    let of_kind: Vec<&Id> =
        objects.iter().map(|object| &object.id).filter(|id| Some(&id.kind) == target.kind.as_ref()).collect();
    if of_kind.is_empty() { finding } else { finding.note(format!("it has {}", abridge(of_kind, 5))) }
}

fn refuse(edit: &Edit, finding: Finding) -> Failure {
    Finding { place: edit.place.clone(), ..finding }.bad_input()
}
