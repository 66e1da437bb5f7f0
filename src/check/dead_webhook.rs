//! A fail-closed webhook of the cluster that has no backend rejects whatever it matches.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::admission::{self, namespace_labels, resource_of};
use super::live::{Live, Question};
use crate::diagnostic::{Check, Finding, Severity, abridge};
use crate::manifest::discovery::Resource;
use crate::manifest::pod::{self, Pod};
use crate::manifest::webhook::{Admission, Webhook, webhooks};
use crate::manifest::{Id, Index, Json, Object};
use crate::snapshot::Observed;
use crate::stack::Stack;

/// How many objects are looked up to learn whether writing them is a CREATE or an UPDATE.
const MOST_LOOKUPS: usize = 16;

/// A webhook from outside the stack, with what the run would send it.
struct Suspect<'a> {
    configuration: Id,
    webhook: Webhook<'a>,
    service: Id,
    matches: Vec<(Index, Match)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    Always,
    IfNew,
    IfPresent,
    /// Not the object, but the pods that it makes.
    Pods,
}

/// A write of the run, with all that a webhook selects on.
struct Write<'a> {
    index: Index,
    object: &'a Object,
    namespace_labels: Option<Value>,
}

impl Write<'_> {
    fn matched_by(&self, webhook: Webhook<'_>, resource: &Resource) -> Option<Match> {
        let namespace_labels = self.namespace_labels.as_ref();
        let hits = |resource: &Resource, operation: &str, labels: &Value| {
            webhook.intercepts(&Admission { resource, operations: &[operation], labels, namespace_labels })
        };
        match (hits(resource, "CREATE", self.object.labels()), hits(resource, "UPDATE", self.object.labels())) {
            (true, true) => Some(Match::Always),
            (true, false) => Some(Match::IfNew),
            (false, true) => Some(Match::IfPresent),
            _ => Pod::of(self.object).filter(|pod| hits(&pod::resource(), "CREATE", pod.labels())).map(|_| Match::Pods),
        }
    }
}

fn namespace_of(object: &Object) -> &str {
    if object.id.is_namespace() { &object.id.name } else { &object.id.namespace }
}

fn suspects<'a>(stack: &'a Stack, live: &'a Live<'a>) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    for (configuration, value) in admission::outside(stack, live) {
        for webhook in webhooks(value).filter(|webhook| webhook.fails_closed()) {
            // The run brings or repairs a backend whose Service is in the stack.
            if let Some(to) = webhook.service().filter(|to| stack.objects.find(&to.service).is_none()) {
                suspects.push(Suspect {
                    configuration: configuration.clone(),
                    webhook,
                    service: to.service,
                    matches: Vec::new(),
                });
            }
        }
    }
    if suspects.is_empty() {
        return suspects;
    }
    let mut writes: BTreeMap<Resource, Vec<Write<'a>>> = BTreeMap::new();
    for (index, object) in live.writes.iter().map(|index| (*index, &stack.objects[*index])) {
        let Some(resource) = resource_of(stack, Some(live), object) else { continue };
        let namespace = Some(namespace_of(object)).filter(|name| !name.is_empty());
        let namespace_labels = namespace.map(|name| namespace_labels(stack, Some(live), name));
        writes.entry(resource).or_default().push(Write { index, object, namespace_labels });
    }
    for suspect in &mut suspects {
        let webhook = suspect.webhook;
        let covers_pods = webhook.covers(&pod::resource(), &["CREATE"]);
        for (resource, writes) in &writes {
            if covers_pods || webhook.covers(resource, &["CREATE", "UPDATE"]) {
                let matched = |write: &Write<'_>| Some((write.index, write.matched_by(webhook, resource)?));
                suspect.matches.extend(writes.iter().filter_map(matched));
            }
        }
    }
    suspects
}

impl Suspect<'_> {
    /// Why it cannot answer, if that is known.
    fn lack(&self, stack: &Stack, live: &Live) -> Option<String> {
        let Observed::Present(service) = live.object(&self.service) else {
            let is_absent = matches!(live.object(&self.service), Observed::Absent);
            return is_absent.then(|| format!("{} does not exist", self.service));
        };
        let is_brought = !stack.objects.selected_by(&self.service.namespace, service).is_empty();
        let slices = live.endpoints(&self.service)?;
        let is_ready =
            slices.iter().flat_map(|slice| slice["endpoints"].items()).any(|one| one["conditions"]["ready"] != false);
        (!is_ready && !is_brought && service["spec"]["type"] != "ExternalName")
            .then(|| format!("no ready pod stands behind {}", self.service))
    }

    fn undecided(&self) -> impl Iterator<Item = Index> {
        let depends = |(_, how): &&(Index, Match)| matches!(how, Match::IfNew | Match::IfPresent);
        self.matches.iter().filter(depends).map(|(index, _)| *index).take(MOST_LOOKUPS)
    }
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    let suspects = suspects(stack, live);
    let mut questions = Vec::new();
    if !suspects.is_empty() {
        let names: BTreeSet<&str> = live.writes.iter().map(|index| namespace_of(&stack.objects[*index])).collect();
        questions.extend(
            names.into_iter().filter(|name| !name.is_empty()).map(|name| Question::Metadata(Id::namespace(name))),
        );
    }
    for suspect in suspects.iter().filter(|suspect| !suspect.matches.is_empty()) {
        questions.extend([Question::Object(suspect.service.clone()), Question::Endpoints(suspect.service.clone())]);
        if suspect.lack(stack, live).is_some() {
            questions.extend(suspect.undecided().map(|index| Question::Metadata(stack.objects[index].id.clone())));
        }
    }
    questions
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let Some(live) = live else { return Vec::new() };
    suspects(stack, live).iter().filter_map(|suspect| finding(stack, live, suspect)).collect()
}

fn finding(stack: &Stack, live: &Live, suspect: &Suspect<'_>) -> Option<Finding> {
    let lack = suspect.lack(stack, live)?;
    let (mut certain, mut possible) = (Vec::new(), Vec::new());
    for (object, how) in suspect.matches.iter().map(|(index, how)| (&stack.objects[*index], *how)) {
        let is_selected = !suspect.webhook.has_conditions()
            && (suspect.webhook.0["namespaceSelector"].entries().next().is_none()
                || namespace_of(object).is_empty()
                || !matches!(live.namespace(namespace_of(object)), Observed::Unknown(_)));
        match (how, live.metadata(&object.id)) {
            (Match::IfNew, Observed::Present(_)) | (Match::IfPresent, Observed::Absent) => {}
            (Match::Always, _) | (Match::IfNew, Observed::Absent) | (Match::IfPresent, Observed::Present(_))
                if is_selected =>
            {
                certain.push(object);
            }
            _ => possible.push(object),
        }
    }
    let (severity, verb, victims) = if certain.is_empty() {
        (Severity::Warning, "may reject the pods or writes of", possible)
    } else {
        (Severity::Blocked, "would reject", certain)
    };
    let Id { kind, name, .. } = &suspect.configuration;
    let finding = Finding::blocked(
        Check::DeadWebhook,
        format!("the cluster's webhook {} has no backend", suspect.webhook.name()),
    )
    .at(victims.first()?.place.clone())
    .about(&suspect.configuration)
    .note(format!("{lack}, and this run does not bring it"))
    .note(format!("it fails closed, and {verb} {}", abridge(victims.iter().map(|victim| &victim.id), 3)))
    .hint(format!("repair its backend; if its operator is gone for good, delete the {kind} {name}"));
    Some(Finding { severity, ..finding })
}
