//! `lockstep import helm`: the live releases, and where their charts are.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;

use super::fetch::Fetched;
use crate::api::{Projection, Selector};
use crate::cluster::Cluster;
use crate::diagnostic::{Exit, Failure, Finding, Result, abridge};
use crate::interop::import::helm::{self, Release};
use crate::interop::import::{Candidate, Found, Source};
use crate::interop::release;
use crate::inventory::rendering;
use crate::manifest::{self, Json};
use crate::redact;
use crate::source::Sources;
use crate::source::charts::{self, Address};

pub struct HelmRequest {
    /// Empty for all. With None, that of the kubeconfig.
    pub namespace: Option<String>,
    /// All if it is empty.
    pub releases: Vec<String>,
    pub chart: Option<String>,
    pub repo: Option<String>,
}

pub async fn read(request: &HelmRequest, cluster: &Cluster, sources: &Sources) -> Result<Found> {
    let (namespace, secrets) =
        (request.namespace.as_ref().unwrap_or(&cluster.endpoint().namespace), rendering::resource());
    let listed =
        cluster.list(&secrets, &Selector::within(namespace).labelled(release::SELECTOR), Projection::Metadata).await;
    let listed = Vec::from_iter(
        listed.map_err(|error| error.finding("cannot list Helm's releases").failed())?.into_iter().map(Arc::new),
    );
    let mut histories = release::histories(&listed);
    histories.retain(|_, history| helm::current(history).is_some());
    let (names, place) = (
        BTreeSet::from_iter(histories.keys().map(|(_, name)| *name)),
        if namespace.is_empty() { "the cluster" } else { namespace },
    );
    let missing = request.releases.iter().find(|name| !names.contains(name.as_str()));
    if missing.is_some() || names.is_empty() {
        let finding = Finding::error(format!(
            "{place} has no Helm release{}",
            missing.map_or_else(String::new, |name| format!(" named {name}"))
        ));
        let finding = if names.is_empty() { finding } else { finding.note(format!("it has {}", abridge(names, 10))) };
        return Err(finding
            .hint("name a namespace with -n, or take all with -A; only releases that are kept in Secrets are seen")
            .bad_input());
    }
    histories.retain(|(_, name), _| request.releases.is_empty() || request.releases.iter().any(|one| one == name));
    let each = histories.iter().filter_map(|(key, history)| Some((key, helm::current(history)?, history.last()?)));
    let each = each.map(async |((namespace, name), record, last)| {
        let record = cluster.get(&secrets, namespace, record["metadata"]["name"].text(), Projection::Full).await;
        let record =
            record.map_err(|error| error.finding(&format!("the release {namespace}/{name} cannot be read")))?;
        candidate(&Release::decode(&record.unwrap_or_default(), last)?, request, sources).await
    });
    let mut found = Found::default();
    for result in join_all(each).await {
        result.map_or_else(|failure| found.failures.push(failure), |candidate| found.candidates.push(candidate));
    }
    Ok(found)
}

async fn candidate(
    release: &Release,
    request: &HelmRequest,
    sources: &Sources,
) -> std::result::Result<Candidate, Finding> {
    let (name, version) = (release.chart("name"), release.chart("version"));
    let refuse = |cause: String| Finding::error(format!("{} is not imported: {cause}", release.label));
    let with_cause = |failure: Failure| {
        let first = failure.findings.into_iter().next().unwrap_or_else(|| Finding::error("its chart cannot be read"));
        Finding { hint: first.hint, notes: first.notes, ..refuse(first.message) }
    };
    let url = |repo: &str| {
        charts::repository_url(&if repo.contains("://") { repo.into() } else { format!("@{repo}") }).map_err(with_cause)
    };
    let source = match (request.repo.as_deref(), request.chart.as_deref()) {
        (None, None) => {
            return search(release, sources).await.map(|source| release.candidate(source)).map_err(|(cause, notes)| {
                Finding { notes, ..refuse(cause) }
                    .hint("a release does not record where its chart came from: say so with --repo or --chart")
            });
        }
        (Some(repo), chart) => Source::repository(&url(repo)?, chart.unwrap_or(name), version),
        (None, Some(chart)) if chart.starts_with("oci://") => Source::in_registry(chart, version),
        (None, Some(chart)) => {
            match chart.split_once('/').filter(|(repo, _)| !Path::new(chart).exists() && !repo.starts_with('.')) {
                Some((repo, chart)) if !repo.is_empty() => Source::repository(&url(repo)?, chart, version),
                _ => Source::Local(chart.into()),
            }
        }
    };
    let (fetched, mut candidate) = (Fetched::new(&source, sources).await, release.candidate(source));
    let fetched = match fetched {
        Err(failure)
            if matches!(candidate.source, Source::Local(_))
                || failure.exit == Exit::BadInput && !sources.network.offline =>
        {
            return Err(with_cause(failure));
        }
        Err(_) => {
            candidate.warn(
                "its chart cannot be fetched now, so it was not compared with the release",
                "`lockstep lock` says why",
            );
            return Ok(candidate);
        }
        Ok(fetched) => fetched,
    };
    let own =
        fetched.read("Chart.yaml").and_then(|bytes| manifest::read_values("", &bytes).ok()?.pop()).unwrap_or_default();
    let hint = "`lockstep diff --adopt` shows what would change";
    match (own["name"].text(), release.first_difference(|file| fetched.read(file))) {
        (other, _) if other != name => {
            let finding = refuse(format!(
                "it is of the chart {name}, and the one that is named is {}",
                own["name"].text_or("none")
            ));
            return Err(finding.hint("name each release with its own --chart"));
        }
        _ if own["version"].as_str().is_some_and(|other| other != version) => {
            candidate.warn(
                format!(
                    "it has version {version} of its chart, and the one that is named is {}",
                    own["version"].text()
                ),
                hint,
            );
        }
        (_, Some(file)) => candidate.warn(format!("{file} differs in the chart that is named"), hint),
        (_, None) => {}
    }
    Ok(candidate)
}

/// The one repository of the user's that has this very chart. Or else the cause, and what each has.
async fn search(release: &Release, sources: &Sources) -> std::result::Result<Source, (String, Vec<String>)> {
    let (chart, version) = (release.chart("name"), release.chart("version"));
    let look = async |repo: &String| {
        let (shown, source) = (redact::url(repo), Source::repository(repo, chart, version));
        match sources.charts.offers(Address { repo, chart }, version).await {
            Ok(false) => return Err(None),
            Err(_) => return Err(Some(format!("{shown} cannot be read"))),
            Ok(true) => {}
        }
        let fetched =
            Fetched::new(&source, sources).await.map_err(|_| format!("{shown} lists it, and does not give it"))?;
        match release.first_difference(|file| fetched.read(file)) {
            Some(file) => Err(Some(format!("{shown} has another chart of that name and version: {file} differs"))),
            None => Ok((source, format!("{shown} has it"))),
        }
    };
    let results = join_all(charts::repository_urls().iter().map(look)).await;
    let notes = results
        .iter()
        .filter_map(|result| result.as_ref().map_or_else(Clone::clone, |(_, note)| Some(note.clone())))
        .collect();
    match &Vec::from_iter(results.into_iter().flatten())[..] {
        [(source, _)] => Ok(source.clone()),
        [] => Err((format!("none of your Helm repositories has its chart, {chart} {version}"), notes)),
        _ => Err((format!("several of your Helm repositories have its chart, {chart} {version}"), notes)),
    }
}
