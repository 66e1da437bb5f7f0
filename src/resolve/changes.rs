//! What a new lock changes, for the person who reviews it.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde::Serialize;
use serde_json::Value;

use super::update::Resolution;
use crate::check;
use crate::diagnostic::{Finding, Result};
use crate::diff::grants::new_permissions;
use crate::lockfile::{ImagePin, Pin, short};
use crate::manifest::{Id, Object, builtin};
use crate::render::apis::ApiSet;
use crate::render::input::{RenderInput, RenderOutput};
use crate::render::{Project, RenderContext, Strictness, generated, older, pin_objects};

#[derive(Serialize)]
pub struct Change {
    pub bundle: String,
    pub before: Option<Pin>,
    pub after: Option<Pin>,
}

/// How the objects of a bundle differ, or why they could not be compared.
pub type Comparison = std::result::Result<Objects, String>;

#[derive(Default)]
pub struct Objects {
    pub added: Vec<Id>,
    pub changed: Vec<Id>,
    pub removed: Vec<Id>,
    pub crd_risks: Vec<(Id, String)>,
    pub permissions: Vec<(Id, String)>,
}

/// The bundles whose pins differ, by name.
pub fn list(project: &Project, resolution: &Resolution) -> Vec<Change> {
    let none: BTreeMap<String, Pin> = BTreeMap::new();
    let (old, new) = (project.locked.as_ref().map_or(&none, |lock| &lock.bundles), &resolution.lock.bundles);
    let names: BTreeSet<&String> =
        old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    names
        .into_iter()
        .map(|name| Change { bundle: name.clone(), before: old.get(name).cloned(), after: new.get(name).cloned() })
        .collect()
}

impl Change {
    /// The images that differ. One that changed its tag or digest has both sides.
    pub fn images(&self) -> Vec<(Option<&ImagePin>, Option<&ImagePin>)> {
        let [old, new]: [&[ImagePin]; 2] =
            [&self.before, &self.after].map(|pin| pin.as_ref().map_or(&[][..], |pin| &pin.images));
        let mut gone: Vec<&ImagePin> = old.iter().filter(|image| !new.contains(image)).collect();
        let mut pairs: Vec<(Option<&ImagePin>, Option<&ImagePin>)> = Vec::new();
        for image in new.iter().filter(|image| !old.contains(image)) {
            let same_tag: Option<usize> = gone.iter().position(|old| old.tagged() == image.tagged());
            pairs.push((
                same_tag.or_else(|| gone.iter().position(|old| old.name == image.name)).map(|at| gone.remove(at)),
                Some(image),
            ));
        }
        pairs.extend(gone.into_iter().map(|image| (Some(image), None)));
        pairs
    }
}

/// Warnings for what has other content under the same name.
pub fn moved(bundle: &str, old: &Pin, new: &Pin) -> Vec<Finding> {
    let mut moves: Vec<(String, &String, &String)> = Vec::new();
    if let Some(version) =
        new.version.as_ref().filter(|_| (&old.git, &old.chart, &old.version) == (&new.git, &new.chart, &new.version))
    {
        let tag: String = new.tag.clone().or(new.reference.clone()).unwrap_or_else(|| version.to_string());
        moves.extend(old.commit.iter().zip(&new.commit).map(|(old, new)| (format!("the tag {tag}"), old, new)));
        moves.extend(
            old.sha256.iter().zip(&new.sha256).map(|(old, new)| (format!("the chart's version {tag}"), old, new)),
        );
    }
    for file in &new.files {
        moves.extend(
            old.files
                .iter()
                .filter(|old| old.url == file.url)
                .take(1)
                .map(|old| (file.url.clone(), &old.sha256, &file.sha256)),
        );
    }
    // A listed image is meant to move with its branch.
    let follows_branch =
        |image: &ImagePin| image.pairing.is_some() && new.version.is_none() && old.commit != new.commit;
    for image in new.images.iter().filter(|image| !image.as_written && !follows_branch(image)) {
        let before = old
            .images
            .iter()
            .filter(|old| !old.as_written && old.tagged() == image.tagged())
            .filter_map(|old| old.digest.as_ref());
        moves.extend(
            before.zip(&image.digest).map(|(old, new)| (format!("the image tag {}", image.tagged()), old, new)),
        );
    }
    let warn = |(what, old, new): (String, &String, &String)| {
        Finding::warning(
            "moved-tag",
            format!("{what} of bundle {bundle} has moved from {} to {}", short(old), short(new)),
        )
        .hint("the lock follows it: if this is a release, find out why before you install")
    };
    moves.into_iter().filter(|(_, old, new)| old != new).map(warn).collect()
}

/// One comparison for each change.
pub async fn objects(
    project: &Project,
    resolution: &Resolution,
    changes: &[Change],
    context: &RenderContext,
) -> Vec<Comparison> {
    let compare = async |change: &Change| {
        let (Some(definition), Some(sees)) =
            (project.config.bundle(&change.bundle), resolution.seen.get(&change.bundle))
        else {
            return Err("it has left the stack, and the next install prunes its objects".into());
        };
        let render = async |pin: Option<&Pin>| match older::input(project, definition, pin)
            .filter(|_| project.locked.is_some() || pin.is_some())
        {
            Some(input) => render(project, input, sees, context).await.map_err(|failure| older::cause(&failure)),
            None if pin.is_none() => Ok(Vec::new()),
            None => Err("it now comes from another kind of source".to_string()),
        };
        let (before, after) = tokio::join!(render(change.before.as_ref()), render(change.after.as_ref()));
        Ok(compare(&before?, &after?))
    };
    join_all(changes.iter().map(compare)).await
}

async fn render(
    project: &Project,
    input: Result<RenderInput>,
    sees: &ApiSet,
    context: &RenderContext,
) -> Result<Vec<Object>> {
    let input: RenderInput = input?;
    let RenderOutput { mut objects, hash, .. } = input.render(context, sees).await?;
    if hash != input.pin.rendered {
        return Err(Finding::error(older::OTHER_SETTINGS).bad_input());
    }
    pin_objects(project, &input, &mut objects, Strictness::Lenient).map(|_| objects)
}

fn compare(before: &[Object], after: &[Object]) -> Objects {
    let [before, after]: [BTreeMap<&Id, &Object>; 2] =
        [before, after].map(|all| all.iter().map(|object| (&object.id, object)).collect());
    let mut objects = Objects::default();
    for (id, new) in &after {
        let old: Option<&Object> = before.get(id).copied();
        let steady = |object: &Object| object.json_of(&generated::steady(object));
        match old {
            None => objects.added.push((*id).clone()),
            Some(old) if steady(old) == steady(new) => continue,
            Some(_) => objects.changed.push((*id).clone()),
        }
        if let Some(old) = old.filter(|_| id.is_crd()) {
            objects.crd_risks.extend(
                check::crd_risks(&old.full(), &new.full()).iter().map(|risk| ((*id).clone(), risk.to_string())),
            );
        }
        if id.group == builtin::RBAC {
            objects.permissions.extend(
                new_permissions(old.map_or(&Value::Null, Object::value), new.value())
                    .into_iter()
                    .map(|line| ((*id).clone(), line)),
            );
        }
    }
    objects.removed = before.keys().filter(|id| !after.contains_key(*id)).map(|id| (*id).clone()).collect();
    objects
        .crd_risks
        .extend(objects.removed.iter().filter(|id| id.is_crd()).map(|id| (id.clone(), "the CRD is removed".into())));
    objects
}
