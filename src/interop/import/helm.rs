//! A live Helm release.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::candidate::{Candidate, Chart, Content};
use super::source::Source;
use super::values::Layer;
use crate::diagnostic::Finding;
use crate::interop::release;
use crate::manifest::Json;

/// The record to go by, of a history with the oldest first: the newest that succeeded, as a failed one may never have
/// been applied. None if the release has been uninstalled.
pub fn current<'a>(history: &[&'a Value]) -> Option<&'a Value> {
    let newest_of = |status: &str| history.iter().rfind(|record| release::label(record, "status") == status);
    let last = history.last().filter(|last| !release::label(last, "status").starts_with("uninstall"))?;
    Some(newest_of("deployed").or(newest_of("superseded")).unwrap_or(last))
}

pub struct Release {
    pub label: String,
    value: Value,
    /// The revision that was tried last, with its status, unless that is this one and it was deployed.
    unsettled: Option<String>,
}

impl Release {
    /// `last` is the newest record of its history.
    pub fn decode(record: &Value, last: &Value) -> Result<Self, Finding> {
        let label = format!("release {}/{}", record["metadata"]["namespace"].text(), release::label(record, "name"));
        let damaged = || {
            let finding = Finding::error(format!("{label} is not imported: its record cannot be decoded"));
            finding.hint("see whether `helm get all` can read it; else add its bundle with `lockstep add`")
        };
        let value = release::decode(record)
            .filter(|value| value["chart"]["metadata"]["name"].is_string())
            .ok_or_else(damaged)?;
        let [revision, status] = ["version", "status"].map(|key| release::label(last, key));
        Ok(Self { label, value, unsettled: (status != "deployed").then(|| format!("revision {revision} is {status}")) })
    }

    /// `name` or `version`.
    pub fn chart(&self, key: &str) -> &str {
        self.value["chart"]["metadata"][key].text()
    }

    /// The first template that a chart has in another form, or lacks. `read` is given a path within that chart.
    pub fn first_difference(&self, read: impl Fn(&str) -> Option<Vec<u8>>) -> Option<&str> {
        let differs = |file: &&Value| {
            let unmarked = |bytes: Vec<u8>| bytes.strip_prefix(b"\xef\xbb\xbf").map(<[u8]>::to_vec).unwrap_or(bytes);
            read(file["name"].text()).map(unmarked) != BASE64_STANDARD.decode(file["data"].text()).ok()
        };
        self.value["chart"]["templates"].items().iter().find(differs).map(|file| file["name"].text())
    }

    pub fn candidate(&self, source: Source) -> Candidate {
        let Self { label, value, unsettled } = self;
        let (name, namespace, revision) = (value["name"].text(), value["namespace"].text(), &value["version"]);
        let holders = std::iter::once(value).chain(value["hooks"].items());
        let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        let chart = Chart {
            secrets: Vec::new(),
            release: name.into(),
            layers: vec![Layer::Values(value["config"].clone())],
            installed: Option::<Vec<_>>::from_iter(holders.map(release::objects)).map(|objects| objects.concat()),
            values_command: (is_plain(name) && is_plain(namespace) && revision.is_u64())
                .then(|| format!("helm get values {name} -n {namespace} --revision {revision}")),
        };
        let mut candidate = Candidate::new(label.clone(), name, namespace, source, Content::of_chart(chart));
        if let Some(unsettled) = unsettled {
            let hint = "the cluster may have parts of both; `lockstep diff --adopt` shows what would change";
            candidate.warn(format!("{unsettled}, and revision {revision} is imported"), hint);
        }
        candidate
    }
}
