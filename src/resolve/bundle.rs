//! One bundle on its way to a pin.

use std::collections::BTreeMap;

use super::build::{Builder, Built};
use super::candidates::{self, Candidate, Listing};
use super::choose::{Choice, Choices, Pick};
use super::request::LockRequest;
use super::search::Search;
use super::{moved, promote};
use crate::check;
use crate::diagnostic::{Check, Exit, Failure, Finding, Result, count};
use crate::lockfile::Pin;
use crate::render::apis::ApiSet;
use crate::render::order::{self, Due, MOST_ROUNDS};
use crate::render::{Project, RenderContext, stale};
use crate::stack::definition::{Definition, Origin, Selector};
use crate::stack::file::Upgrade;
use crate::stack::{self, Bundle, Need, range};

const MOST_REASONS: usize = 5;

pub struct BundleResolver<'a> {
    pub definition: &'a Definition,
    pub old: Option<&'a Pin>,
    /// Another stack's pin, which is then the only choice.
    promoted: Option<&'a Pin>,
    /// With a candidate for each choice. The last is the old pin, if the stack still allows it.
    pub listing: Listing,
    pub keeps_old: bool,
    pub choices: Choices,
    /// By choice, with the APIs that it saw.
    pub built: BTreeMap<usize, (Result<Built>, ApiSet)>,
    /// The choices that are sound, and were ruled out only as an upgrade of this stack.
    advised_against: BTreeMap<usize, Vec<Finding>>,
    /// The stack allows no version that would be a safe upgrade, so it gets what it asks for.
    is_forced: bool,
    search: Search,
    rounds: usize,
}

impl<'a> BundleResolver<'a> {
    pub async fn new(
        project: &'a Project,
        definition: &'a Definition,
        old: Option<&'a Pin>,
        promoted: Option<&'a Pin>,
        request: &LockRequest<'_>,
        context: &RenderContext,
    ) -> Result<Self> {
        let allowed = old.map(|old| &old.source).filter(|old| stale::of_source(definition, old).is_none());
        let mut listing = match promoted.is_none() && (allowed.is_none() || request.moves(&definition.name)) {
            true => candidates::list(definition, allowed, &context.sources, request.skips_images)
                .await
                .map_err(|failure| stack::placed(failure, &definition.place))?,
            false => Listing::default(),
        };
        let allowed = allowed.filter(|_| !listing.is_withdrawn);
        let last = promoted.map(|promoted| &promoted.source).or(allowed);
        listing.candidates.extend(last.map(|source| Candidate::of(&definition.origin, source)));
        let has_range =
            matches!(definition.origin, Origin::Chart { .. } | Origin::Git { selector: Selector::Range(_), .. });
        let is_waived = |check: Check| {
            project.config.settings.allow.iter().any(|waiver| waiver.check == check.name() && waiver.object.is_none())
        };
        let is_absent =
            |need: &Need| matches!(need, Need::Bundle { name, .. } if project.config.bundle(name).is_none());
        let choice = |candidate: &Candidate| {
            let mut bundle = definition.bundle(definition.version(candidate.version()));
            bundle.requires.retain(|requirement| !(is_waived(Check::Requires) && is_absent(&requirement.need)));
            let is_locked = allowed.is_some_and(|old| old.version() == candidate.version());
            bundle.previous_minor = match candidate.version().filter(|_| bundle.upgrade == Upgrade::Minor) {
                Some(_) if promoted.is_some() => promoted.and_then(|pin| pin.previous_minor.clone()),
                Some(_) if is_locked => old.and_then(|old| old.previous_minor.clone()),
                version => version.and_then(|version| listing.previous_minor(version)),
            };
            Choice { bundle, is_given: !has_range || is_locked }
        };
        let choices = Choices { all: listing.candidates.iter().map(choice).collect(), ..Choices::default() };
        let mut resolver = Self {
            definition,
            old,
            promoted,
            search: Search::new(listing.candidates.len()),
            listing,
            keeps_old: allowed.is_some() && promoted.is_none(),
            choices,
            built: BTreeMap::new(),
            advised_against: BTreeMap::new(),
            is_forced: false,
            rounds: 0,
        };
        if let Some(from) =
            resolver.predecessor().and_then(|old| old.source.version()).filter(|_| !is_waived(Check::SkippedMinor))
        {
            let skip = |(position, choice): (usize, &Choice)| {
                let hint = match promoted {
                    Some(_) => "first promote from a checkout whose lock has the release in between",
                    None => "install what the lock has, and update again",
                };
                Some((position, vec![check::skipped_minor(&choice.bundle, from)?.hint(hint)]))
            };
            resolver.advised_against = resolver.choices.all.iter().enumerate().filter_map(skip).collect();
            resolver.choices.rejected = resolver.advised_against.clone();
        }
        Ok(resolver)
    }

    /// The old pin, if it is of the same source.
    fn predecessor(&self) -> Option<&'a Pin> {
        self.old.filter(|old| stale::is_from(&self.definition.origin, &old.source))
    }

    pub fn built(&self, choice: usize) -> Option<&Built> {
        self.built.get(&choice)?.0.as_ref().ok()
    }

    /// Whether a choice has other content than the old pin, and could be given up.
    pub fn is_upgrade(&self, choice: usize) -> bool {
        let differs =
            |(old, new): (&Pin, &Built)| (&old.source, &old.dependencies) != (&new.pin.source, &new.pin.dependencies);
        !self.is_forced && !self.is_old(choice) && self.predecessor().zip(self.built(choice)).is_some_and(differs)
    }

    pub fn bundle(&self, choice: usize) -> &Bundle {
        &self.choices.all[choice].bundle
    }

    pub fn is_old(&self, choice: usize) -> bool {
        self.keeps_old && choice + 1 == self.listing.candidates.len()
    }

    /// Until it is built, the old pin's are the best guess.
    pub fn apis(&self, choice: usize) -> ApiSet {
        match self.built.get(&choice) {
            Some((Ok(built), _)) => built.apis.clone(),
            _ => self.promoted.or(self.old).map(Pin::apis).unwrap_or_default(),
        }
    }

    pub fn is_due(&self, choice: usize, sees: &ApiSet) -> bool {
        self.built.get(&choice).is_none_or(|(_, saw)| self.definition.has_chart() && saw != sees)
    }

    pub fn as_due(&self, position: usize) -> Due {
        let has_unknown_apis =
            self.built.is_empty() && self.promoted.or(self.old).is_none_or(|old| old.output.is_none());
        Due { position, is_chart: self.definition.has_chart(), has_unknown_apis }
    }

    pub async fn build(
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
            old: self.promoted.or(self.old),
            refreshes,
            is_named,
            skips_images: request.skips_images,
        };
        let building = async {
            let mut built = builder.build(&self.listing.candidates[choice], sees).await?;
            built.pin.previous_minor = self.bundle(choice).previous_minor.clone();
            if let Some(old) = self.old.filter(|old| self.promoted.is_some() && promote::is_alike(old, &built.pin)) {
                built.pin = old.clone();
            }
            let old = self.old.filter(|_| self.keeps_old && refreshes && !is_named);
            let moved = old.map(|old| moved::releases(&project.config, &self.definition.name, old, &built.pin));
            moved.filter(|moved| !moved.is_empty()).map_or(Ok(built), |moved| Err(Failure::new(Exit::Blocked, moved)))
        };
        building.await.map_err(|failure| stack::placed(failure, &self.definition.place))
    }

    /// An error is kept for later, since a chart may render once it sees more APIs.
    pub fn record(&mut self, choice: usize, result: Result<Built>, saw: ApiSet) -> Result<()> {
        match &result {
            Err(failure) if failure.is_outage => {}
            Err(failure) if failure.exit == Exit::Blocked && !self.is_old(choice) => {
                self.reject(choice, failure.findings.clone())
            }
            _ => {}
        }
        self.rounds += usize::from(self.built.insert(choice, (result, saw)).is_some());
        if self.rounds > MOST_ROUNDS * self.built.len().max(10) { Err(order::unsettled()) } else { Ok(()) }
    }

    /// The findings, if a choice has failed by a fault of its own and there is a locked version to stay at.
    pub fn fault(&self, choice: usize) -> Option<Vec<Finding>> {
        let failure = self.built.get(&choice)?.0.as_ref().err()?;
        let is_own = failure.exit == Exit::BadInput && !failure.is_outage;
        (is_own && self.keeps_old && !self.is_old(choice)).then(|| failure.findings.clone())
    }

    /// Rules out a choice that has been fetched.
    pub fn reject(&mut self, choice: usize, reasons: Vec<Finding>) {
        self.choices.rejected.insert(choice, reasons);
        let is_open = |later: &usize| !self.choices.all[*later].is_given && !self.choices.rejected.contains_key(later);
        let skipped = self.search.after_failure(choice, is_open);
        self.choices.rejected.extend(skipped.into_iter().map(|later| (later, Vec::new())));
    }

    /// As [`Self::reject`], unless the stack turns out to allow nothing better.
    pub fn advise_against(&mut self, choice: usize, reasons: Vec<Finding>) {
        self.advised_against.insert(choice, reasons.clone());
        self.reject(choice, reasons);
    }

    /// For a bundle that has no choice left. It says whether there are any again.
    pub fn force(&mut self) -> bool {
        if self.is_forced || self.promoted.is_some() || self.advised_against.is_empty() {
            return false;
        }
        self.is_forced = true;
        self.choices
            .rejected
            .retain(|choice, reasons| !reasons.is_empty() && !self.advised_against.contains_key(choice));
        self.search = Search::new(self.choices.all.len());
        true
    }

    /// For a choice that works. It says whether a newer one, which was skipped, is now to be tried.
    pub fn reconsider(&mut self, choice: usize) -> bool {
        let reopened = self.search.after_success(choice);
        self.choices.rejected.retain(|choice, reasons| !(reopened.contains(choice) && reasons.is_empty()));
        !reopened.is_empty()
    }

    /// What speaks against a choice that was taken even so.
    pub fn misgivings(&self, choice: usize) -> Vec<Finding> {
        let hint = "the lock has it, since `version` allows nothing safer; widen that to go there in steps";
        self.advised_against
            .get(&choice)
            .into_iter()
            .flatten()
            .map(|reason| reason.clone().into_warning().hint(hint))
            .collect()
    }

    /// For a choice that takes the place of a withdrawn release.
    pub fn withdrawal(&self, choice: usize) -> Option<Finding> {
        let locked = self.old.filter(|_| self.listing.is_withdrawn)?.source.version()?;
        let (name, taken) = (&self.definition.name, self.bundle(choice).version.as_ref()?);
        let message = format!("{name} {locked} has been withdrawn, so the lock goes back to {taken}");
        let hint = "find out why, and whether the older release can take over what the newer one has stored";
        range::compare(taken, locked).is_lt().then(|| Finding::warning(Check::ReleaseMissing, message).hint(hint))
    }

    pub fn exhausted(&self, pick: &Pick) -> Failure {
        let mut findings = Vec::new();
        let tried: Vec<(&usize, &Vec<Finding>)> =
            pick.passed.iter().filter(|(_, reasons)| !reasons.is_empty()).collect();
        for (position, reasons) in tried.iter().take(MOST_REASONS) {
            let label =
                self.listing.candidates[**position].label().map_or_else(String::new, |label| format!(", {label}"));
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
