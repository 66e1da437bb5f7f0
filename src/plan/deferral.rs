//! Image pins that wait. To write a digest restarts pods, or makes an operator do so. Where they run that digest
//! already, and nothing else would restart them, the pin waits for the object's next real change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::api::{Projection, Selector};
use crate::manifest::pod::{self, Pod};
use crate::manifest::{self, Id, Json, Step, selector};
use crate::snapshot::{Asking, Snapshot, is_terminating};
use crate::ssa::desired;
use crate::stack::image;

#[derive(Clone, Default)]
pub struct DeferredPins {
    /// By their [`place`]: the live texts that are sent for the pinned ones.
    texts: BTreeMap<String, String>,
    pub digests: BTreeSet<String>,
}

/// A text that differs from the live one only in digests that it adds.
struct Addition<'a> {
    place: String,
    live: &'a str,
    digests: BTreeSet<&'a str>,
    /// Set if it is the image of one of the workload's own containers.
    container: Option<&'a str>,
}

impl DeferredPins {
    /// `after` is the object as its pinned manifest would leave it. An image that no pod runs, as an operator's setting
    /// may be, waits only if `may_wait` says so of its digest.
    pub fn find(
        snapshot: &Snapshot,
        id: &Id,
        [live, after]: [&Value; 2],
        may_wait: impl Fn(&str) -> bool,
    ) -> Asking<Self> {
        let additions = Vec::from_iter(parts(id, after).into_iter().flat_map(|part| additions(id, &part, live, after)));
        let deferred = Self {
            texts: additions.iter().map(|one| (one.place.clone(), one.live.into())).collect(),
            digests: additions.iter().flat_map(|one| &one.digests).map(|digest| digest.to_string()).collect(),
        };
        let is_only_change = || {
            let after = deferred.undo(id, after.clone());
            [parts(id, live), parts(id, &after)].concat().iter().all(|part| live.pointer(part) == after.pointer(part))
        };
        if additions.is_empty() || !is_only_change() {
            return Ok(Self::default());
        }
        let Ok(pods) = snapshot.list(&pod::resource(), Selector::within(&id.namespace), Projection::Full)? else {
            return Ok(Self::default());
        };
        let can_wait = |addition: &Addition<'_>| match &running(id, live, addition, pods)[..] {
            [] => addition.container.is_none() && addition.digests.iter().all(|digest| may_wait(digest)),
            running => running.iter().all(|digest| addition.digests.contains(digest)),
        };
        Ok(if additions.iter().all(can_wait) { deferred } else { Self::default() })
    }

    /// The object without these pins.
    pub fn undo(&self, id: &Id, mut value: Value) -> Value {
        let mut changes = Vec::new();
        for part in if self.texts.is_empty() { Vec::new() } else { parts(id, &value) } {
            value.pointer(&part).unwrap_or(&Value::Null).walk(&mut |path, text| {
                let live = text.text().contains('@').then(|| self.texts.get(&place(&value, &part, path))).flatten();
                changes.extend(live.map(|live| (format!("{part}{}", manifest::pointer(path)), live)));
            });
        }
        changes.into_iter().for_each(|(pointer, live)| desired::put(&mut value, &pointer, live.as_str().into()));
        value
    }
}

/// A path below a part, with list items by their names. The live object may have items that the manifest lacks.
fn place(object: &Value, part: &str, path: &[Step<'_>]) -> String {
    let step = |(depth, step): (usize, &Step<'_>)| match step {
        Step::Key(key) => format!("/{key}"),
        Step::Item(position) => {
            let name = object.pointer(&format!("{part}{}/name", manifest::pointer(&path[..=depth])));
            format!("[{}]", name.map_or_else(|| position.to_string(), Value::to_string))
        }
    };
    std::iter::once(part.into()).chain(path.iter().enumerate().map(step)).collect::<String>()
}

/// JSON pointers to the parts whose change may restart pods. A CronJob's does not, and a Job's cannot change.
fn parts(id: &Id, value: &Value) -> Vec<String> {
    match Pod::of_value(id, value) {
        Some(_) if id.group == "batch" => Vec::new(),
        Some(pod) => vec![if pod.pointer.is_empty() { "/spec" } else { pod.pointer }.into()],
        None if id.is_custom() || id.is("", "ConfigMap") => {
            let keys = value.entries().map(|(key, _)| key).filter(|key| !["metadata", "status"].contains(key));
            keys.map(|key| manifest::pointer(&[Step::Key(key)])).collect()
        }
        None => Vec::new(),
    }
}

fn additions<'a>(id: &Id, part: &str, live: &'a Value, after: &'a Value) -> Vec<Addition<'a>> {
    static DIGEST: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("sha256:[0-9a-f]{64}").ok());
    let digests = |text: &'a str| {
        BTreeSet::from_iter(DIGEST.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.as_str()))
    };
    let (mut found, is_workload) = (Vec::new(), Pod::of_value(id, after).is_some());
    after.pointer(part).unwrap_or(&Value::Null).walk(&mut |path, value| {
        let Some(pinned) = value.as_str().filter(|text| text.contains("@sha256:")) else { return };
        let at = |path: &[Step<'_>]| live.pointer(&format!("{part}{}", manifest::pointer(path)));
        let Some(text) = at(path).and_then(Value::as_str) else { return };
        let (new, old) = (digests(pinned), digests(text));
        let container = match path {
            [.., Step::Key("containers" | "initContainers"), Step::Item(_), Step::Key("image")] if is_workload => {
                at(&path[..path.len() - 1]).map(|container| container["name"].text())
            }
            _ => None,
        };
        if new.len() > old.len() && new.is_superset(&old) && image::unpinned(pinned) == image::unpinned(text) {
            found.push(Addition { place: place(after, part, path), live: text, digests: &new - &old, container });
        }
    });
    found
}

/// The digest that each container runs which the text is for. It is empty for one that has not started.
fn running<'a>(id: &Id, live: &Value, addition: &Addition<'_>, pods: &'a [Arc<Value>]) -> Vec<&'a str> {
    let is_own = |pod: &Value| match id.kind.as_str() {
        "Pod" => pod["metadata"]["name"] == id.name,
        "ReplicationController" => selector::has_all(&live["spec"]["selector"], &pod["metadata"]["labels"]),
        _ => selector::matches(&live["spec"]["selector"], &pod["metadata"]["labels"]),
    };
    let mut digests = Vec::new();
    let has_ended =
        |pod: &Value| is_terminating(pod) || matches!(pod["status"]["phase"].text(), "Failed" | "Succeeded");
    for pod in pods.iter().filter(|pod| !has_ended(pod)) {
        let both = |place: &str, keys: [&str; 2]| keys.map(|key| pod[place][key].items()).into_iter().flatten();
        for container in both("spec", ["initContainers", "containers"]) {
            let is_meant = match addition.container {
                Some(name) => container["name"] == name && is_own(pod),
                None => container["image"].as_str().is_some_and(|image| {
                    addition
                        .live
                        .split(|mark: char| mark.is_whitespace() || "=,\"'".contains(mark))
                        .any(|word| word == image)
                }),
            };
            let mut statuses = both("status", ["initContainerStatuses", "containerStatuses"]);
            let status = statuses.find(|status| status["name"] == container["name"]).unwrap_or(&Value::Null);
            digests.extend(is_meant.then(|| status["imageID"].text().rsplit('@').next().unwrap_or_default()));
        }
    }
    digests
}
