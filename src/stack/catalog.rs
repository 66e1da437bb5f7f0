//! The bundles that are built in, from `bundles/`.

use std::path::Path;

use super::file::Entry;
use super::validate;
use crate::diagnostic::{Finding, Result, nearest};
use crate::manifest::Gvk;

macro_rules! bundles {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../bundles/", $name, ".yaml"))),)*]
    };
}

const BUNDLES: &[(&str, &str)] = bundles![
    "argo-cd",
    "baremetal-operator",
    "cert-manager",
    "gateway-api",
    "ingress-nginx",
    "ironic-standalone-operator",
    "knative-serving",
    "kube-prometheus",
    "metacontroller",
    "metrics-server",
    "opendatahub-operator",
];

pub fn names() -> impl Iterator<Item = &'static str> {
    BUNDLES.iter().map(|(name, _)| *name)
}

/// The bundle file as it is written.
pub fn text(name: &str) -> Option<&'static str> {
    BUNDLES.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

pub fn entry(name: &str) -> Option<Result<Entry>> {
    Some(validate::bundle_file(&format!("bundles/{name}.yaml (built in)"), text(name)?.as_bytes(), Path::new("")))
}

/// The entry for `use`. Its `provides` is for hints alone: in a stack it would promise an API at run time,
/// and a version whose CRDs lack that API would be waited for instead of being blocked.
pub(super) fn base(name: &str) -> Option<Result<Entry>> {
    Some(entry(name)?.map(|entry| Entry { provides: None, ..entry }))
}

/// The built-in bundle whose recent versions define an API.
pub fn provider_of(api: &Gvk) -> Option<&'static str> {
    let provides = |entry: Entry| entry.provides.iter().flatten().any(|provided| provided.0 == *api);
    let mentioning = BUNDLES.iter().filter(|(_, text)| text.contains(&api.path())).map(|(name, _)| *name);
    mentioning.into_iter().find(|name| entry(name).and_then(Result::ok).is_some_and(provides))
}

pub fn unknown(name: &str) -> Finding {
    Finding::error(format!("there is no built-in bundle `{name}`")).hint(match nearest(name, names()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`lockstep catalog` lists them; a bundle file is named by its path, such as ./bundles/web.yaml".into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_in_the_folder_is_built_in_under_its_own_name() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("bundles").read_dir().unwrap();
        let mut files: Vec<String> =
            folder.map(|file| file.unwrap().file_name().into_string().unwrap().replace(".yaml", "")).collect();
        files.sort();
        let named: Vec<String> = names().map(|name| entry(name).unwrap().unwrap().name.unwrap()).collect();
        assert_eq!(named, files);
    }

    #[test]
    fn an_api_that_a_bundle_only_requires_is_not_provided_by_it() {
        assert_eq!(provider_of(&"cert-manager.io/v1/Issuer".parse().unwrap()), Some("cert-manager"));
        assert_eq!(provider_of(&"apps.openshift.io/v1/DeploymentConfig".parse().unwrap()), None);
    }
}
