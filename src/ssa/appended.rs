//! The lists that a platform appends to. Each is owned as a whole, so an addition takes all of it from us. The inventory
//! has a hash of each item that is ours, which tells an addition from a change.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::fields::Field;
use crate::api::MANAGER;
use crate::inventory::Hash;
use crate::manifest::{Id, Json};

/// By field: the hashes of the items that are ours.
pub type OwnItems = BTreeMap<String, BTreeSet<Hash>>;

/// A list of one object.
struct List {
    /// What is owned as a whole: the list, or the selector that holds it.
    field: Field,
    /// The list's key in a selector.
    key: Option<&'static str>,
    /// How the names of the platform's field managers start.
    platform: &'static str,
}

pub fn is_possible(id: &Id) -> bool {
    id.is_webhook_configuration() || id.is("", "ServiceAccount")
}

/// AKS keeps webhooks away from its own namespaces, and OpenShift gives each account a login to its registry.
fn lists(id: &Id, object: &Value) -> Vec<List> {
    if id.is("", "ServiceAccount") {
        return vec![List { field: Field(vec!["f:imagePullSecrets".into()]), key: None, platform: "openshift" }];
    }
    let selector = |webhook: &Value| List {
        field: Field(vec![
            "f:webhooks".into(),
            format!("k:{}", json!({"name": webhook["name"]})),
            "f:namespaceSelector".into(),
        ]),
        key: Some("matchExpressions"),
        platform: "admissionsenforcer",
    };
    object["webhooks"].items().iter().filter(|_| id.is_webhook_configuration()).map(selector).collect()
}

/// The same for an item as it is written and as the server stores it.
fn hash(item: &Value) -> Hash {
    let parts = json!([item["name"].text(), item["key"].text(), item["operator"].text(), item["values"].items()]);
    Hash::of(parts.to_string().as_bytes())
}

impl List {
    fn items<'a>(&self, object: &'a Value) -> &'a [Value] {
        self.field.value_in(object).map_or(&[], |whole| self.key.map_or(whole, |key| &whole[key]).items())
    }

    /// A selector's labels count as one more item, so that they must stay as they are. None if the field is not set.
    fn hashes(&self, object: &Value) -> Option<BTreeSet<Hash>> {
        let labels =
            BTreeMap::from_iter(self.field.value_in(object).filter(|whole| !whole.is_null())?["matchLabels"].entries());
        let labels = self.key.map(|_| Hash::of(json!(labels).to_string().as_bytes()));
        Some(self.items(object).iter().map(hash).chain(labels).collect())
    }

    /// Whether nobody but the platform has changed it since we applied it.
    fn is_undisturbed(&self, live: &Value) -> bool {
        let managers = self.field.managers(live);
        !managers.is_empty() && managers.iter().all(|name| *name == MANAGER || name.starts_with(self.platform))
    }
}

/// What the inventory records of a manifest.
pub fn own_items(id: &Id, desired: &Value) -> OwnItems {
    lists(id, desired).iter().filter_map(|list| Some((list.field.to_string(), list.hashes(desired)?))).collect()
}

/// Whether a field that is no longer ours still holds all that we put there, and the rest is the platform's.
pub fn is_only_added_to(id: &Id, field: &Field, live: &Value, own: &OwnItems) -> bool {
    let holds_ours = |list: &List| {
        own.get(&field.to_string()).zip(list.hashes(live)).is_some_and(|(ours, all)| ours.is_subset(&all))
    };
    lists(id, live).iter().any(|list| list.field == *field && list.is_undisturbed(live) && holds_ours(list))
}

/// With no record of our own items, these are all that can be told from them.
fn is_known_addition(item: &Value) -> bool {
    let key = item["key"].text();
    item["name"].text().contains("-dockercfg-") || key.starts_with("kubernetes.azure.com/") || key == "control-plane"
}

/// Edits `desired` so that applying it keeps the platform's additions. `own` is of the last apply.
pub fn keep_additions(id: &Id, desired: &mut Value, live: &Value, own: &OwnItems) {
    for list in lists(id, desired).iter().filter(|list| list.is_undisturbed(live)) {
        let before = own.get(&list.field.to_string());
        let wanted = Vec::from_iter(list.items(desired).iter().map(hash));
        let is_added = |item: &&Value| {
            before.map_or_else(|| is_known_addition(item), |ours| !ours.contains(&hash(item)))
                && !wanted.contains(&hash(item))
        };
        let staying = list.items(live).iter().filter(|item| is_added(item) || wanted.contains(&hash(item)));
        if !staying.clone().any(|item| is_added(&item)) {
            continue;
        }
        // In the live order if that has ours in theirs, so that nothing changes.
        let merged = match staying.clone().filter(|item| !is_added(item)).map(hash).eq(wanted.iter().cloned()) {
            true => Value::from_iter(staying.cloned()),
            false => list.items(desired).iter().chain(staying.filter(is_added)).cloned().collect(),
        };
        let Some((last, above)) = list.field.0.split_last() else { continue };
        let path = Vec::from_iter(last.strip_prefix("f:").into_iter().chain(list.key));
        if let Some(parent) = Field(above.to_vec()).pointer_in(desired).and_then(|at| desired.pointer_mut(&at)) {
            parent.set(&path, merged);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPENSHIFT: &str = "openshift.io/image-registry-pull-secrets_service-account-controller";

    fn account(names: &str, manager: &str) -> Value {
        let owner = json!({"manager": manager, "fieldsV1": {"f:imagePullSecrets": {}}});
        let secrets = Value::from_iter(names.split_whitespace().map(|name| json!({"name": name})));
        json!({"metadata": {"managedFields": [owner]}, "imagePullSecrets": secrets})
    }

    #[test]
    fn an_addition_by_the_platform_is_kept_and_is_no_drift_and_any_other_change_is() {
        let (id, field) = (Id::core("ServiceAccount", "shop", "web"), Field(vec!["f:imagePullSecrets".into()]));
        let own = own_items(&id, &account("a b", ""));
        for (live, manager, input, is_excused, sent) in [
            ("a b x", OPENSHIFT, "a b", true, "a b x"),
            ("x a b", OPENSHIFT, "a b", true, "x a b"),
            ("x a b", OPENSHIFT, "b a", true, "b a x"),
            ("a b x", OPENSHIFT, "a c", true, "a c x"),
            ("a b x", OPENSHIFT, "", true, "x"),
            ("a b x", MANAGER, "a", true, "a x"),
            ("a x", OPENSHIFT, "a b", false, "a b x"),
            ("a b x", "kubectl-edit", "a b", false, "a b"),
            ("a b x", "some-operator", "a b", false, "a b"),
        ] {
            let (live, mut desired) = (account(live, manager), account(input, ""));
            assert_eq!(is_only_added_to(&id, &field, &live, &own), is_excused, "{live}");
            keep_additions(&id, &mut desired, &live, &own);
            assert_eq!(desired, account(sent, ""), "{live}");
        }
    }

    #[test]
    fn with_no_record_only_what_is_known_for_the_platforms_is_kept() {
        let (id, mut desired) = (Id::core("ServiceAccount", "shop", "web"), account("new", ""));
        keep_additions(&id, &mut desired, &account("old web-dockercfg-x7k2p", OPENSHIFT), &OwnItems::new());
        assert_eq!(desired, account("new web-dockercfg-x7k2p", ""));
    }

    #[test]
    fn the_hashes_on_record_stay_the_same() {
        let sample: Value =
            serde_json::from_str(include_str!("../../tests/formats/inventory-1-appended.json")).unwrap();
        let own = own_items(&Id::core("ServiceAccount", "shop", "web"), &account("registry", ""));
        assert_eq!(json!(own), sample["objects"]["ServiceAccount/shop/web"]["ownItems"]);
    }

    #[test]
    fn a_selector_is_compared_as_the_server_stores_it_and_its_labels_count() {
        let id = Id::new("admissionregistration.k8s.io", "MutatingWebhookConfiguration", "", "guard");
        let with = |selector: Value| {
            let fields = json!({"f:webhooks": {r#"k:{"name":"guard"}"#: {"f:namespaceSelector": {}}}});
            let metadata = json!({"managedFields": [{"manager": "admissionsenforcer", "fieldsV1": fields}]});
            json!({"metadata": metadata, "webhooks": [{"name": "guard", "namespaceSelector": selector}]})
        };
        let written =
            with(json!({"matchLabels": {}, "matchExpressions": [{"key": "a", "operator": "Exists", "values": []}]}));
        let expressions =
            json!([{"key": "a", "operator": "Exists"}, {"key": "b", "operator": "NotIn", "values": ["c"]}]);
        let (own, field) = (own_items(&id, &written), &lists(&id, &written)[0].field);
        assert!(is_only_added_to(&id, field, &with(json!({"matchExpressions": expressions})), &own));
        let narrowed = with(json!({"matchExpressions": expressions, "matchLabels": {"only": "this"}}));
        assert!(!is_only_added_to(&id, field, &narrowed, &own));
    }
}
