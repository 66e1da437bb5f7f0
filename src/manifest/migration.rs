//! How the objects of a CRD leave the versions that a new definition drops.

use std::fmt;

use serde_json::Value;

use super::Json;
use super::crd::Crd;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    /// The versions that the new definition no longer lists.
    pub dropped: Vec<String>,
    /// Those of them in which objects may be stored.
    pub stored: Vec<String>,
    /// The version in which the objects are stored when the new definition is written. Both list it.
    pub storage: String,
    /// The version through which they are read and written meanwhile. Both serve it.
    pub served: String,
}

impl Migration {
    /// None if no version is dropped, or if there is none that both serve. An `old` with no status stores only its
    /// storage version.
    pub fn between(old: &Value, new: &Value) -> Option<Self> {
        let names = Crd(old).versions().iter().map(|version| version["name"].text());
        let dropped = Vec::from_iter(names.filter(|name| Crd(new).position(name).is_none()).map(String::from));
        let [before, after] = [old, new].map(|crd| Crd(crd).storage().map_or("", |version| version["name"].text()));
        let is_shared = |name: &&str| [old, new].iter().all(|crd| Crd(crd).served().any(|served| served == *name));
        let served = [after, before].into_iter().chain(Crd(new).served()).find(is_shared)?;
        let storage = if Crd(new).position(before).is_some() { before } else { served };
        let is_stored =
            |name: &&String| *name == before || old["status"]["storedVersions"].texts().any(|one| one == *name);
        let stored = dropped.iter().filter(is_stored).cloned().collect();
        (!dropped.is_empty()).then(|| Self { dropped, stored, storage: storage.into(), served: served.into() })
    }
}

impl fmt::Display for Migration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.stored.is_empty() {
            write!(
                out,
                "first, the managedFields of its objects move from {} to {}",
                self.dropped.join(", "),
                self.served
            )
        } else {
            write!(out, "first, its objects are migrated from {} to {}", self.stored.join(", "), self.storage)
        }
    }
}
