//! Whether a stack still works with the versions that an update would take, and which of them is at fault if not.

use std::collections::BTreeMap;

use crate::check;
use crate::diagnostic::{Check, Finding, count};
use crate::graph::Graph;
use crate::manifest::Object;
use crate::manifest::crd::Crd;
use crate::stack::{self, AssembleContext, Bundle, Rendered, Settings};

pub type Content = (Bundle, Vec<Object>);

/// One bundle of the stack.
pub struct Member<'a> {
    pub now: &'a Content,
    /// As it is locked, if it moves and could be held back.
    pub before: Option<&'a Content>,
}

/// The position of a bundle that must take another version, and why.
pub fn objection(members: &[Member<'_>], settings: &Settings) -> Option<(usize, Vec<Finding>)> {
    let mut moving =
        members.iter().enumerate().filter_map(|(position, member)| Some((position, member.before?, member.now)));
    let gap = moving.find_map(|(position, before, now)| Some((position, vec![unreachable(before, now)?])));
    gap.or_else(|| breakage(members, settings))
}

/// Why one install cannot get from one version to the other.
fn unreachable((bundle, before): &Content, (_, now): &Content) -> Option<Finding> {
    let old =
        BTreeMap::from_iter(before.iter().filter(|object| object.id.is_crd()).map(|crd| (&crd.id, Crd(crd.value()))));
    let locked = bundle.version.as_ref().map_or_else(|| "the locked commit".into(), ToString::to_string);
    let gap = |crd: &Object| {
        let (old, new, name) = (*old.get(&crd.id)?, Crd(crd.value()), &crd.id.name);
        let [served, serves] = [old, new].map(|crd| Vec::from_iter(crd.served()));
        let drops_stored =
            old.storage().is_some_and(|stored| new.versions().iter().all(|one| one["name"] != stored["name"]));
        let finding = if old.namespaced() != new.namespaced() {
            Finding::blocked(Check::CrdScope, format!("CRD {name} has another scope than in {locked}"))
                .hint("no install can change that: save its objects and delete the CRD, then name this release under `version`")
        } else if served.iter().all(|version| !serves.contains(version))
            && (drops_stored || !(served.is_empty() || serves.is_empty()))
        {
            let message =
                format!("CRD {name} serves only {}, and in {locked} only {}", serves.join(", "), served.join(", "));
            Finding::blocked(Check::CrdStoredVersion, message).hint(
                "install a release that serves both, and update again; if there is none, name this one under `version`",
            )
        } else {
            return None;
        };
        Some(finding.about(&crd.id))
    };
    let mut gaps = now.iter().filter_map(gap);
    let (first, others) = (gaps.next()?, gaps.count());
    Some(if others == 0 {
        first
    } else {
        first.note(format!("{} cannot be reached either", count(others, "more CRD")))
    })
}

/// Blames a bundle for the findings of `check` that block now, and did not at the old pins.
fn breakage(members: &[Member<'_>], settings: &Settings) -> Option<(usize, Vec<Finding>)> {
    let mut moving = Vec::from_iter((0..members.len()).filter(|position| members[*position].before.is_some()));
    let blocking = |moves: &dyn Fn(usize) -> bool| {
        let content = |(position, member): (usize, &Member<'_>)| {
            member.before.filter(|_| !moves(position)).unwrap_or(member.now).clone()
        };
        blocking(members.iter().enumerate().map(content).collect(), settings)
    };
    let mut new = if moving.is_empty() { Vec::new() } else { blocking(&|_| true) };
    if !new.is_empty() {
        let known = blocking(&|_| false);
        new.retain(|finding| !is_among(finding, &known));
    }
    let first = new.first()?.object.clone();
    // If either of two could give way, it is the one whose own object is refused.
    let holds_it = |position: usize| members[position].now.1.iter().any(|object| Some(object.id.to_string()) == first);
    moving.sort_by_key(|position| !holds_it(*position));
    let blame = |position: usize, found: Vec<Finding>, counts: bool| {
        let own = Vec::from_iter(new.iter().filter(|finding| is_among(finding, &found) == counts).cloned());
        (!own.is_empty()).then_some((position, own))
    };
    let gone_without = |position: &usize| blame(*position, blocking(&|other| other != *position), false);
    let there_with = |position: &usize| blame(*position, blocking(&|other| other == *position), true);
    (moving.iter().find_map(gone_without).or_else(|| moving.iter().find_map(there_with)))
        .or_else(|| Some((*moving.first()?, new.clone())))
}

fn blocking(bundles: Vec<Content>, settings: &Settings) -> Vec<Finding> {
    let rendered = Rendered { settings: settings.clone(), bundles, ..Rendered::default() };
    let stack = stack::assemble(rendered, &AssembleContext::offline());
    let (mut findings, graph) = rayon::join(|| check::run(&stack, None), || Graph::build(&stack));
    findings.extend(graph.err().into_iter().flat_map(|failure| failure.findings));
    let left = check::verdict(findings, &settings.allow).err().into_iter().flat_map(|failure| failure.findings);
    left.filter(|finding| !finding.is_warning()).collect()
}

/// A message may quote a version or a line, so its numbers do not count, other than those in a name such as `v1beta1`.
fn is_among(finding: &Finding, known: &[Finding]) -> bool {
    fn words(finding: &Finding) -> impl Iterator<Item = &str> {
        finding.message.split([' ', ':']).filter(|word| !word.starts_with(|first: char| first.is_ascii_digit()))
    }
    known
        .iter()
        .any(|one| (one.check, &one.object) == (finding.check, &finding.object) && words(one).eq(words(finding)))
}
