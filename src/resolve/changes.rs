//! What a new lock changes, for the person who reviews it.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde::Serialize;
use serde_json::Value;

use super::update::Resolution;
use crate::check;
use crate::diagnostic::{Finding, Result};
use crate::diff::grants::new_permissions;
use crate::diff::schemas;
use crate::lockfile::{DependencyPin, ImagePin, Pin};
use crate::manifest::crd::Crd;
use crate::manifest::{Id, Object, builtin, hook};
use crate::render::apis::ApiSet;
use crate::render::input::{RenderInput, RenderOutput};
use crate::render::{Project, RenderContext, generated, older, pin_leniently};
use crate::ssa::immutable;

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
    /// What is removed and changed comes before what is added.
    pub crd_fields: Vec<(Id, schemas::Line)>,
    /// What going back to the old lock would not undo.
    pub irreversible: Vec<String>,
    /// Changes that the API server takes only for a new object. An install asks before it makes them.
    pub replaced: Vec<String>,
    pub permissions: Vec<(Id, String)>,
}

/// The bundles whose pins differ, by name.
pub fn list(project: &Project, resolution: &Resolution) -> Vec<Change> {
    let none = BTreeMap::new();
    let (old, new) = (project.locked.as_ref().map_or(&none, |lock| &lock.bundles), &resolution.lock.bundles);
    let names: BTreeSet<&String> =
        old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    names
        .into_iter()
        .map(|name| Change { bundle: name.clone(), before: old.get(name).cloned(), after: new.get(name).cloned() })
        .collect()
}

impl Change {
    pub fn new_address(&self) -> Option<&str> {
        self.after
            .as_ref()?
            .source
            .address()
            .filter(|new| self.before.as_ref().is_some_and(|old| old.source.address() != Some(new)))
    }

    /// The dependencies that only the old pin has, and those that only the new one has.
    pub fn dependencies(&self) -> [Vec<&DependencyPin>; 2] {
        let [old, new] = [&self.before, &self.after].map(|pin| pin.as_ref().map_or(&[][..], |pin| &pin.dependencies));
        [(old, new), (new, old)].map(|(one, other)| one.iter().filter(|pin| !other.contains(pin)).collect())
    }

    /// The images that differ. One that changed its tag or digest has both sides.
    pub fn images(&self) -> Vec<(Option<&ImagePin>, Option<&ImagePin>)> {
        let [old, new] = [&self.before, &self.after].map(|pin| pin.as_ref().map_or(&[][..], |pin| &pin.images));
        let mut gone: Vec<&ImagePin> = old.iter().filter(|image| !new.contains(image)).collect();
        let mut pairs = Vec::new();
        for image in new.iter().filter(|image| !old.contains(image)) {
            let same_tag = gone.iter().position(|old| old.tagged() == image.tagged());
            pairs.push((
                same_tag.or_else(|| gone.iter().position(|old| old.name == image.name)).map(|at| gone.remove(at)),
                Some(image),
            ));
        }
        pairs.extend(gone.into_iter().map(|image| (Some(image), None)));
        pairs
    }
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
    let input = input?;
    let RenderOutput { mut objects, hash, .. } = input.render(context, sees).await?;
    if hash.as_deref() != input.pin.rendered() {
        return Err(Finding::error(older::OTHER_SETTINGS).bad_input());
    }
    pin_leniently(project, &input, &mut objects).map(|_| objects)
}

fn compare(before: &[Object], after: &[Object]) -> Objects {
    let [before, after]: [BTreeMap<&Id, &Object>; 2] =
        [before, after].map(|all| all.iter().map(|object| (&object.id, object)).collect());
    let mut objects = Objects::default();
    for (id, new) in &after {
        let old = before.get(id).copied();
        let steady = |object: &Object| object.json_of(&generated::steady(object));
        match old {
            None => objects.added.push((*id).clone()),
            Some(old) if steady(old) == steady(new) => continue,
            Some(_) => objects.changed.push((*id).clone()),
        }
        if let Some(old) = old.filter(|_| id.is_crd()) {
            let (old, new) = (old.full(), new.full());
            objects.crd_risks.extend(check::crd_risks(&old, &new).iter().map(|risk| ((*id).clone(), risk.to_string())));
            objects.crd_fields.extend(schemas::compare(&old, &new).into_iter().map(|line| ((*id).clone(), line)));
            let moves = Crd(&old).storage_move(Crd(&new));
            objects.irreversible.extend(
                moves.map(|(from, to)| format!("the storage version of {} moves from {from} to {to}", id.name)),
            );
        }
        if let Some(old) = old.filter(|_| !hook::is_hook(new)) {
            let [old, new] = [old, new].map(generated::steady);
            let mut fields = immutable::changed(id, &old, &new);
            let (is_same, is_frozen) =
                (|pointer| old.pointer(pointer) == new.pointer(pointer), old["immutable"] == true);
            fields.extend((!is_same("/spec/volumeClaimTemplates") && !id.is_custom()).then(|| "its claims".into()));
            fields.extend((!is_same("/spec") && id.is("", "PersistentVolumeClaim")).then(|| "spec".into()));
            fields.extend((is_frozen && !(is_same("/data") && is_same("/stringData"))).then(|| "data".into()));
            objects.replaced.extend((!fields.is_empty()).then(|| format!("{id} changes {}", fields.join(", "))));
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
    let holds_data = |id: &&Id| {
        id.is_crd() || ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "StatefulSet"].contains(&&*id.kind)
    };
    objects.irreversible.extend(
        objects.removed.iter().filter(holds_data).map(|id| format!("{id} leaves the stack, and may hold data")),
    );
    objects.crd_fields.sort_by_key(|(_, line)| line.kind);
    objects
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Place;

    #[test]
    fn a_change_that_replaces_an_object_is_named() {
        let set = |spec: Value| {
            let value =
                json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec});
            [Object::new(value, Place::file("db.yaml")).unwrap()]
        };
        let replaced = |spec| compare(&set(json!({"serviceName": "a"})), &set(spec)).replaced;
        assert!(replaced(json!({"serviceName": "a", "replicas": 2})).is_empty());
        let both = replaced(json!({"serviceName": "b", "volumeClaimTemplates": [{}]}));
        assert_eq!(both, ["StatefulSet.apps/db changes spec.serviceName, its claims"]);
    }
}
