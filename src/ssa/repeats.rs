//! List items that client-side apply takes and that have no effect. Server-side apply refuses the whole object for them.

use serde_json::Value;

use crate::manifest::{Id, Json, Step, pointer};

/// The keyed lists in which Kubernetes itself allows an item twice.
const LISTS: [&str; 6] = ["env", "finalizers", "hostAliases", "imagePullSecrets", "ports", "secrets"];

/// Their JSON pointers, the last one first, so that they can be removed in this order.
pub fn needless(id: &Id, value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    if id.is_custom() || id.is_crd() || id.is("", "Service") {
        return found;
    }
    value.walk(&mut |path, list| {
        let Some(Step::Key(name)) = path.last().filter(|_| list.is_array()) else { return };
        let items = if LISTS.contains(name) { list.items() } else { &[] };
        let is_needless = |at: &usize| match *name {
            "env" => is_overridden(items, *at),
            "imagePullSecrets" if items[*at].is_null() => true,
            _ => items[..*at].contains(&items[*at]),
        };
        found.extend((0..items.len()).filter(is_needless).map(|at| format!("{}/{at}", pointer(path))));
    });
    found.reverse();
    found
}

/// Of two variables of one name the last counts, and the first only where `$(NAME)` quotes it before that.
fn is_overridden(variables: &[Value], at: usize) -> bool {
    let (name, later) = (&variables[at]["name"], &variables[at + 1..]);
    later.iter().position(|other| other["name"] == *name).is_some_and(|next| {
        !later[..=next].iter().any(|other| other["value"].text().contains(&format!("$({})", name.text())))
    })
}
