//! Whether an image and a commit belong together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use crate::diagnostic::{Check, Exit, Finding, Result, abridge};
use crate::lockfile::{GitPin, ImagePin, Pairing, Pin, SourcePin, short};
use crate::manifest::crd::Crd;
use crate::manifest::{self, Id, Json, Object, Step, builtin, pointer};
use crate::render::apis::ApiSet;
use crate::render::input::{RenderInput, RenderOutput};
use crate::render::{RenderContext, generated};
use crate::source::git::Claim;
use crate::source::registry::Evidence;
use crate::source::{Sources, blocking, files, git};
use crate::stack::definition::{Origin, Remote};

const MOST_DIFFERENCES: usize = 10;

pub fn missing(image: &str) -> Finding {
    Finding::blocked(Check::ImageMissing, format!("its registry has no image {image}"))
        .hint("correct it under `images`, where `pin: false` leaves a placeholder or a local image as it is")
}

async fn evidence(name: &str, tag: Option<&str>, digest: &str, sources: &Sources) -> Result<Vec<Evidence>> {
    let mut all = sources.registry.evidence(name, digest).await?;
    all.extend(tag.into_iter().flat_map(Evidence::in_tag));
    Ok(all)
}

/// A date or a build number in a tag looks like a commit too, and is not worth fetching a history for.
fn is_worth_seeking(evidence: &Evidence, remote: &Remote) -> bool {
    evidence.is_about(&git::address(remote))
        && (evidence.place != "tag" || evidence.revision.contains(char::is_alphabetic))
}

/// For `commit: from-image`.
pub async fn commit_of(remote: &Remote, name: &str, tag: &str, sources: &Sources) -> Result<String> {
    let digest = sources.registry.digest(name, tag).await?.ok_or_else(|| missing(&format!("{name}:{tag}")).blocks())?;
    let mut finding =
        Finding::error(format!("{name}:{tag} does not say which commit of {} it was built from", remote.shown));
    for evidence in evidence(name, Some(tag), &digest, sources).await? {
        if evidence.is_about(&git::address(remote))
            && let Some(tree) = sources.git.find_tree(remote, &evidence.revision).await?
        {
            return Ok(tree.commit);
        }
        finding = finding
            .note(format!("its {} names {}, which is not of that repository", evidence.place, evidence.revision));
    }
    Err(finding
        .hint("build it with the label org.opencontainers.image.revision, or name the commit with `ref`")
        .bad_input())
}

/// Sets the image's pairing, or blocks. `output` is what the input renders. It may give a warning.
pub async fn pair(
    image: &mut ImagePin,
    input: &RenderInput,
    output: &RenderOutput,
    sees: &ApiSet,
    context: &RenderContext,
) -> Result<Option<Finding>> {
    let sources = &context.sources;
    image.pairing = Some(Pairing::Unknown);
    let (Origin::Git { remote, .. }, SourcePin::Git(pinned), Some(digest)) =
        (&input.origin, &input.pin.source, &image.digest)
    else {
        return Ok(None);
    };
    let (commit, mut warning) = (&pinned.commit, None);
    for evidence in evidence(&image.name, image.tag.as_deref(), digest, sources).await? {
        if commit.starts_with(&evidence.revision) {
            image.pairing = Some(Pairing::Matched);
            return Ok(None);
        }
        if !is_worth_seeking(&evidence, remote) {
            continue;
        }
        let says =
            format!("{} was built from {}, says its {}", image.tagged(), short(&evidence.revision), evidence.place);
        let unknown = |why: &str| {
            Finding::warning(Check::ImagePairing, format!("{says}, and {why}"))
                .hint("its pairing is `unknown`: check by hand that it fits")
        };
        // With no repository beside it, the label is most likely a base image's.
        let claim = if evidence.repository.is_some() { Claim::Firm } else { Claim::Doubtful };
        let Some(tree) = sources.git.seek_tree(remote, &evidence.revision, claim).await? else {
            warning = warning.or((claim == Claim::Firm).then(|| unknown("the repository has no such commit")));
            continue;
        };
        let notes = if input.recipe.urls().next().is_some() {
            let (built, locked) = (tree.root.clone(), sources.git.tree(remote, commit).await?.root);
            let released = Vec::from_iter(output.objects.iter().filter(|object| object.id.is_crd()).cloned());
            match blocking(move || Ok(crd_differences(&built, &locked, &released))).await? {
                Some(notes) => notes,
                None => return Ok(Some(unknown("the repository has no CRDs that could be compared"))),
            }
        } else {
            let source = SourcePin::Git(GitPin { commit: tree.commit.clone(), ..pinned.clone() });
            match (RenderInput { pin: Pin::of(source), ..input.clone() }).render(context, sees).await {
                Ok(built) => differences(&built.objects, &output.objects),
                Err(failure) if failure.exit == Exit::BadInput && !failure.is_outage => failure
                    .findings
                    .iter()
                    .map(|finding| format!("at the image's commit: {}", finding.message))
                    .collect(),
                Err(failure) => return Err(failure),
            }
        };
        if notes.is_empty() {
            (image.pairing, image.revision) = (Some(Pairing::Compatible), Some(tree.commit));
            return Ok(None);
        }
        let message = format!("{says}, where CRDs, RBAC or webhooks differ from those at {}", short(commit));
        let hint =
            "take the image's own commit with `commit: from-image`, or name an image that was built from this one";
        return Err(Finding { notes, ..Finding::blocked(Check::ImagePairing, message) }.hint(hint).blocks());
    }
    Ok(warning)
}

/// What an operator's code relies on. Release labels and the prose of a schema are no part of it.
fn contract(objects: &[Object]) -> BTreeMap<&Id, Value> {
    let is_contract = |object: &&Object| {
        object.id.is_crd() || object.id.is_webhook_configuration() || object.id.group == builtin::RBAC
    };
    objects.iter().filter(is_contract).map(|object| (&object.id, essence(object))).collect()
}

fn essence(object: &Object) -> Value {
    let mut value = object.with_schemas(generated::steady(object));
    let aggregation = BTreeMap::from_iter(object.labels().entries().filter(|(key, _)| key.contains("aggregate")));
    value.set(&["metadata"], json!({"labels": aggregation}));
    drop_descriptions(&mut value);
    value
}

/// A release's files cannot be made for another commit, so this compares the CRDs in the two trees. Only those with a
/// group or a kind of the `released` ones count, as a repository may hold others' CRDs for its tests. None if there are
/// none, or if a template that may be one of them has changed.
fn crd_differences(image: &Path, pinned: &Path, released: &[Object]) -> Option<Vec<String>> {
    let released = Vec::from_iter(released.iter().map(|crd| Crd(crd.value())));
    let is_released = |one: &Object| {
        let crd = Crd(one.value());
        one.id.is_crd() && released.iter().any(|known| known.group() == crd.group() || known.kind() == crd.kind())
    };
    let read = |root: &Path| {
        let (mut crds, mut templates) = (Vec::new(), BTreeSet::new());
        for file in files::list(root).ok()? {
            let text = String::from_utf8_lossy(&files::read(&file).ok()?).into_owned();
            if text.contains("CustomResourceDefinition")
                && released.iter().any(|known| text.contains(known.kind()) || text.contains(known.group()))
            {
                match manifest::read("", text.as_bytes()) {
                    Ok(read) => {
                        crds.extend(read.objects.into_iter().filter(is_released).map(|crd| (essence(&crd), crd)))
                    }
                    Err(_) if text.contains("openAPIV3Schema") => drop(templates.insert(text)),
                    Err(_) => {}
                }
            }
        }
        Some((crds, templates))
    };
    let ((image, image_templates), (pinned, pinned_templates)) = (read(image)?, read(pinned)?);
    // A CRD tends to be in a repository several times.
    let only_in = |one: &[(Value, Object)], other: &[(Value, Object)]| {
        let own = one.iter().filter(|(essence, _)| other.iter().all(|(known, _)| known != essence));
        Vec::from_iter(own.map(|(_, crd)| crd.clone()))
    };
    let notes = differences(&only_in(&image, &pinned), &only_in(&pinned, &image));
    let is_compared = image_templates == pinned_templates && !(pinned.is_empty() && pinned_templates.is_empty());
    (is_compared || !notes.is_empty()).then_some(notes)
}

fn drop_descriptions(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|key, value| key != "description" || !value.is_string());
            map.values_mut().for_each(drop_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}

/// One line for each object that differs, CRDs first.
fn differences(image: &[Object], pinned: &[Object]) -> Vec<String> {
    let (image, pinned) = (contract(image), contract(pinned));
    let mut lines = Vec::new();
    for (id, value) in &image {
        match pinned.get(id) {
            None => lines.push((!id.is_crd(), format!("only at the image's commit: {id}"))),
            Some(other) if other == value => {}
            Some(other) => {
                let mut fields = Vec::new();
                changed_fields(value, other, &mut Vec::new(), &mut fields);
                lines.push((!id.is_crd(), format!("different: {id}, in {}", abridge(fields, 2))));
            }
        }
    }
    lines.extend(
        pinned
            .keys()
            .filter(|id| !image.contains_key(*id))
            .map(|id| (!id.is_crd(), format!("only at the pinned commit: {id}"))),
    );
    lines.sort_by_key(|(is_later, _)| *is_later);
    let more =
        lines.len().checked_sub(MOST_DIFFERENCES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    lines.into_iter().take(MOST_DIFFERENCES).map(|(_, line)| line).chain(more).collect()
}

fn changed_fields<'a>(one: &'a Value, other: &'a Value, path: &mut Vec<Step<'a>>, found: &mut Vec<String>) {
    let steps: Vec<(Step<'a>, &'a Value, &'a Value)> = match (one, other) {
        _ if one == other => return,
        (Value::Object(left), Value::Object(right)) => {
            let keys = left.keys().chain(right.keys().filter(|key| !left.contains_key(*key)));
            keys.map(|key| (Step::Key(key), &one[key], &other[key])).collect()
        }
        (Value::Array(left), Value::Array(right)) => {
            (0..left.len().max(right.len())).map(|at| (Step::Item(at), &one[at], &other[at])).collect()
        }
        (Value::String(one), Value::String(other)) if one.len() + other.len() < 120 => {
            return found.push(format!("{} ({one} against {other})", pointer(path)));
        }
        _ => return found.push(pointer(path)),
    };
    for (step, one, other) in steps {
        path.push(step);
        changed_fields(one, other, path, found);
        path.pop();
    }
}
