//! `lock` and `lock update`: from a stack and its old lock to a new lock. Nothing is written here.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::Serialize;

use super::bundle::BundleResolver;
use super::choose::{self, Choices, Pick};
pub use super::request::{LockRequest, Promotion};
use super::trial::{self, Member};
use super::{moved, promote, relocate};
use crate::diagnostic::{Check, Failure, Finding, Result, nearest};
use crate::lockfile::{Lockfile, Pin};
use crate::render::apis::{self, ApiSet};
use crate::render::older::{self, Older};
use crate::render::{Project, RenderContext, order};
use crate::stack::definition::{Origin, Selector};
use crate::stack::{Rendered, constraint, range};

#[derive(Default)]
pub struct Resolution {
    pub lock: Lockfile,
    /// For each bundle, the newest first.
    pub held: Vec<HeldBack>,
    pub excluded: Vec<Excluded>,
    pub warnings: Vec<Finding>,
    /// The APIs that each bundle was rendered against.
    pub(super) seen: BTreeMap<String, ApiSet>,
}

/// A newer version that was not taken.
#[derive(Serialize)]
pub struct HeldBack {
    pub bundle: String,
    pub version: String,
    pub reasons: Vec<Finding>,
}

/// A bundle's newest release, which the stack file does not allow.
#[derive(Serialize)]
pub struct Excluded {
    pub bundle: String,
    pub version: String,
    /// Such as `version: ^1.4`.
    pub by: String,
}

pub async fn resolve(project: &Project, request: &LockRequest<'_>, context: &RenderContext) -> Result<Resolution> {
    let named = request.moving.or(request.promotion.as_ref().map(|promotion| promotion.bundles));
    Failure::collect(named.unwrap_or_default().iter().map(|name| known(project, name)))?;
    let (old, warnings) = relocate::locked(project, &context.sources).await?;
    let promoted = match &request.promotion {
        Some(promotion) => promote::pins(project, &old, promotion, context).await?,
        None => BTreeMap::new(),
    };
    let mut resolution = search(project, [&old, &promoted], request, context).await?;
    let untested = project.config.bundles.iter().filter(|_| request.promotion.is_some()).filter_map(|definition| {
        let [pin, old, promoted] = [&resolution.lock.bundles, &old, &promoted].map(|pins| pins.get(&definition.name));
        promote::untested(definition, pin?, [old, promoted])
    });
    resolution.warnings.extend([warnings, untested.collect()].concat());
    Ok(resolution)
}

/// `pins` are the old ones, and those that are promoted.
async fn search(
    project: &Project,
    pins: [&BTreeMap<String, Pin>; 2],
    request: &LockRequest<'_>,
    context: &RenderContext,
) -> Result<Resolution> {
    let starting = project.config.bundles.iter().map(|definition| {
        let [old, promoted] = pins.map(|pins| pins.get(&definition.name));
        BundleResolver::new(project, definition, old, promoted, request, context)
    });
    let mut resolvers = Failure::collect(join_all(starting).await)?;
    let (settings, mut locked) = (&project.config.settings, None);
    let built_in: ApiSet = apis::built_in(&apis::kubernetes(settings)).collect();
    loop {
        let picks = choose::choose(
            &resolvers.iter().map(|resolver| &resolver.choices).collect::<Vec<&Choices>>(),
            settings.kubernetes.as_ref(),
        );
        if resolvers.iter_mut().zip(&picks).any(|(resolver, pick)| pick.position.is_none() && resolver.force()) {
            continue;
        }
        let taken = Failure::collect(
            resolvers.iter().zip(&picks).map(|(resolver, pick)| pick.position.ok_or_else(|| resolver.exhausted(pick))),
        )?;
        let declared =
            apis::declared(settings, resolvers.iter().zip(&taken).map(|(resolver, choice)| resolver.bundle(*choice)));
        let defined: Vec<ApiSet> =
            resolvers.iter().zip(&taken).map(|(resolver, choice)| resolver.apis(*choice)).collect();
        let seen: Vec<ApiSet> =
            (0..resolvers.len()).map(|position| apis::seen_by(position, &declared, &defined)).collect();
        let all: ApiSet = declared.iter().chain(defined.iter().flatten()).chain(&built_in).cloned().collect();
        let mut due: Vec<usize> =
            (0..resolvers.len()).filter(|at| resolvers[*at].is_due(taken[*at], &seen[*at])).collect();
        // A version that lacks an API is not fetched, unless it may be what another such one is waiting for.
        let lacks = |at: &usize| {
            !resolvers[*at].choices.all[taken[*at]].is_given
                && !choose::missing_apis(resolvers[*at].bundle(taken[*at]), &all).is_empty()
        };
        if due.len() == 1 || !due.iter().all(lacks) {
            due.retain(|at| !lacks(at));
        }
        let due = order::next(&Vec::from_iter(due.into_iter().map(|at| resolvers[at].as_due(at))));
        if !due.is_empty() {
            let building = due.iter().map(|at| resolvers[*at].build(project, taken[*at], &seen[*at], request, context));
            let results = join_all(building).await;
            for (at, result) in due.into_iter().zip(results) {
                resolvers[at].record(taken[at], result, seen[at].clone())?;
            }
            continue;
        }
        if reject_for_fault(&mut resolvers, &taken)? || reject_for_apis(&mut resolvers, &taken, &all) {
            continue;
        }
        let is_upgrade = resolvers.iter().zip(&taken).any(|(resolver, choice)| resolver.is_upgrade(*choice));
        if let Some(lock) = project.locked.as_ref().filter(|_| is_upgrade && locked.is_none()) {
            locked = Some(older::load(project, lock, context).await?);
        }
        if let Some((at, reasons)) = locked.as_ref().and_then(|locked| objection(project, &resolvers, &taken, locked)) {
            let built =
                resolvers.iter().zip(&taken).filter_map(|(resolver, choice)| resolver.built(*choice)?.content.clone());
            let old = locked.iter().flat_map(|locked| locked.rendered.bundles.iter().cloned());
            (request.declare)(&Rendered { bundles: built.chain(old).collect(), ..Rendered::default() });
            resolvers[at].advise_against(taken[at], reasons);
        } else if !resolvers.iter_mut().zip(&taken).any(|(resolver, choice)| resolver.reconsider(*choice)) {
            return finish(resolvers, picks, seen, request, locked.as_ref());
        }
    }
}

/// Tries the stack with the choices that are taken, against how it is `locked`.
fn objection(
    project: &Project,
    resolvers: &[BundleResolver<'_>],
    taken: &[usize],
    locked: &Older,
) -> Option<(usize, Vec<Finding>)> {
    let mut members = (Vec::new(), Vec::new());
    for (at, resolver) in resolvers.iter().enumerate() {
        let before = locked.rendered.bundles.iter().find(|(bundle, _)| bundle.name == resolver.definition.name);
        let now = resolver.built(taken[at]).and_then(|built| built.content.as_ref()).or(before);
        members.extend(now.map(|now| (at, Member { now, before: before.filter(|_| resolver.is_upgrade(taken[at])) })));
    }
    trial::objection(&members.1, &project.config.settings).map(|(position, reasons)| (members.0[position], reasons))
}

/// Rules out a choice that cannot be rendered, and says whether it did. Any other failure ends the run.
fn reject_for_fault(resolvers: &mut [BundleResolver<'_>], taken: &[usize]) -> Result<bool> {
    let failures =
        resolvers.iter().zip(taken).filter_map(|(resolver, choice)| resolver.built.get(choice)?.0.as_ref().err());
    let Err(failure) = Failure::collect(failures.map(|failure| Err::<(), _>(failure.clone()))) else {
        return Ok(false);
    };
    let faults = (0..resolvers.len()).filter_map(|at| Some((at, resolvers[at].fault(taken[at])?)));
    // A chart may have failed for want of the APIs of another bundle that did.
    let own = faults.min_by_key(|(at, _)| resolvers[*at].definition.has_chart());
    // It may also be at its old pin, and fail for want of what another no longer defines.
    let drops_apis = |at: &usize| {
        let resolver = &resolvers[*at];
        resolver.keeps_old
            && resolver.is_upgrade(taken[*at])
            && resolver.old.is_some_and(|old| !old.apis().is_subset(&resolver.apis(taken[*at])))
    };
    let caused = || Some(((0..resolvers.len()).find(drops_apis)?, failure.findings.clone()));
    let (at, reasons) = own.or_else(caused).filter(|_| !failure.is_outage).ok_or_else(|| failure.clone())?;
    resolvers[at].reject(taken[at], reasons);
    Ok(true)
}

fn known(project: &Project, name: &str) -> Result<()> {
    let names = project.config.bundles.iter().map(|bundle| bundle.name.as_str());
    project.config.bundle(name).map(drop).ok_or_else(|| {
        let hint = match nearest(name, names.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("it has {}", crate::diagnostic::abridge(names, 10)),
        };
        Finding::error(format!("the stack has no bundle `{name}`")).hint(hint).bad_input()
    })
}

/// Rules out choices for the first bundle whose APIs are not all there, and says whether it did.
fn reject_for_apis(resolvers: &mut [BundleResolver<'_>], taken: &[usize], all: &ApiSet) -> bool {
    for at in 0..resolvers.len() {
        let asker = resolvers[at].bundle(taken[at]).clone();
        let missing = choose::missing_apis(&asker, all);
        for (api, _) in &missing {
            let had_it = |(resolver, choice): &(&mut BundleResolver<'_>, &usize)| {
                resolver.keeps_old
                    && !resolver.choices.all[**choice].is_given
                    && resolver.old.is_some_and(|old| apis::has(&old.apis(), api))
            };
            if let Some((provider, choice)) = resolvers.iter_mut().zip(taken).find(had_it) {
                let reason = choose::drops_api(provider.bundle(*choice), &asker, api);
                provider.choices.rejected.insert(*choice, vec![reason]);
                return true;
            }
        }
        let choices = &mut resolvers[at].choices;
        if !missing.is_empty() && !choices.all[taken[at]].is_given {
            for (position, choice) in
                choices.all.iter().enumerate().skip(taken[at]).filter(|(_, choice)| !choice.is_given)
            {
                let reasons: Vec<Finding> =
                    choose::missing_apis(&choice.bundle, all).into_iter().map(|(_, reason)| reason).collect();
                if reasons.is_empty() {
                    break;
                }
                choices.rejected.insert(position, reasons);
            }
            return true;
        }
    }
    false
}

fn finish(
    resolvers: Vec<BundleResolver<'_>>,
    picks: Vec<Pick>,
    seen: Vec<ApiSet>,
    request: &LockRequest<'_>,
    locked: Option<&Older>,
) -> Result<Resolution> {
    let mut resolution = Resolution::default();
    for ((mut resolver, pick), seen) in resolvers.into_iter().zip(picks).zip(seen) {
        let (Some(taken), name) = (pick.position, &resolver.definition.name) else { continue };
        if resolver.is_upgrade(taken) && locked.is_some_and(|locked| locked.unknown.contains(name)) {
            let message = format!("bundle {name} cannot be rendered as it was locked, so its upgrade was not checked");
            resolution
                .warnings
                .push(Finding::warning(Check::NotCompared, message).hint("run `lockstep check` and `lockstep plan`"));
        }
        let Some((built, _)) = resolver.built.remove(&taken) else { continue };
        let built = built?;
        for (position, reasons) in
            pick.passed.into_iter().filter(|(position, reasons)| *position < taken && !reasons.is_empty())
        {
            // It may be a forgery, so it is not left to the list of what was held back.
            let moved = reasons.iter().filter(|reason| reason.check == Some(Check::MovedTag));
            resolution.warnings.extend(moved.cloned().map(Finding::into_warning));
            let version = resolver.listing.candidates[position].label().unwrap_or_default();
            resolution.held.push(HeldBack { bundle: name.clone(), version, reasons });
        }
        resolution.excluded.extend(excluded(&resolver).filter(|_| request.moves(name)));
        resolution.warnings.extend(built.warnings.into_iter().chain(resolver.misgivings(taken)));
        resolution.warnings.extend(resolver.withdrawal(taken));
        resolution.warnings.extend(resolver.old.into_iter().flat_map(|old| moved::warnings(name, old, &built.pin)));
        if built.pin != Pin::default() {
            resolution.lock.bundles.insert(name.clone(), built.pin);
        }
        resolution.seen.insert(name.clone(), seen);
    }
    Ok(resolution)
}

fn excluded(BundleResolver { definition, listing, .. }: &BundleResolver<'_>) -> Option<Excluded> {
    let allowed = listing.candidates.first()?.version()?;
    let newest = listing.releases.first().filter(|newest| range::compare(newest, allowed).is_gt())?;
    let by = match &definition.origin {
        // The range is not what keeps Helm from it.
        Origin::Chart { range, .. } if constraint::allows(range.as_constraint(), &newest.to_string()) => return None,
        Origin::Chart { range, .. } | Origin::Git { selector: Selector::Range(range), .. } => {
            format!("version: {range}")
        }
        Origin::Git { selector: Selector::Ref(name), .. } => format!("ref: {name}"),
        Origin::Git { .. } | Origin::Here { .. } => return None,
    };
    Some(Excluded { bundle: definition.name.clone(), version: newest.to_string(), by })
}
