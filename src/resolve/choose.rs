//! Picks the newest version of each bundle whose requirements the stack meets.

use std::collections::BTreeMap;

use semver::{Version, VersionReq};

use crate::diagnostic::{Check, Finding, Place};
use crate::manifest::Gvk;
use crate::render::apis::{self, ApiSet};
use crate::stack::range::meets;
use crate::stack::{Bundle, Need, catalog};

/// One version that a bundle could have.
pub struct Choice {
    pub bundle: Bundle,
    /// It is locked already, or the stack leaves no other. An unmet need is then for the checks to report.
    pub is_given: bool,
}

/// A bundle's choices, newest first, and the reason against each that is ruled out.
#[derive(Default)]
pub struct Choices {
    pub all: Vec<Choice>,
    pub rejected: BTreeMap<usize, Vec<Finding>>,
}

/// The position of the choice that is taken, if any is left, and the reasons against those before it.
pub struct Pick {
    pub position: Option<usize>,
    pub passed: BTreeMap<usize, Vec<Finding>>,
}

impl Choices {
    fn open(&self, passed: &BTreeMap<usize, Vec<Finding>>) -> impl Iterator<Item = (usize, &Choice)> {
        self.all.iter().enumerate().filter(move |(position, _)| !passed.contains_key(position))
    }
}

fn who(bundle: &Bundle) -> String {
    bundle.version.as_ref().map_or_else(|| bundle.name.clone(), |version| format!("{} {version}", bundle.name))
}

fn reason(message: String, place: &Option<Place>, hint: impl Into<String>) -> Finding {
    Finding { place: place.clone(), ..Finding::blocked(Check::Requires, message) }.hint(hint)
}

/// Judges requirements on bundles and on Kubernetes. Each step rules out one choice, so it ends.
pub fn choose(stack: &[&Choices], kubernetes: Option<&Version>) -> Vec<Pick> {
    let mut passed: Vec<BTreeMap<usize, Vec<Finding>>> = stack.iter().map(|choices| choices.rejected.clone()).collect();
    loop {
        let open: Vec<Vec<(usize, &Choice)>> =
            stack.iter().zip(&passed).map(|(choices, passed)| choices.open(passed).collect()).collect();
        let objection = (0..stack.len()).find_map(|position| objection(position, stack, &open, kubernetes));
        let first: Vec<Option<usize>> = open.iter().map(|open| open.first().map(|(position, _)| *position)).collect();
        match objection.and_then(|(bundle, reasons)| Some((bundle, first[bundle]?, reasons))) {
            Some((bundle, choice, reasons)) => drop(passed[bundle].insert(choice, reasons)),
            None => return first.into_iter().zip(passed).map(|(position, passed)| Pick { position, passed }).collect(),
        }
    }
}

/// The bundle that must step down because of what the one at `position` requires, and why.
fn objection(
    position: usize,
    stack: &[&Choices],
    open: &[Vec<(usize, &Choice)>],
    kubernetes: Option<&Version>,
) -> Option<(usize, Vec<Finding>)> {
    let (_, choice) = open[position].first()?;
    let asker = who(&choice.bundle);
    let mut own = Vec::new();
    let mut other = None;
    for requirement in &choice.bundle.requires {
        match &requirement.need {
            Need::Kubernetes(range) => own.extend(kubernetes.filter(|version| !suits(range, version)).map(|version| {
                let message = format!("{asker} requires Kubernetes {range}, but the stack file says {version}");
                reason(message, &requirement.place, "once the cluster is upgraded, raise `kubernetes`")
            })),
            Need::Bundle { name, version: range } => {
                let Some(provider) = stack
                    .iter()
                    .position(|choices| choices.all.first().is_some_and(|first| first.bundle.name == *name))
                else {
                    let message = format!("{asker} requires bundle {name}, which the stack lacks");
                    let hint = match catalog::text(name) {
                        Some(_) => format!("run: lockstep add {name}"),
                        None => format!("add a bundle named {name}"),
                    };
                    let hint =
                        hint + "; if the cluster has it already, override `requires` and list its APIs under `assumes`";
                    own.push(reason(message, &requirement.place, hint));
                    continue;
                };
                let (Some(range), Some((_, taken))) = (range, open[provider].first()) else { continue };
                let fits = |choice: &Choice| choice.bundle.version.as_ref().is_none_or(|version| meets(version, range));
                if fits(taken) {
                    continue;
                }
                let asks = format!("{asker} requires {name} {range}");
                if open[provider].iter().any(|(_, choice)| fits(choice)) {
                    other = Some((
                        provider,
                        vec![reason(
                            asks,
                            &requirement.place,
                            format!("it can move once {} allows it", choice.bundle.name),
                        )],
                    ));
                } else {
                    let message = format!("{asks}, but the stack has {}", who(&taken.bundle));
                    own.push(reason(
                        message,
                        &requirement.place,
                        format!("widen the `version` of {name}, and update both"),
                    ));
                }
            }
            Need::Api(_) => {}
        }
    }
    if own.is_empty() || choice.is_given { other } else { Some((position, own)) }
}

/// `kubernetes: "1.34"` stands for any patch release of it.
fn suits(range: &VersionReq, version: &Version) -> bool {
    let patches = [version.patch, if version.patch == 0 { u64::MAX } else { version.patch }];
    patches.into_iter().any(|patch| range.matches(&Version::new(version.major, version.minor, patch)))
}

/// The APIs that the bundle requires and `apis` lacks.
pub fn missing_apis<'a>(bundle: &'a Bundle, apis: &ApiSet) -> Vec<(&'a Gvk, Finding)> {
    let missing = bundle.requires.iter().filter_map(|requirement| match &requirement.need {
        Need::Api(api) if !apis::has(apis, api) => Some((api, &requirement.place)),
        _ => None,
    });
    let explain = |(api, place): (&'a Gvk, &Option<Place>)| {
        let add = catalog::provider_of(api)
            .map_or("add the bundle that defines it".into(), |name| format!("run `lockstep add {name}`"));
        let hint = format!("{add}; if the cluster has it, `assumes: [{}]`", api.path());
        (api, reason(format!("{} requires {api}, which the stack does not provide", who(bundle)), place, hint))
    };
    missing.map(explain).collect()
}

/// Against a version that no longer defines what another bundle requires.
pub fn drops_api(provider: &Bundle, asker: &Bundle, api: &Gvk) -> Finding {
    let message = format!("{} requires {api}, which {} no longer defines", who(asker), who(provider));
    reason(message, &provider.place, format!("it can move once {} allows it", asker.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::Requirement;

    /// Each version with the range that it asks of `base`.
    fn choices(name: &str, versions: &[(&str, Option<&str>)]) -> Choices {
        let choice = |(version, range): &(&str, Option<&str>)| {
            let need = |range: &str| Need::Bundle { name: "base".into(), version: range.parse().ok() };
            let requires: Vec<Requirement> =
                range.iter().map(|range| Requirement { need: need(range), place: None }).collect();
            Choice {
                bundle: Bundle { name: name.into(), version: version.parse().ok(), requires, ..Bundle::default() },
                is_given: false,
            }
        };
        Choices { all: versions.iter().map(choice).collect(), ..Choices::default() }
    }

    #[test]
    fn whichever_side_can_give_way_does() {
        let base = choices("base", &[("2.0.0", None), ("1.5.0", None)]);
        let mut app = choices("app", &[("3.0.0", Some(">=3")), ("2.0.0", Some("<2")), ("1.0.0", None)]);
        let positions =
            |app: &Choices| choose(&[&base, app], None).iter().map(|pick| pick.position).collect::<Vec<_>>();
        assert_eq!(positions(&app), [Some(1), Some(1)]);
        assert_eq!(choose(&[&base, &app], None)[0].passed[&0][0].message, "app 2.0.0 requires base <2");
        app.rejected.insert(1, Vec::new());
        assert_eq!(positions(&app), [Some(0), Some(2)]);
    }
}
