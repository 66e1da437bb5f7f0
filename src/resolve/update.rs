//! `lock` and `lock update`: from a stack and its old lock to a new lock. Nothing is written here.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::build::{Builder, Built};
use super::candidates::{self, Candidate};
use super::choose::{self, Choice, Choices, Pick};
use super::moved;
use crate::diagnostic::{Check, Exit, Failure, Finding, Result, Severity, count, nearest};
use crate::lockfile::{Lockfile, Pin};
use crate::render::apis::{self, ApiSet};
use crate::render::order::{self, Due, MOST_ROUNDS};
use crate::render::{Project, RenderContext, stale};
use crate::stack::definition::{Definition, Origin, Selector};
use crate::stack::{self, Bundle, Need};

/// After this many versions have been fetched in vain, the fault is most likely the stack's.
const MOST_TRIES: usize = 10;
const MOST_REASONS: usize = 5;

pub struct LockRequest<'a> {
    /// The bundles whose pins move: all if it is empty, none if it is None.
    pub moving: Option<&'a [String]>,
    pub skips_images: bool,
}

pub struct Resolution {
    pub lock: Lockfile,
    pub held: Vec<HeldBack>,
    pub warnings: Vec<Finding>,
    /// The APIs that each bundle was rendered against.
    pub(super) seen: BTreeMap<String, ApiSet>,
}

/// A newer version that was not taken.
pub struct HeldBack {
    pub bundle: String,
    pub version: String,
    pub reasons: Vec<Finding>,
}

/// One bundle on its way to a pin.
struct BundleResolver<'a> {
    definition: &'a Definition,
    old: Option<&'a Pin>,
    /// For each choice. The last is the old pin, if the stack still allows it.
    candidates: Vec<Candidate>,
    keeps_old: bool,
    choices: Choices,
    /// By choice, with the APIs that it saw.
    built: BTreeMap<usize, (Result<Built>, ApiSet)>,
    rounds: usize,
}

pub async fn resolve(project: &Project, request: &LockRequest<'_>, context: &RenderContext) -> Result<Resolution> {
    Failure::collect(request.moving.unwrap_or_default().iter().map(|name| known(project, name)))?;
    let starting =
        project.config.bundles.iter().map(|definition| BundleResolver::new(project, definition, request, context));
    let mut resolvers = Failure::collect(join_all(starting).await)?;
    let settings = &project.config.settings;
    let built_in: ApiSet = apis::built_in(&apis::kubernetes(settings)).collect();
    loop {
        let picks = choose::choose(
            &resolvers.iter().map(|resolver| &resolver.choices).collect::<Vec<&Choices>>(),
            settings.kubernetes.as_ref(),
        );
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
        } else if !reject_for_apis(&mut resolvers, &taken, &all)? {
            return finish(resolvers, picks, seen);
        }
    }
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
fn reject_for_apis(resolvers: &mut [BundleResolver<'_>], taken: &[usize], all: &ApiSet) -> Result<bool> {
    // What failed to render may be what defines them.
    Failure::collect(
        resolvers
            .iter()
            .zip(taken)
            .filter_map(|(resolver, choice)| Some(Err::<(), _>(resolver.built.get(choice)?.0.as_ref().err()?.clone()))),
    )?;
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
                return Ok(true);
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
            return Ok(true);
        }
    }
    Ok(false)
}

fn finish(resolvers: Vec<BundleResolver<'_>>, picks: Vec<Pick>, seen: Vec<ApiSet>) -> Result<Resolution> {
    let mut resolution =
        Resolution { lock: Lockfile::default(), held: Vec::new(), warnings: Vec::new(), seen: BTreeMap::new() };
    for ((mut resolver, pick), seen) in resolvers.into_iter().zip(picks).zip(seen) {
        let Some((taken, (built, _))) = pick.position.and_then(|taken| resolver.built.remove_entry(&taken)) else {
            continue;
        };
        let (built, name) = (built?, &resolver.definition.name);
        for (position, reasons) in
            pick.passed.into_iter().filter(|(position, reasons)| *position < taken && !reasons.is_empty())
        {
            // It may be a forgery, so it is not left to the list of what was held back.
            let moved = reasons.iter().filter(|reason| reason.check == Some(Check::MovedTag));
            resolution.warnings.extend(moved.map(|moved| Finding { severity: Severity::Warning, ..moved.clone() }));
            resolution.held.push(HeldBack {
                bundle: name.clone(),
                version: resolver.candidates[position].label().unwrap_or_default(),
                reasons,
            });
        }
        resolution.warnings.extend(built.warnings);
        resolution.warnings.extend(resolver.old.into_iter().flat_map(|old| moved::warnings(name, old, &built.pin)));
        if built.pin != Pin::default() {
            resolution.lock.bundles.insert(name.clone(), built.pin);
        }
        resolution.seen.insert(name.clone(), seen);
    }
    Ok(resolution)
}

impl<'a> BundleResolver<'a> {
    async fn new(
        project: &'a Project,
        definition: &'a Definition,
        request: &LockRequest<'_>,
        context: &RenderContext,
    ) -> Result<Self> {
        let old = project.locked.as_ref().and_then(|lock| lock.bundles.get(&definition.name));
        let allowed = old.map(|old| &old.source).filter(|old| stale::of_source(definition, old).is_none());
        let mut candidates = match allowed.is_none() || request.moves(&definition.name) {
            true => candidates::list(definition, allowed, &context.sources, request.skips_images)
                .await
                .map_err(|failure| stack::placed(failure, &definition.place))?,
            false => Vec::new(),
        };
        candidates.extend(allowed.map(|old| Candidate::of(&definition.origin, old)));
        let has_range =
            matches!(definition.origin, Origin::Chart { .. } | Origin::Git { selector: Selector::Range(_), .. });
        let is_waived = project
            .config
            .settings
            .allow
            .iter()
            .any(|waiver| waiver.check == Check::Requires.name() && waiver.object.is_none());
        let is_absent =
            |need: &Need| matches!(need, Need::Bundle { name, .. } if project.config.bundle(name).is_none());
        let choice = |candidate: &Candidate| {
            let mut bundle = definition.bundle(definition.version(candidate.version()));
            bundle.requires.retain(|requirement| !(is_waived && is_absent(&requirement.need)));
            Choice { bundle, is_given: !has_range || allowed.is_some_and(|old| old.version() == candidate.version()) }
        };
        let choices = Choices { all: candidates.iter().map(choice).collect(), ..Choices::default() };
        Ok(Self {
            definition,
            old,
            candidates,
            keeps_old: allowed.is_some(),
            choices,
            built: BTreeMap::new(),
            rounds: 0,
        })
    }

    fn bundle(&self, choice: usize) -> &Bundle {
        &self.choices.all[choice].bundle
    }

    fn is_old(&self, choice: usize) -> bool {
        self.keeps_old && choice + 1 == self.candidates.len()
    }

    /// Until it is built, the old pin's are the best guess.
    fn apis(&self, choice: usize) -> ApiSet {
        match self.built.get(&choice) {
            Some((Ok(built), _)) => built.apis.clone(),
            _ => self.old.map(Pin::apis).unwrap_or_default(),
        }
    }

    fn is_due(&self, choice: usize, sees: &ApiSet) -> bool {
        self.built.get(&choice).is_none_or(|(_, saw)| self.definition.has_chart() && saw != sees)
    }

    fn as_due(&self, position: usize) -> Due {
        let has_unknown_apis = self.built.is_empty() && self.old.is_none_or(|old| old.output.is_none());
        Due { position, is_chart: self.definition.has_chart(), has_unknown_apis }
    }

    async fn build(
        &self,
        project: &Project,
        choice: usize,
        sees: &ApiSet,
        request: &LockRequest<'_>,
        context: &RenderContext,
    ) -> Result<Built> {
        let refreshes = request.moves(&self.definition.name) && !self.is_old(choice);
        let is_named = request.moving.is_some_and(|names| names.contains(&self.definition.name));
        let builder = Builder {
            project,
            context,
            definition: self.definition,
            old: self.old,
            refreshes,
            is_named,
            skips_images: request.skips_images,
        };
        let building = async {
            let built = builder.build(&self.candidates[choice], sees).await?;
            let old = self.old.filter(|_| self.keeps_old && refreshes && !is_named);
            let moved = old.map(|old| moved::releases(&project.config, &self.definition.name, old, &built.pin));
            moved.filter(|moved| !moved.is_empty()).map_or(Ok(built), |moved| Err(Failure::new(Exit::Blocked, moved)))
        };
        building.await.map_err(|failure| stack::placed(failure, &self.definition.place))
    }

    /// An error is kept for later, since a chart may render once it sees more APIs.
    fn record(&mut self, choice: usize, result: Result<Built>, saw: ApiSet) -> Result<()> {
        if let Some(failure) =
            result.as_ref().err().filter(|failure| failure.exit == Exit::Blocked && !self.is_old(choice))
        {
            self.choices.rejected.insert(choice, failure.findings.clone());
            if self.built.len() + 1 >= MOST_TRIES {
                let untried = (choice + 1..self.candidates.len()).filter(|later| !self.choices.all[*later].is_given);
                self.choices.rejected.extend(untried.map(|later| (later, Vec::new())).collect::<Vec<_>>());
            }
        }
        self.rounds += usize::from(self.built.insert(choice, (result, saw)).is_some());
        if self.rounds > MOST_ROUNDS * MOST_TRIES { Err(order::unsettled()) } else { Ok(()) }
    }

    fn exhausted(&self, pick: &Pick) -> Failure {
        let mut findings = Vec::new();
        let tried: Vec<(&usize, &Vec<Finding>)> =
            pick.passed.iter().filter(|(_, reasons)| !reasons.is_empty()).collect();
        for (position, reasons) in tried.iter().take(MOST_REASONS) {
            let label = self.candidates[**position].label().map_or_else(String::new, |label| format!(", {label}"));
            findings.extend(
                reasons.iter().map(|reason| reason.clone().note(format!("in bundle {}{label}", self.definition.name))),
            );
        }
        if let (Some(last), Some(more @ 1..)) = (findings.last_mut(), tried.len().checked_sub(MOST_REASONS)) {
            last.notes.push(format!("{} could not be used either", count(more, "older version")));
        }
        Failure::new(Exit::Blocked, findings)
    }
}

impl LockRequest<'_> {
    fn moves(&self, bundle: &str) -> bool {
        self.moving.is_some_and(|names| names.is_empty() || names.iter().any(|name| name == bundle))
    }
}
