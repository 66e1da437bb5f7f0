//! What a client asked of the API server, as the server itself recorded it.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

/// Requests in the order in which they arrived. Each filter gives another `Audit`, and it is a slice as well.
#[derive(Clone, Debug)]
pub struct Audit(Vec<Request>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `patch`, `update`, `delete`. A server-side apply is a `patch`.
    pub verb: String,
    /// The plural, such as `deployments`. Empty for discovery.
    pub resource: String,
    pub subresource: String,
    /// A Namespace counts as being in itself.
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
    /// The server's words, if it refused.
    pub message: String,
    /// These two compare as text.
    pub received: String,
    pub answered: String,
}

impl Request {
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=")
    }

    /// Whether it was meant to change something, which dry runs and access reviews are not.
    pub fn is_write(&self) -> bool {
        ["create", "update", "patch", "delete", "deletecollection"].contains(&self.verb.as_str())
            && !self.is_dry_run()
            && !self.resource.ends_with("reviews")
    }
}

impl Audit {
    pub(super) fn read(log: &Path, user: &str) -> Self {
        let text = std::fs::read_to_string(log).unwrap();
        let quoted = format!("\"username\":\"{user}\"");
        // A watch is logged when it starts and again when it ends.
        let mut seen = HashSet::new();
        let mut requests = Vec::new();
        // The last line may be half written.
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&quoted)) {
            let event: Value = serde_json::from_str(line).unwrap();
            let field = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
            if seen.insert(field("/auditID")) {
                requests.push(Request {
                    verb: field("/verb"),
                    resource: field("/objectRef/resource"),
                    subresource: field("/objectRef/subresource"),
                    namespace: field("/objectRef/namespace"),
                    name: field("/objectRef/name"),
                    uri: field("/requestURI"),
                    code: event["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
                    message: field("/responseStatus/message"),
                    received: field("/requestReceivedTimestamp"),
                    answered: field("/stageTimestamp"),
                });
            }
        }
        requests.sort_by(|one, other| one.received.cmp(&other.received));
        Self(requests)
    }

    pub fn filter(&self, keep: impl Fn(&Request) -> bool) -> Self {
        Self(self.0.iter().filter(|request| keep(request)).cloned().collect())
    }

    /// What came after an earlier reading of the same log.
    pub fn since(&self, earlier: &Self) -> Self {
        self.filter(|request| earlier.last().is_none_or(|last| request.received > last.received))
    }

    pub fn writes(&self) -> Self {
        self.filter(Request::is_write)
    }

    /// Writes answered with 400 or above. Being told to slow down is no rejection.
    pub fn rejected_writes(&self) -> Self {
        self.filter(|request| request.is_write() && request.code >= 400 && request.code != 429)
    }

    pub fn dry_runs(&self) -> Self {
        self.filter(Request::is_dry_run)
    }

    pub fn with_verb(&self, verb: &str) -> Self {
        self.filter(|request| request.verb == verb)
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        self.filter(|request| request.namespace == namespace)
    }

    /// `what` is `deployments`, or `deployments/web`.
    pub fn of(&self, what: &str) -> Self {
        self.filter(|request| request.resource == what || format!("{}/{}", request.resource, request.name) == what)
    }

    /// Each request as `verb resource/name`.
    pub fn lines(&self) -> Vec<String> {
        self.iter().map(|request| format!("{} {}/{}", request.verb, request.resource, request.name)).collect()
    }

    /// A write of `first` had succeeded before any write of `then` arrived. Both are named as for `of`.
    #[track_caller]
    pub fn assert_written_in_order(&self, first: &str, then: &str) {
        let writes = self.writes();
        let done = writes.of(first).iter().find(|request| request.code < 300).cloned();
        let in_order = done.zip(writes.of(then).first()).is_some_and(|(done, next)| done.answered <= next.received);
        assert!(in_order, "expected {first} before {then}, in:\n{}", writes.lines().join("\n"));
    }
}

impl std::ops::Deref for Audit {
    type Target = [Request];

    fn deref(&self) -> &[Request] {
        &self.0
    }
}

/// So that `assert_eq!(audit.writes(), [])` shows what was there.
impl PartialEq<[Request; 0]> for Audit {
    fn eq(&self, _: &[Request; 0]) -> bool {
        self.is_empty()
    }
}
