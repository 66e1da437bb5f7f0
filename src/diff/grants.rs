//! The permissions that a new version of a role or a binding adds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::manifest::Json;

/// What a role allows, or a binding grants, that it did not before.
pub fn new_permissions(old: &Value, new: &Value) -> Vec<String> {
    let mut verbs: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for rule in new["rules"].items() {
        let resources = rule["apiGroups"]
            .texts()
            .flat_map(|group| rule["resources"].texts().map(move |resource| (Some(group), resource)));
        for (group, resource) in resources.chain(rule["nonResourceURLs"].texts().map(|url| (None, url))) {
            let lists = |list: &Value, word: &str| list.texts().any(|listed| listed == word || listed == "*");
            let names = &rule["resourceNames"];
            let covers = |earlier: &Value, verb: &str| {
                let has_names = earlier["resourceNames"].items().is_empty()
                    || (!names.items().is_empty()
                        && names.items().iter().all(|name| earlier["resourceNames"].items().contains(name)));
                let has_resource = match group {
                    Some(group) => lists(&earlier["apiGroups"], group) && lists(&earlier["resources"], resource),
                    None => lists(&earlier["nonResourceURLs"], resource),
                };
                has_names && has_resource && lists(&earlier["verbs"], verb)
            };
            let mut what = group
                .filter(|group| !group.is_empty())
                .map_or_else(|| resource.into(), |group| format!("{resource}.{group}"));
            if !names.items().is_empty() {
                what += &format!(" named {}", names.texts().collect::<Vec<&str>>().join(", "));
            }
            for verb in
                rule["verbs"].texts().filter(|verb| !old["rules"].items().iter().any(|earlier| covers(earlier, verb)))
            {
                verbs.entry(what.clone()).or_default().insert(verb);
            }
        }
    }
    let subjects = new["subjects"]
        .items()
        .iter()
        .filter(|subject| old["roleRef"] != new["roleRef"] || !old["subjects"].items().contains(subject));
    let named = |what: &Value| {
        let namespace = what["namespace"].as_str().map_or_else(String::new, |namespace| format!("{namespace}/"));
        format!("{} {namespace}{}", what["kind"].text(), what["name"].text())
    };
    let rules = verbs.into_iter().map(|(what, verbs)| format!("{} on {what}", Vec::from_iter(verbs).join(", ")));
    let grants = subjects.map(|subject| format!("{} for {}", named(&new["roleRef"]), named(subject)));
    rules.chain(grants).chain(new_aggregation(old, new)).collect()
}

/// Aggregation widens a role while no rule of any manifest changes.
fn new_aggregation(old: &Value, new: &Value) -> Vec<String> {
    let is_new = |(key, value): &(&str, &Value)| key.contains("aggregate") && old["metadata"]["labels"][key] != **value;
    let labels = new["metadata"]["labels"].entries().filter(is_new).filter(|(_, value)| **value != "false");
    let [before, after] = [old, new].map(|role| role["aggregationRule"]["clusterRoleSelectors"].items());
    let selectors = after.iter().filter(|selector| !before.contains(selector));
    (labels.map(|(key, _)| format!("its rules for each role that selects {key}")))
        .chain(selectors.map(|selector| format!("the rules of each role that matches {selector}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn aggregation_is_a_new_permission() {
        let role = json!({
            "metadata": {"labels": {"app": "a", "rbac.authorization.k8s.io/aggregate-to-view": "true"}},
            "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"team": "a"}}]},
        });
        assert_eq!(
            new_permissions(&json!({}), &role),
            [
                "its rules for each role that selects rbac.authorization.k8s.io/aggregate-to-view",
                r#"the rules of each role that matches {"matchLabels":{"team":"a"}}"#,
            ]
        );
        assert!(new_permissions(&role, &role).is_empty());
    }
}
