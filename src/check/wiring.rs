//! Whatever calls a Service must find the Service, the port, and a pod behind that port.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::callers::{Call, Caller, calls};
use super::live::{Live, Question, is_written};
use super::namespaces::is_defined;
use super::verdict::is_waived;
use crate::diagnostic::{Check, Finding, Severity, abridge};
use crate::manifest::pod::Pod;
use crate::manifest::{Id, Index, Json};
use crate::snapshot::Observed;
use crate::stack::{Patch, Stack};

/// Whether a host is a Service's: `example.com` has the same shape as `name.namespace`.
fn is_in_cluster(stack: &Stack, live: Option<&Live>, call: &Call) -> bool {
    let namespace = &call.to.service.namespace;
    call.caller == Caller::ApiServer
        || is_defined(stack, namespace)
        || live.is_some_and(|live| matches!(live.namespace(namespace), Observed::Present(_)))
}

pub fn questions(stack: &Stack, live: &Live) -> Vec<Question> {
    let ask = |call: Call| match call.caller {
        _ if stack.objects.find(&call.to.service).is_some() => None,
        // These could only warn, which is not worth a request on every run.
        Caller::Pod if !live.writes.contains(&call.from) => None,
        _ if is_in_cluster(stack, Some(live), &call) => Some(Question::Object(call.to.service)),
        _ => Some(Question::Metadata(Id::namespace(&call.to.service.namespace))),
    };
    calls(stack).into_iter().filter_map(ask).collect()
}

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let judge = |call: Call| {
        let (caller, id) = (&stack.objects[call.from], &call.to.service);
        let found = match (stack.objects.get(id), live) {
            (Some(service), _) => Observed::Present(service.value()),
            (None, Some(live)) => live.object(id),
            (None, None) => Observed::Absent,
        };
        let finding = match found {
            Observed::Present(service) => broken(stack, &call, &patched(stack, id, service))?,
            Observed::Absent if is_written(live, call.from) => absent(stack, live, &call)?,
            Observed::Absent | Observed::Unknown(_) => return None,
        };
        // The finding is about the caller, but a waiver may as well name the Service.
        if is_waived(stack, finding.check?, id) {
            return None;
        }
        // A program may never use a URL that it is given.
        let severity = if call.caller == Caller::Pod { Severity::Warning } else { finding.severity };
        Some(Finding { severity, ..finding.at(caller.place_of(&call.pointer)).about(&caller.id) })
    };
    calls(stack).into_iter().filter_map(judge).collect()
}

fn live_patches<'a>(stack: &'a Stack, id: &'a Id) -> impl Iterator<Item = &'a Patch> {
    let all = stack.bundles.iter().flat_map(|bundle| &bundle.live_patches);
    all.filter(|patch| patch.target.matches(id)).map(|patch| &patch.patch)
}

/// The Service as the run will leave it.
fn patched<'a>(stack: &Stack, id: &Id, service: &'a Value) -> Cow<'a, Value> {
    let mut service = Cow::Borrowed(service);
    for patch in live_patches(stack, id) {
        match patch {
            Patch::Merge(merge) => json_patch::merge(service.to_mut(), merge),
            Patch::Json(operations) => {
                // One that does not apply changes nothing, and the run reports it.
                if let Ok(operations) = serde_json::from_value::<json_patch::Patch>(operations.clone()) {
                    let _ = json_patch::patch(service.to_mut(), &operations);
                }
            }
        }
    }
    service
}

fn absent(stack: &Stack, live: Option<&Live>, call: &Call) -> Option<Finding> {
    let id = &call.to.service;
    if *id == Id::core("Service", "default", "kubernetes") {
        return None;
    }
    // A live patch says that someone else makes it.
    if call.caller == Caller::Pod || !is_in_cluster(stack, live, call) || live_patches(stack, id).next().is_some() {
        return None;
    }
    let lacks = if live.is_some() { "neither the cluster nor the input has" } else { "the input does not define" };
    let message = format!("{} calls {id}, which {lacks}", stack.objects[call.from].id);
    let namesake = stack.objects.of_kind("", "Service").map(|(_, other)| &other.id).find(|other| other.name == id.name);
    Some(Finding::warning(Check::MissingService, message).hint(match namesake {
        Some(other) => format!("did you mean {other}?"),
        None => "add the Service, unless an operator makes it at run time".into(),
    }))
}

fn broken(stack: &Stack, call: &Call, service: &Value) -> Option<Finding> {
    let (id, spec) = (&call.to.service, &service["spec"]);
    // The name of these resolves straight to a host, where any port may be open.
    if spec["type"] == "ExternalName" || (spec["clusterIP"] == "None" && call.caller != Caller::ApiServer) {
        return None;
    }
    let calls = format!("{} calls port {} of {id}", stack.objects[call.from].id, call.to.port);
    let defined = stack.objects.get(id);
    let is_called = |port: &&Value| port["port"] == call.to.port && port["protocol"].text_or("TCP") == "TCP";
    let Some(port) = spec["ports"].items().iter().find(is_called) else {
        let has = match spec["ports"].items() {
            [] => "no port".into(),
            ports => format!("only {}", abridge(ports.iter().map(port_text), 12)),
        };
        let (origin, hint) = match defined {
            Some(service) => (format!("at {}", service.place_of("/spec/ports")), "add the port to the Service"),
            None => ("in the cluster".into(), "add the port with a patch that has `live: true`"),
        };
        let finding = Finding::blocked(Check::ServicePort, format!("{calls}, which has {has}"));
        return Some(
            finding.note(format!("the Service is {origin}")).hint(format!("call a port that it has, or {hint}")),
        );
    };
    let backends = stack.objects.selected_by(&id.namespace, service);
    if !backends.is_empty() {
        return target_port(stack, &calls, port, &backends);
    }
    let selector: Vec<String> =
        spec["selector"].entries().map(|(key, value)| format!("{key}={}", value.text())).collect();
    // Operators make the pods behind many Services, but rarely those of their own webhooks.
    let service = defined.filter(|_| !selector.is_empty() && call.caller == Caller::ApiServer)?;
    let finding = Finding::warning(Check::ServiceSelector, format!("{calls}, which selects no workload of the input"))
        .note(format!("its selector is {}, at {}", selector.join(","), service.place_of("/spec/selector")));
    Some(finding.hint("make the selector match the labels of the backend's pod template"))
}

fn port_text(port: &Value) -> String {
    match port["protocol"].text_or("TCP") {
        "TCP" => format!("port {}", port["port"]),
        protocol => format!("port {}/{protocol}", port["port"]),
    }
}

fn target_port(stack: &Stack, calls: &str, port: &Value, backends: &[Index]) -> Option<Finding> {
    let pods = backends.iter().filter_map(|backend| Pod::of(&stack.objects[*backend]));
    let declared: Vec<&Value> =
        pods.flat_map(Pod::containers).flat_map(|container| container["ports"].items()).collect();
    let target = port
        .get("targetPort")
        .filter(|target| !target.is_null() && **target != 0 && **target != "")
        .unwrap_or(&port["port"]);
    let key = if target.is_string() { "name" } else { "containerPort" };
    // A container may listen on a number that it does not declare, so declaring none says nothing.
    if declared.iter().any(|port| port[key] == *target) || (declared.is_empty() && !target.is_string()) {
        return None;
    }
    let describe = |port: &&Value| match port["name"].text() {
        "" => port["containerPort"].to_string(),
        name => format!("{name} ({})", port["containerPort"]),
    };
    let declared: BTreeSet<String> = declared.iter().map(describe).collect();
    let declared = if declared.is_empty() { "no port".into() } else { abridge(declared, 12) };
    let finding = Finding::blocked(Check::TargetPort, format!("{calls}, whose targetPort {target} no pod declares"))
        .note(format!("{} declares {declared}", abridge(backends.iter().map(|backend| &stack.objects[*backend].id), 3)))
        .hint("set the Service's targetPort to the port on which the container listens");
    Some(Finding { severity: if target.is_string() { Severity::Blocked } else { Severity::Warning }, ..finding })
}
