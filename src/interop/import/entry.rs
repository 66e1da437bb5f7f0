//! The parts of a candidate's entry that depend on the files of its source.

use glob::Pattern;
use serde_json::{Value, json};

use super::candidate::{Candidate, Content};
use crate::interop::engine::{APPLICATION, APPLICATION_SET, HELM_RELEASE, KUSTOMIZATION};
use crate::manifest::{Json, Object};

/// `manifests` for the folder at `path`. `files` are the manifests below it, if those are known, and `skipped`
/// are those that the engine passes over.
pub fn manifests(content: &Content, path: &str, files: Option<&[String]>, skipped: &[String]) -> Value {
    let within = |file: &str| if path == "." { file.to_owned() } else { format!("{path}/{file}") };
    // Argo CD's globs may list alternatives in braces.
    let matches = |globs: &str, file: &str| {
        let (start, rest) = globs.split_once('{').unwrap_or(("", globs));
        let (choices, end) = rest.split_once('}').unwrap_or((rest, ""));
        choices
            .split(',')
            .any(|choice| Pattern::new(&format!("{start}{}{end}", choice.trim())).is_ok_and(|glob| glob.matches(file)))
    };
    let is_taken = |file: &&String| {
        !(content.is_flat && file.contains('/'))
            && (content.include.is_empty() || matches(&content.include, file))
            && !matches(&content.exclude, file)
            && !skipped.contains(file)
    };
    let Some(files) = files else { return if content.is_flat { within("*.yaml") } else { path.into() }.into() };
    let taken = Vec::from_iter(files.iter().filter(is_taken));
    match taken.len() == files.len() {
        true => path.into(),
        false if content.include.is_empty() && content.exclude.is_empty() && skipped.is_empty() => {
            let has = |glob: &&str| taken.iter().any(|file| file.ends_with(&glob[1..]));
            ["*.yaml", "*.yml", "*.json"].into_iter().filter(has).map(within).collect()
        }
        false => taken.into_iter().map(|file| within(file)).collect(),
    }
}

/// A kustomization that has the one at `path` as its base, with the candidate's changes.
pub fn overlay(content: &Content, url: &str, reference: &str, path: &str) -> Value {
    let address = |path: &str| {
        let path = crate::stack::validate::normal(path.as_ref()).display().to_string();
        let reference = url::form_urlencoded::byte_serialize(reference.as_bytes()).collect::<String>();
        format!("{url}//{path}?ref={reference}")
    };
    let mut value = Value::Object(content.overlay.clone());
    if let Some(components) = value.get_mut("components") {
        *components = components.texts().map(|component| address(&format!("{path}/{component}"))).collect();
    }
    let head =
        json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": [address(path)]});
    json_patch::merge(&mut value, &head);
    value
}

/// Leaves out the Applications, Kustomizations and HelmReleases among a candidate's objects: their engine would install
/// what now has bundles of its own. False if that leaves nothing to install.
pub fn drop_nested(candidate: &mut Candidate, objects: &[Object]) -> bool {
    let kinds = [APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE];
    let held = Vec::from_iter(kinds.into_iter().filter(|kind| objects.iter().any(|object| kind.is_of(&object.id))));
    if held.is_empty() {
        return true;
    }
    let is_for_engine = |object: &Object| {
        held.iter().any(|kind| kind.is_of(&object.id))
            || object.id.group.ends_with(".fluxcd.io")
            || object.id.is("argoproj.io", "AppProject")
    };
    let (names, has_more) = (
        Vec::from_iter(held.iter().map(|kind| format!("{}s", kind.name))).join(" and "),
        !objects.iter().all(is_for_engine),
    );
    let message = if has_more {
        format!("its {names} are left out")
    } else {
        format!("it only holds {names}, so it gets no bundle")
    };
    candidate
        .warn(message, "each of those is imported by itself, if it is in the cluster or in the files that you name");
    candidate
        .patches
        .extend(held.iter().map(|kind| json!({"target": {"group": kind.group, "kind": kind.name}, "delete": true})));
    has_more
}
