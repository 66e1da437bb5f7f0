//! What the stack's RBAC lets each ServiceAccount do.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::builtin::RBAC;
use super::{Id, Index, Json, Object, Objects, selector};

/// The role that a binding names.
pub fn role_of(binding: &Object) -> Id {
    let (kind, name) = (binding.value()["roleRef"]["kind"].text(), binding.value()["roleRef"]["name"].text());
    Id::new(RBAC, kind, if kind == "Role" { &binding.id.namespace } else { "" }, name)
}

pub fn bindings(objects: &Objects) -> impl Iterator<Item = (Index, &Object)> {
    objects.of_kind(RBAC, "ClusterRoleBinding").chain(objects.of_kind(RBAC, "RoleBinding"))
}

/// The part of the stack's RBAC that applies to one ServiceAccount.
#[derive(Default)]
pub struct Grant<'a> {
    pub bindings: BTreeSet<Index>,
    /// With the ClusterRoles that are aggregated into them.
    pub roles: BTreeSet<Index>,
    pub rules: Vec<&'a Value>,
    pub is_cluster_admin: bool,
}

impl Grant<'_> {
    /// The `(group, resource)` pairs on which it has one of the verbs. Either part may be `*`.
    pub fn resources<'s>(&'s self, verbs: &'s [&str]) -> impl Iterator<Item = (&'s str, &'s str)> {
        self.rules
            .iter()
            .filter(|rule| rule["verbs"].texts().any(|verb| verb == "*" || verbs.contains(&verb)))
            .flat_map(|rule| {
                rule["apiGroups"].texts().flat_map(|group| rule["resources"].texts().map(move |name| (group, name)))
            })
            .chain(self.is_cluster_admin.then_some(("*", "*")))
    }

    /// Whether a rule grants one of the verbs on the resource by name, not through a wildcard group.
    pub fn names(&self, verbs: &[&str], group: &str, resource: &str) -> bool {
        self.resources(verbs).any(|granted| granted == (group, resource) || granted == (group, "*"))
    }
}

pub struct Access<'a> {
    objects: &'a Objects,
    /// The bindings for each user or group name.
    by_subject: HashMap<String, Vec<Index>>,
    /// The ClusterRoles that carry each label.
    by_label: HashMap<(&'a str, &'a str), Vec<Index>>,
}

impl<'a> Access<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        let mut access = Self { objects, by_subject: HashMap::new(), by_label: HashMap::new() };
        for (index, binding) in bindings(objects) {
            for subject in binding.value()["subjects"].items() {
                let name = match subject["kind"].text() {
                    "ServiceAccount" => {
                        user(subject["namespace"].text_or(&binding.id.namespace), subject["name"].text())
                    }
                    _ => subject["name"].text().into(),
                };
                access.by_subject.entry(name).or_default().push(index);
            }
        }
        for (index, role) in objects.of_kind(RBAC, "ClusterRole") {
            for (key, value) in role.labels().entries() {
                access.by_label.entry((key, value.text())).or_default().push(index);
            }
        }
        access
    }

    pub fn of(&self, account: &Id) -> Grant<'a> {
        let group = format!("system:serviceaccounts:{}", account.namespace);
        let names =
            [&user(&account.namespace, &account.name), &group, "system:serviceaccounts", "system:authenticated"];
        let bindings: BTreeSet<Index> =
            names.iter().filter_map(|name| self.by_subject.get(*name)).flatten().copied().collect();
        let mut grant = Grant::default();
        let mut pending = Vec::new();
        for role in bindings.iter().map(|binding| role_of(&self.objects[*binding])) {
            pending.extend(self.objects.find(&role));
            if role.kind == "ClusterRole" {
                grant.is_cluster_admin |= role.name == "cluster-admin";
                pending.extend(self.aggregated_into_default(&role.name));
            }
        }
        while let Some(role) = pending.pop() {
            if grant.roles.insert(role) {
                let value = self.objects[role].value();
                grant.rules.extend(value["rules"].items());
                pending.extend(
                    value["aggregationRule"]["clusterRoleSelectors"].items().iter().flat_map(|by| self.selected(by)),
                );
            }
        }
        Grant { bindings, ..grant }
    }

    fn selected(&self, by: &'a Value) -> Vec<Index> {
        let matches = |index: &Index| selector::matches(by, self.objects[*index].labels());
        match by["matchLabels"].entries().next() {
            Some((key, value)) => {
                self.by_label.get(&(key, value.text())).into_iter().flatten().copied().filter(matches).collect()
            }
            None => self.objects.of_kind(RBAC, "ClusterRole").map(|(index, _)| index).filter(matches).collect(),
        }
    }

    /// Kubernetes' own `admin` aggregates `edit`, which aggregates `view`.
    fn aggregated_into_default(&self, role: &str) -> Vec<Index> {
        const LABELS: [&str; 3] = [
            "rbac.authorization.k8s.io/aggregate-to-admin",
            "rbac.authorization.k8s.io/aggregate-to-edit",
            "rbac.authorization.k8s.io/aggregate-to-view",
        ];
        let first = ["admin", "edit", "view"].iter().position(|name| *name == role).unwrap_or(LABELS.len());
        LABELS[first..].iter().filter_map(|label| self.by_label.get(&(*label, "true"))).flatten().copied().collect()
    }
}

fn user(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}
