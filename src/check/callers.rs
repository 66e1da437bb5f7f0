//! Every place in the input that names a port of a Service.

use crate::manifest::crd::Crd;
use crate::manifest::pod::Pod;
use crate::manifest::{Index, Json, Object, ServicePort, references, webhook};
use crate::stack::Stack;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// For an admission or conversion webhook, or an APIService.
    ApiServer,
    /// By a URL in a custom resource.
    Operator,
    /// By a URL in an argument or a variable.
    Pod,
}

pub struct Call {
    pub from: Index,
    pub caller: Caller,
    pub to: ServicePort,
    /// The first field of the object that names this port.
    pub pointer: String,
}

pub fn calls(stack: &Stack) -> Vec<Call> {
    let mut calls = Vec::new();
    for (from, object) in stack.objects.iter() {
        let (caller, mut named) = match Pod::of(object) {
            Some(pod) => (Caller::Pod, of_pod(pod)),
            None if object.id.is_custom() => (Caller::Operator, references::service_urls(object)),
            None => (Caller::ApiServer, of_api_server(object)),
        };
        named.sort_by(|one, other| one.0.cmp(&other.0));
        named.dedup_by(|later, earlier| later.0 == earlier.0);
        calls.extend(named.into_iter().map(|(to, pointer)| Call { from, caller, to, pointer }));
    }
    calls
}

fn of_api_server(object: &Object) -> Vec<(ServicePort, String)> {
    if object.id.is_webhook_configuration() {
        let all = webhook::webhooks(object.value()).enumerate();
        return all
            .filter_map(|(at, hook)| Some((hook.service()?, format!("/webhooks/{at}/clientConfig/service"))))
            .collect();
    }
    let (to, pointer) = if object.id.is_api_service() {
        (ServicePort::from_reference(&object.spec()["service"]), "/spec/service")
    } else if object.id.is_crd() && Crd(object.value()).converts() {
        (Crd(object.value()).conversion_service(), "/spec/conversion/webhook/clientConfig/service")
    } else {
        (None, "")
    };
    to.into_iter().map(|to| (to, pointer.into())).collect()
}

fn of_pod(pod: Pod<'_>) -> Vec<(ServicePort, String)> {
    let mut found = Vec::new();
    for list in ["initContainers", "containers"] {
        for (position, container) in pod.spec[list].items().iter().enumerate() {
            for field in ["command", "args", "env"] {
                for (at, item) in container[field].items().iter().enumerate() {
                    let text = item.get("value").unwrap_or(item);
                    let words = text.text().split(|mark: char| mark.is_whitespace() || "=,;\"'".contains(mark));
                    let ports = words.filter_map(|word| ServicePort::from_url(word, pod.namespace));
                    found.extend(ports.map(|to| (to, format!("{}/spec/{list}/{position}/{field}/{at}", pod.pointer))));
                }
            }
        }
    }
    found
}
