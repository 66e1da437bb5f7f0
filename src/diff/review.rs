//! What a reviewer must see of a change.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Change, Masked, grants, schemas};
use crate::diagnostic::Place;
use crate::manifest::builtin::RBAC;
use crate::manifest::{self, Id, Json, Object, Step};
use crate::stack::image_refs::ImageRefs;

/// Others, such as `version`, may steer traffic.
const VERSION_LABELS: [&str; 3] = ["app.kubernetes.io/version", "helm.sh/chart", "chart"];

#[derive(Default)]
pub struct Review {
    /// Those that it did not name before.
    pub images: BTreeSet<String>,
    pub permissions: Vec<String>,
    /// The fields of a CRD's schemas that differ.
    pub fields: Vec<String>,
}

impl Masked {
    pub fn review(&self, id: &Id) -> Review {
        let [before, Some(after)] = &self.sides else { return Review::default() };
        let fields = if before.is_some() { self.schemas.clone() } else { Vec::new() };
        let before = before.as_ref().unwrap_or(&Value::Null);
        Review {
            images: &images(after) - &images(before),
            permissions: if id.group == RBAC { grants::new_permissions(before, after) } else { Vec::new() },
            fields,
        }
    }
}

/// As the lock finds them.
fn images(object: &Value) -> BTreeSet<String> {
    let object = (!schemas::is_crd(object)).then(|| Object::new(object.clone(), Place::file("")).ok()).flatten();
    ImageRefs::find(object.as_slice(), &[]).wanted.iter().map(|wanted| wanted.image.to_string()).collect()
}

impl Change {
    /// Whether only a version in a label, or a checksum, has another value. A checksum may be made from a secret, so
    /// this is told before masking.
    pub fn is_bump(&self) -> bool {
        let [Some(mut before), Some(after)] = self.comparable() else { return false };
        let mut has_bumped = false;
        after.walk(&mut |path, value| {
            let [.., Step::Key("metadata"), Step::Key("labels" | "annotations"), Step::Key(key)] = path else { return };
            let is_hash = value.text().len() >= 16 && value.text().bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_stamp = VERSION_LABELS.contains(key) || (key.to_lowercase().contains("checksum") && is_hash);
            if let Some(old) = before.pointer_mut(&manifest::pointer(path)).filter(|old| is_stamp && *old != value) {
                (*old, has_bumped) = (value.clone(), true);
            }
        });
        has_bumped && before == after && after["kind"] != "Namespace"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_is_a_bump_only_if_nothing_else_changes() {
        let pod = |version: &str, mesh: &str, image: &str| {
            let metadata = json!({"name": "b", "labels": {"helm.sh/chart": version, "version": mesh}, "annotations": {"checksum/a": version.repeat(64)}});
            Some(
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"image": image}, {"image": "side:1"}]}}),
            )
        };
        let change = |after| Change { before: pod("1", "on", "web:1"), after };
        assert!(change(pod("2", "on", "web:1")).is_bump());
        for after in [pod("1", "on", "web:1"), pod("2", "off", "web:1"), pod("2", "on", "web:2"), None] {
            assert!(!change(after).is_bump());
        }
        let upgraded = change(pod("2", "on", "web:2")).masked(&Default::default(), &crate::diff::SecretFields::none());
        assert_eq!(Vec::from_iter(upgraded.review(&Id::core("Pod", "a", "b")).images), ["docker.io/library/web:2"]);
    }
}
