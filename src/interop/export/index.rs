//! What an export keeps in its folder, so that the next one knows which files are its own, and where each object was.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::diagnostic::{Finding, Place, Result};
use crate::manifest::{Id, write};

/// No engine, and not kubectl, takes a file with this name for a manifest.
pub const FILE_NAME: &str = ".lockstep-export";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Argocd,
    Flux,
}

/// Format 1. Users' repositories hold it, so every later release must read it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    #[serde(flatten)]
    pub subject: Subject,
    /// An object has left since the first export. Until then Flux is not told to prune, so that an export into an
    /// emptied folder, which may put an object into a later wave, deletes nothing.
    #[serde(default)]
    pub prunes: bool,
    /// By their paths from the folder.
    pub files: BTreeMap<String, Record>,
}

/// What a folder is for. Another export into it would take the place of this one.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub name: Option<String>,
    pub engine: Option<Engine>,
    pub only: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<i32>,
    /// The engine is told never to delete it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep: bool,
}

impl Index {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let refuse = |cause: String| {
            let finding = Finding::error(format!("the list of exported files cannot be used: {cause}"));
            finding.at(Place::file(file)).hint("restore it from git, or export to an empty folder").bad_input()
        };
        let index = serde_yaml::from_str::<Self>(text).map_err(|error| refuse(error.to_string()))?;
        let leads_out = |path: &&String| !Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let is_far = |record: &Record| record.wave.is_some_and(|wave| wave.unsigned_abs() > 1 << 20);
        match index.files.keys().find(leads_out) {
            _ if index.format != 1 => Err(refuse(format!("it has format {}, from a newer lockstep", index.format))),
            _ if index.files.values().any(is_far) => Err(refuse("a wave is out of range".into())),
            Some(path) => Err(refuse(format!("{path} is outside the folder"))),
            None => Ok(index),
        }
    }

    pub fn text(&self) -> String {
        format!("# The files that `lockstep render` wrote here. Commit it with them.\n{}", write::yaml(&json!(self)))
    }
}
