//! The APIs that a finished stack has, as far as its files say. A chart is rendered against these and no others,
//! so that it renders the same for every cluster.

use std::collections::BTreeSet;

use semver::Version;

use crate::check;
use crate::manifest::crd::Crd;
use crate::manifest::{Gvk, Json, Object, builtin};
use crate::stack::{Bundle, Settings};

/// For a stack that names none. Changing it would change what locked charts render.
const KUBERNETES: Version = Version::new(1, 34, 0);

/// Each is `group/version/Kind`, or `group/version` for an aggregated API, whose kinds no manifest names.
pub type ApiSet = BTreeSet<String>;

pub fn kubernetes(settings: &Settings) -> Version {
    settings.kubernetes.clone().unwrap_or(KUBERNETES)
}

/// The kinds that the server answers and does not store.
const UNSTORED: [&str; 7] = [
    "v1/Binding",
    "v1/ComponentStatus",
    "authentication.k8s.io/v1/TokenReview",
    "authorization.k8s.io/v1/LocalSubjectAccessReview",
    "authorization.k8s.io/v1/SelfSubjectAccessReview",
    "authorization.k8s.io/v1/SelfSubjectRulesReview",
    "authorization.k8s.io/v1/SubjectAccessReview",
];

/// What that release serves by default.
pub fn built_in(kubernetes: &Version) -> impl Iterator<Item = String> {
    let all = builtin::KINDS.iter().flat_map(|kind| {
        ["v1", "v2"].map(|version| Gvk { group: kind.group.into(), version: version.into(), kind: kind.kind.into() })
    });
    let stable = all.filter(|api| check::stable_since(api).is_some_and(|since| since <= kubernetes.minor));
    let review = (kubernetes.minor >= 28).then_some("authentication.k8s.io/v1/SelfSubjectReview");
    let unstored = UNSTORED.into_iter().chain(review).map(String::from);
    stable.chain(check::betas_in(kubernetes.minor)).map(|api| api.path()).chain(unstored)
}

/// What the stack file says, in `assumes` and `provides`.
pub fn declared<'a>(settings: &'a Settings, bundles: impl Iterator<Item = &'a Bundle>) -> ApiSet {
    settings.assumes.iter().chain(bundles.flat_map(|bundle| &bundle.provides)).map(Gvk::path).collect()
}

pub fn defined_by(objects: &[Object]) -> ApiSet {
    let mut apis = ApiSet::new();
    for object in objects {
        if object.id.is_crd() {
            let crd = Crd(object.value());
            apis.extend(
                crd.served().map(|version| crd.resource(version).api).filter(Gvk::is_well_formed).map(|api| api.path()),
            );
        } else if object.id.is_api_service() {
            let api = Gvk {
                group: object.spec()["group"].text().into(),
                version: object.spec()["version"].text().into(),
                kind: "Any".into(),
            };
            apis.extend(api.is_well_formed().then(|| api.api_version()));
        }
    }
    apis
}

/// What the bundle at `position` sees. Its own templates' CRDs are left out: a chart may make one only if it is
/// missing.
pub fn seen_by(position: usize, declared: &ApiSet, defined: &[ApiSet]) -> ApiSet {
    let others = defined.iter().enumerate().filter(|(other, _)| *other != position).flat_map(|(_, apis)| apis);
    declared.iter().chain(others).cloned().collect()
}

pub fn has(apis: &ApiSet, api: &Gvk) -> bool {
    apis.contains(&api.path()) || apis.contains(&api.api_version())
}
