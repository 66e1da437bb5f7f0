//! The first decision on an object, from hashes and `managedFields`. An update here means that it may differ: a
//! comparison with the whole live object settles that.

use std::sync::Arc;

use serde_json::Value;

use super::action::Validation;
use super::deferral::DeferredPins;
use super::options::{Options, Purpose};
use super::ownership::{self, Owner};
use super::payload::Payload;
use super::reason::Reason;
use super::step::{Operation, Step, is_task};
use crate::inventory::{Entry, InventoryRef, State};
use crate::manifest::{Object, hook};
use crate::readiness::{self, Verdict};
use crate::snapshot::{Observed, is_terminating};
use crate::ssa::{IgnoredFields, drift, tracking};

/// What is known of an object before any dry run.
pub struct Subject<'a> {
    pub object: &'a Object,
    pub payload: Payload,
    pub found: Observed<Arc<Value>>,
    pub entry: Option<&'a Entry>,
    /// Whether its bundle has changed, so that its hooks run.
    pub hooks_due: bool,
    /// What others may change without causing drift.
    pub excused: IgnoredFields,
    pub validation: Validation,
    /// A webhook configuration that an unfinished run left with no backend.
    pub is_stranded: bool,
}

struct Decision {
    operation: Operation,
    reasons: Vec<Reason>,
    owner: Owner,
}

pub fn decide(subject: Subject<'_>, location: &InventoryRef, options: &Options) -> Step {
    let Decision { operation, reasons, owner } = subject.decision(location, options);
    let is_shared = subject.object.id.is_namespace() && owner != Owner::Us;
    // A stack that had to be guessed may be any of those in the cluster.
    let owner = if matches!(owner, Owner::Set(_)) && !options.is_named { Owner::Us } else { owner };
    let is_adopted = owner != Owner::Us && !is_shared && matches!(operation, Operation::Update(_));
    let is_new = matches!(operation, Operation::Update(_))
        || (matches!(operation, Operation::Create) && subject.entry.is_none());
    let own = Some(subject.payload.generated.own.clone()).filter(|own| is_new && !own.is_empty());
    let reasons = reasons.into_iter().chain(own.map(Reason::NewRandomValues));
    let Subject { payload, found, validation, .. } = subject;
    Step {
        operation: if is_adopted { Operation::Adopt(None) } else { operation },
        reasons: payload.generated.loses_key.then_some(Reason::NewPrivateKey).into_iter().chain(reasons).collect(),
        payload: Arc::new(payload),
        found,
        owner,
        is_shared,
        validation,
        rejection: None,
        obstacles: None,
        deferred_pins: DeferredPins::default(),
    }
}

impl Subject<'_> {
    /// Whether the input is what was last applied.
    fn is_same(&self) -> bool {
        self.entry.is_some_and(|entry| entry.hash.as_ref() == Some(&self.payload.hash))
            && self.payload.generated.changed.is_empty()
    }

    /// Whether it has done its work, so that its absence is no drift.
    fn is_at_rest(&self) -> bool {
        let is_finished = self.entry.is_some_and(|entry| entry.state == State::Finished);
        if hook::is_hook(self.object) {
            !self.hooks_due && (is_task(self.object) || is_finished || self.entry.is_none())
        } else {
            is_finished
                && (self.is_same() || self.payload.keeps_template)
                && self.found.live().is_none_or(is_terminating)
        }
    }

    /// Whether it is a Job that has done its work once, and is not meant to do it with every release.
    fn has_run(&self) -> bool {
        self.object.id.is_job()
            && !hook::is_hook(self.object)
            && self.entry.is_some_and(|entry| entry.state == State::Finished)
    }

    fn decision(&self, location: &InventoryRef, options: &Options) -> Decision {
        let Self { object, entry, .. } = *self;
        let was_made = entry.is_some_and(|entry| entry.uid.is_some());
        let (operation, reason) = match &self.found {
            _ if self.is_at_rest() => (Operation::Unchanged, None),
            // Nothing else can show that it is as the stack says. By the time of its write, the run may have mended
            // what kept it from being read.
            Observed::Unknown(_) if self.is_same() && options.purpose == Purpose::Install => (Operation::Reclaim, None),
            Observed::Unknown(_) if self.is_same() => (Operation::Unchanged, None),
            Observed::Present(_) if self.is_stranded => (Operation::Replace(None), Some(Reason::Stranded)),
            Observed::Absent if self.has_run() => (Operation::Create, Some(Reason::RunsAgain)),
            Observed::Unknown(error) => (
                if was_made { Operation::Update(None) } else { Operation::Create },
                Some(Reason::Unreadable(error.clone())),
            ),
            Observed::Absent => {
                let was_deleted =
                    was_made && entry.is_some_and(|entry| entry.state == State::Applied) && !hook::is_hook(object);
                (Operation::Create, was_deleted.then_some(Reason::Deleted))
            }
            Observed::Present(live) if is_terminating(live) => (Operation::Create, Some(Reason::Terminating)),
            Observed::Present(live) => return self.existing(live, location, options),
        };
        Decision { operation, reasons: Vec::from_iter(reason), owner: Owner::Us }
    }

    fn existing(&self, live: &Value, location: &InventoryRef, options: &Options) -> Decision {
        let Self { object, entry, payload, .. } = self;
        let owner = ownership::owner(&object.id, live, entry.filter(|entry| !entry.shared), &location.set_id());
        // What another tool has taken over can be taken back, marks and all.
        let is_taken_back =
            options.adopt && owner == Owner::Us && !object.id.is_namespace() && tracking::other_tool(live).is_some();
        let owner = if is_taken_back { Owner::Nobody } else { owner };
        let is_shared = object.id.is_namespace() && owner != Owner::Us;
        let known = entry.filter(|entry| entry.records(live) && entry.shared == is_shared && !is_taken_back);
        let manager = drift::manager(location, is_shared);
        let drifts =
            known.map(|entry| drift::find(&object.id, entry, live, &manager, &self.excused)).unwrap_or_default();

        // Without a hash of its template on record, the dry run tells whether it can be updated in place.
        let has_changed = known.is_some_and(|entry| entry.task_hash.is_some()) && !payload.keeps_template;
        let has_failed = is_task(object) && matches!(readiness::judge(&object.id, live, None), Verdict::Failed(_));
        let takes_back =
            |entry: &Entry| entry.yielded.iter().any(|pointer| !payload.ignored.pointers().contains(pointer));
        let is_left_alone = is_shared && sets_nothing(object) && known.is_none_or(|entry| entry.fields.is_none());
        let is_current = || {
            known.is_some_and(|entry| !takes_back(entry))
                && self.is_same()
                && drifts.is_empty()
                && payload.holds_same_values(object, live)
        };
        let (operation, reason) = if has_failed {
            (Operation::Replace(None), Some(Reason::Failed))
        } else if is_task(object) && hook::is_hook(object) {
            (Operation::Replace(None), Some(Reason::HookIsDue))
        } else if has_changed {
            (Operation::Replace(None), Some(Reason::RunsAgain))
        } else if is_left_alone || is_current() {
            (Operation::Unchanged, None)
        } else {
            (Operation::Update(None), None)
        };
        Decision { operation, reasons: drifts.into_iter().map(Reason::Drift).chain(reason).collect(), owner }
    }
}

fn sets_nothing(namespace: &Object) -> bool {
    ["labels", "annotations"].iter().all(|key| namespace.value()["metadata"][key].is_null())
}
