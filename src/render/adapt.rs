//! One chart for one cluster: its stored rendering if that still holds, and else a new one.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use futures::FutureExt;
use serde_json::{Value, json};

use super::apis::{self, ApiSet};
use super::destination::Destination;
use super::helm::Release;
use super::staged::StagedChart;
use super::{chosen, generated};
use crate::api::ApiError;
use crate::diagnostic::{Check, Finding, Result};
use crate::inventory::Rendering;
use crate::manifest::{Id, Json, Object, hook};
use crate::plan::lookups::{self, Hidden, Surroundings};
use crate::plan::{self, Purpose, release};
use crate::source::cache;
use crate::stack::{Bundle, Fingerprint, Lookup, Novelty};

pub struct Adapter<'a> {
    pub chart: &'a StagedChart<'a>,
    pub destination: &'a Destination<'a>,
    pub surroundings: Surroundings<'a>,
    /// If it was made from the same inputs.
    pub stored: Option<&'a Rendering>,
    /// What the chart sees in the rendering that the lock knows.
    pub sees: ApiSet,
    pub defines: &'a ApiSet,
}

/// One rendering, with what its lookups came to.
struct Attempt {
    objects: Vec<Object>,
    warnings: Vec<Finding>,
    release: Release,
    answers: BTreeMap<Lookup, Option<Value>>,
    unanswered: BTreeMap<Lookup, ApiError>,
}

impl Adapter<'_> {
    pub async fn adapt(&self) -> Result<(Bundle, Vec<Object>)> {
        let (destination, surroundings) = (self.destination, &self.surroundings);
        let stored = self.stored.and_then(|stored| Some((stored, stored.fingerprint.as_ref()?)));
        let mut earlier = None;
        if let Some((stored, fingerprint)) = stored {
            let now = jiff::Timestamp::now().as_second();
            if !destination.ask(|snapshot| release::needs_new_values(snapshot, stored, now)).await {
                if fingerprint.capabilities == self.capabilities()
                    && destination.ask(|snapshot| lookups::are_unchanged(snapshot, surroundings, stored)).await
                {
                    return Ok(self.reuse(stored, fingerprint.clone()));
                }
                earlier = Some((fingerprint.is_upgrade, Hidden::NewSince(stored)));
            }
        }
        let pinned = self.chart.pinned(&self.sees).await?;
        let is_upgrade = destination
            .ask(|snapshot| release::is_installed(snapshot, surroundings, pinned, destination.options))
            .await;
        if is_upgrade && destination.ask(|snapshot| release::may_be_as_installed(snapshot, self.bundle())).await {
            earlier = Some((false, Hidden::Own));
        }
        // To be rendered as an upgrade is itself a change, so first see whether anything else has changed.
        if let Some((was_upgrade, hidden)) = earlier
            && let Ok(again) = self.attempt(was_upgrade, hidden).await
        {
            let (bundle, objects) = (self.described(&again, Novelty::Same), &again.objects);
            match stored {
                Some((stored, _)) if release::is_same(&destination.snapshot(), &bundle, objects, stored) => {
                    return Ok(self.reuse(stored, bundle.fingerprint.unwrap_or_default()));
                }
                None if destination.ask(|snapshot| release::is_as_installed(snapshot, &bundle, objects)).await => {
                    return self.finish(again, Novelty::Same, false).await;
                }
                _ => {}
            }
        }
        self.finish(self.attempt(is_upgrade, Hidden::Nothing).await?, Novelty::New, !is_upgrade).await
    }

    fn bundle(&self) -> &Bundle {
        &self.chart.input.recipe.bundle
    }

    /// What the cluster will serve once the other bundles are installed.
    fn apis(&self, with_own: bool) -> ApiSet {
        let snapshot = self.destination.snapshot();
        let served = snapshot.apis.all().map(|resource| &resource.api).filter(|api| api.is_well_formed());
        let objects = &snapshot.stored.inventory.objects;
        let is_own = |api: &&crate::manifest::Gvk| {
            let crd = |plural: &str| {
                Id::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &format!("{plural}.{}", api.group))
            };
            let entry = snapshot.apis.find(api).and_then(|resource| objects.get(&crd(&resource.plural)));
            entry.is_some_and(|entry| entry.bundle == self.bundle().name) || self.defines.contains(&api.api_version())
        };
        let mut apis = ApiSet::from_iter(served.filter(|api| with_own || !is_own(api)).map(|api| api.path()));
        for (position, (bundle, objects)) in self.surroundings.bundles.iter().enumerate() {
            apis.extend(bundle.provides.iter().map(|api| api.path()));
            apis.extend(apis::defined_by(objects).into_iter().filter(|_| position != self.surroundings.position));
        }
        // A subchart that is switched off brings no CRDs.
        let prepared = &self.chart.prepared;
        apis.into_iter()
            .chain(prepared.crds.iter().chain(prepared.inner_crds.intersection(self.defines)).cloned())
            .collect()
    }

    /// It leaves out the chart's own CRDs, so that to install them changes nothing.
    pub fn capabilities(&self) -> String {
        let (prepared, version) = (&self.chart.prepared, self.destination.snapshot().full_version.clone());
        let served = self.apis(false);
        let apis =
            (prepared.relevant(&served, true), self.chart.has_lock().then(|| prepared.relevant(&self.sees, false)));
        let versions =
            prepared.mentions(&["Capabilities", "kubeVersion"]).then_some((version, &self.chart.input.kubernetes));
        cache::sha256(json!([apis, versions]).to_string().as_bytes())
    }

    fn release(&self, is_upgrade: bool) -> Release {
        let kubernetes = self.destination.snapshot().full_version.clone();
        Release { kubernetes, apis: self.apis(is_upgrade), is_upgrade, ..self.chart.prepared.release.clone() }
    }

    async fn attempt(&self, is_upgrade: bool, hidden: Hidden<'_>) -> Result<Attempt> {
        let (chart, destination) = (self.chart, self.destination);
        let release = self.release(is_upgrade);
        let (answers, unanswered) = (RefCell::new(BTreeMap::new()), RefCell::new(BTreeMap::new()));
        let find = async |lookup: Lookup| {
            let answer =
                destination.ask(|snapshot| lookups::answer(snapshot, &self.surroundings, &lookup, hidden)).await;
            let answer = answer.map_err(|error| unanswered.borrow_mut().insert(lookup.clone(), error)).ok().flatten();
            answers.borrow_mut().extend((!lookup.kind.is_empty()).then(|| (lookup, answer.clone())));
            answer
        };
        let has_found = || answers.borrow().values().any(Option::is_some);
        let mut objects = chart.render(&release, Some(&|lookup| find(lookup).boxed_local()), &has_found).await;
        if !unanswered.borrow().is_empty() && destination.options.purpose == Purpose::Install {
            return Err(self.unanswered(&unanswered.borrow(), true).blocks());
        }
        // A chart may refuse an upgrade when it does not find its password.
        if objects.is_err() && !unanswered.borrow().is_empty() {
            objects = chart.render(&Release { is_upgrade: false, ..release.clone() }, None, &|| false).await;
        }
        let mut objects = objects?;
        self.keep_own_crds(&mut objects).await?;
        let warnings = chart.pin(&mut objects, &release)?;
        Ok(Attempt { objects, warnings, release, answers: answers.take(), unanswered: unanswered.take() })
    }

    /// A chart that makes a CRD only if it is missing would lose it on its first upgrade, with all its objects.
    async fn keep_own_crds(&self, objects: &mut Vec<Object>) -> Result<()> {
        let (raw, stored) = (self.chart.crds(&self.sees).await?, self.destination.snapshot().stored.clone());
        let is_own = |id: &Id| {
            let entry = stored.inventory.objects.get(&Id { namespace: String::new(), ..id.clone() });
            entry.is_some_and(|entry| entry.bundle == self.bundle().name)
        };
        let made = HashSet::<_>::from_iter(objects.iter().map(|object| object.id.clone()));
        objects.extend(raw.iter().filter(|crd| !made.contains(&crd.id) && is_own(&crd.id)).cloned());
        Ok(())
    }

    fn unanswered(&self, unanswered: &BTreeMap<Lookup, ApiError>, blocks: bool) -> Finding {
        let name = &self.bundle().name;
        let finding = match blocks {
            true => {
                Finding::blocked(Check::Unreadable, format!("the chart of bundle {name} looks up what cannot be read"))
                    .hint("ask for `get` or `list` on it, or give the chart the values that it would find there")
            }
            false => Finding::warning(
                Check::Unreadable,
                format!("bundle {name} is not judged in full: its chart looks up what cannot be read"),
            )
            .hint("it is shown as if those lookups found nothing; `install` needs their answers"),
        };
        let notes = unanswered.iter().map(|(lookup, error)| format!("{lookup}: {}", error.message)).collect();
        Finding { notes, place: self.bundle().place.clone(), ..finding }
    }

    fn described(&self, attempt: &Attempt, novelty: Novelty) -> Bundle {
        let unanswered = (!attempt.unanswered.is_empty()).then(|| self.unanswered(&attempt.unanswered, false));
        let fingerprint = Fingerprint {
            inputs: self.chart.inputs.clone(),
            capabilities: self.capabilities(),
            is_upgrade: attempt.release.is_upgrade,
            lookups: attempt
                .answers
                .iter()
                .map(|(lookup, found)| (lookup.clone(), found.as_ref().map(lookups::digest)))
                .collect(),
            defines: self.defines.clone(),
            warnings: attempt.warnings.iter().cloned().chain(unanswered).collect(),
        };
        Bundle { fingerprint: Some(fingerprint), novelty, passwords: self.chart.passwords(), ..self.bundle().clone() }
    }

    fn reuse(&self, stored: &Rendering, fingerprint: Fingerprint) -> (Bundle, Vec<Object>) {
        let is_new = !self.destination.snapshot().stored.inventory.bundles.contains_key(&self.bundle().name);
        let bundle = Bundle {
            fingerprint: Some(fingerprint),
            novelty: Novelty::Stored,
            passwords: self.chart.passwords(),
            ..self.bundle().clone()
        };
        let mut objects = [&stored.objects[..], &stored.hooks].concat();
        self.chart.expect_notes(is_new.then(|| self.release(false)), &objects);
        chosen::mark(&mut objects, &self.chart.prepared.release.values, &self.chart.secrets);
        (bundle, objects)
    }

    async fn finish(&self, attempt: Attempt, novelty: Novelty, is_first: bool) -> Result<(Bundle, Vec<Object>)> {
        let (chart, bundle) = (self.chart, self.described(&attempt, novelty));
        let Attempt { mut objects, release, answers, .. } = attempt;
        let pinned = chart.pinned(&self.sees).await?;
        let is_private = chart.has_secrets() || answers.values().any(Option::is_some);
        chart.expect_notes(is_first.then(|| release.clone()), &objects);
        if is_private {
            generated::mark_secret_fields(&mut objects, chart.public(&release).await.as_deref().unwrap_or(pinned));
        }
        for secret in objects.iter_mut().filter(|object| object.id.is_secret() && !hook::runs_only_on_demand(object)) {
            let id = plan::placed_id(&self.destination.snapshot(), &bundle, secret);
            let found = answers.values().flatten().flat_map(|answer| answer["items"].items().iter().chain([answer]));
            let live = found.into_iter().find(|live| live["kind"] == "Secret" && Id::of(&id.group_kind(), live) == id);
            if let Some((live, first)) = live.zip(pinned.iter().find(|other| other.id == secret.id)) {
                generated::mark_recalled(secret, first, live);
            }
        }
        chosen::mark(&mut objects, &release.values, &chart.secrets);
        Ok((bundle, objects))
    }
}
