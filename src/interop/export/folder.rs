//! All the files of an export.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::content::{self, LeftOut};
use super::index::{Engine, Index, Record, Subject};
use super::item::{self, Item, Location};
use super::{argocd, flux, waves};
use crate::diagnostic::{Check, Finding, abridge};
use crate::graph::Graph;
use crate::loss;
use crate::manifest::{Id, Object, write};
use crate::stack::Stack;

pub struct Folder {
    /// Each text by its path.
    pub files: BTreeMap<String, String>,
    pub index: Index,
    pub left_out: Vec<LeftOut>,
    /// Objects that have left the folder, and that the engine is told not to delete.
    pub kept: Vec<Id>,
    /// Whether any object has left.
    pub has_removals: bool,
}

impl Folder {
    /// `earlier` is that of the last export, if there was one.
    pub fn new(stack: &Stack, graph: &Graph, subject: Subject, location: &Location, earlier: &Index) -> Self {
        let (engine, name) = (subject.engine, subject.name.clone().unwrap_or_default());
        // Flux deletes what moves to a later wave, unless that is kept. To stay where it was also spares the diff.
        let stays = |record: &Record| {
            let index = stack.objects.find(record.object.as_ref()?)?;
            let may_move = record.keep && stack.objects[index].id.is("", "PersistentVolumeClaim");
            record.wave.filter(|_| !may_move).map(|wave| (index, wave))
        };
        let waves = waves::assign(stack, graph, &earlier.files.values().filter_map(stays).collect());
        let (mut folder, mut items, mut paths) = (Self::empty(subject), Vec::new(), Vec::new());
        for (index, object) in stack.objects.iter() {
            let Some(value) = content::public(stack, index, &mut folder.left_out) else { continue };
            let is_kept = engine.is_some() && item::is_kept(object);
            let (mut item, file) =
                (Item { index, object, value, wave: waves[index], is_kept }, content::file_name(&object.id));
            let path = match engine {
                None => file,
                Some(Engine::Argocd) => {
                    argocd::adapt(stack, &mut item);
                    format!("{}/{file}", argocd::FOLDER)
                }
                Some(Engine::Flux) => {
                    flux::adapt(stack, &mut item);
                    format!("{}/{file}", flux::folder(item.wave))
                }
            };
            let record = Record { object: Some(object.id.clone()), wave: engine.map(|_| item.wave), keep: is_kept };
            folder.add(&path, &item.value, record);
            // The schemas of all CRDs would take a great deal of memory.
            item.value.pointer_mut("/spec/versions").filter(|_| object.id.is_crd()).map(Value::take);
            paths.push(path);
            items.push(item);
        }
        folder.left_out.extend(content::beyond_objects(stack));
        let written = BTreeSet::from_iter(items.iter().map(|item| &item.object.id));
        for record in earlier.files.values() {
            let gone = record.object.as_ref().filter(|id| !written.contains(id));
            folder.has_removals |= gone.is_some();
            folder.kept.extend(gone.filter(|_| record.keep).cloned());
        }
        folder.index.prunes = earlier.prunes || folder.has_removals;
        let others = match engine {
            None => Vec::new(),
            Some(Engine::Argocd) => argocd::files(stack, &name, location, &items, &paths)
                .into_iter()
                .map(|(path, value)| (path, value, None))
                .collect(),
            Some(Engine::Flux) => {
                let waves =
                    items.iter().map(|item| item.wave).chain(earlier.files.values().filter_map(|record| record.wave));
                flux::files(stack, (&name, location), &items, &waves.collect(), folder.index.prunes)
            }
        };
        others
            .into_iter()
            .for_each(|(path, value, wave)| folder.add(&path, &value, Record { wave, ..Record::default() }));
        folder
    }

    fn empty(subject: Subject) -> Self {
        let index = Index { format: 1, subject, ..Index::default() };
        Self { files: BTreeMap::new(), index, left_out: Vec::new(), kept: Vec::new(), has_removals: false }
    }

    fn add(&mut self, path: &str, value: &Value, record: Record) {
        self.files.insert(path.into(), write::yaml(value));
        self.index.files.insert(path.into(), record);
    }
}

/// The refusal of a change to an exported StatefulSet by which Kubernetes would delete claims.
pub fn lost_claims(object: &Object, exported: &Value, file: &str) -> Option<Finding> {
    let claims = loss::claims_scaled_away(&object.id, exported, object.value());
    (!claims.is_empty()).then(|| {
        let message = format!("{} would be scaled down, and so delete the claims {}", object.id, abridge(claims, 5));
        let hint = format!("undo the change; or save the data, remove {file}, and export again");
        object.blame(Finding::blocked(Check::DataLoss, message)).hint(hint)
    })
}
