//! One case of a table, and its plan as text.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{self, Model};
use super::objects;
use crate::api::ApiError;
use crate::diagnostic::{Finding, Result};
use crate::diff::SecretFields;
use crate::inventory::{Entry, Inventory, PART_OF, RevisionBundle, State};
use crate::manifest::Json;
use crate::plan::{
    self, Draft, Item, Operation, Options, Plan, Purpose, Removals, RevisionGuard, Uninstall, UninstallOptions, ledger,
    rollback, status,
};
use crate::redact::Redactor;
use crate::snapshot::{NotAsked, Query};
use crate::stack::{Bundle, Ignore, LivePatch, Patch, Rendered, Target};

/// Objects by `Kind/name`, each with the fields that matter, or with null if it is gone.
type Objects = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Case {
    pub name: String,
    /// What was in the cluster before the stack.
    first: Objects,
    /// What an earlier run installed.
    installed: Objects,
    /// What a second run installed.
    upgraded: Objects,
    /// What a last run set out to install, before it was killed.
    killed: Objects,
    /// What others did afterwards.
    edits: Objects,
    /// Changes to entries of the inventory.
    entries: Objects,
    /// Objects of the stack `other`, each with its state there.
    other_stack: BTreeMap<String, State>,
    lost_inventory: bool,
    stale: Vec<String>,
    /// The status, or a Status object, that queries get which start so.
    fails: Objects,
    /// The input. It is `installed` if it is left out.
    stack: Option<Objects>,
    ignore: Vec<String>,
    live_patches: Objects,
    /// What others do between the plan and its writes. The plan is then shown as its second judgements leave it.
    later: Objects,
    /// What another run installs between two rounds of `--watch`.
    another_run: Objects,
    /// Words of the command line. `inventory` and `history` also show what is saved before the first write.
    run: String,
    pub plan: String,
    /// For the anomaly test: the objects that no run may delete, and whose data none may change.
    pub protected: Vec<String>,
}

impl Case {
    pub fn cluster(&self) -> Model {
        let mut cluster = Model::new();
        self.first.iter().for_each(|(key, fields)| cluster.edit(key, fields));
        let earlier = Self { ignore: self.ignore.clone(), ..Self::default() };
        for (stack, seed) in [(&self.installed, "first"), (&self.upgraded, "upgrade"), (&self.killed, "killed")] {
            if !stack.is_empty() {
                let plan = earlier.plan(&cluster, &earlier.rendered(stack, seed));
                let plan = plan.unwrap_or_else(|failure| panic!("{}: {failure:?}", self.name));
                if seed == "killed" { cluster.begin(&plan).map(drop) } else { cluster.install(&plan) }.unwrap();
            }
        }
        for (key, state) in &self.other_stack {
            cluster.edit(key, &json!({"metadata": {"labels": {PART_OF: model::location("other").set_id()}}}));
            cluster.other.objects.insert(objects::id(key), Entry { state: *state, ..Entry::default() });
        }
        self.edits.iter().for_each(|(key, fields)| cluster.edit(key, fields));
        for (key, patch) in &self.entries {
            let entry = cluster.inventory.objects.entry(objects::id(key)).or_default();
            let mut fields = serde_json::to_value(&entry).unwrap();
            json_patch::merge(&mut fields, patch);
            *entry = serde_json::from_value(fields).unwrap();
        }
        let error = |status: &Value| {
            let code = status.as_u64().or(status["code"].as_u64()).unwrap();
            ApiError::from_reply(
                code as u16,
                status.as_object().map_or(String::new(), |_| status.to_string()).as_bytes(),
            )
        };
        cluster.faults = self.fails.iter().map(|(start, status)| (start.clone(), error(status))).collect();
        cluster.stale = self.stale.clone();
        cluster.has_lost_inventory = self.lost_inventory;
        cluster.requests.take();
        cluster
    }

    fn has(&self, word: &str) -> bool {
        self.run.split(' ').any(|one| one == word)
    }

    fn only(&self) -> Vec<String> {
        self.run.split(' ').filter_map(|word| word.strip_prefix("--only=")).map(String::from).collect()
    }

    fn rendered(&self, stack: &Objects, seed: &str) -> Rendered {
        let mut bundles = BTreeMap::from([("site", Vec::new())]);
        for (key, fields) in stack.iter().filter(|(_, fields)| !fields.is_null()) {
            bundles.entry(fields["bundle"].text_or("site")).or_default().push(objects::rendered(key, fields, seed));
        }
        let live_patch = |(key, merge): (&String, &Value)| {
            let (kind, name) = key.split_once('/').unwrap();
            let target = Target { kind: Some(kind.into()), name: Some(name.into()), ..Target::default() };
            let patch = if merge.is_array() { Patch::Json(merge.clone()) } else { Patch::Merge(merge.clone()) };
            LivePatch { target, patch, place: None }
        };
        let bundle = |name: &str| Bundle {
            name: name.into(),
            ignore: self
                .ignore
                .iter()
                .map(|field| Ignore { target: Target::default(), fields: vec![field.clone()] })
                .collect(),
            live_patches: self.live_patches.iter().filter(|_| name == "site").map(live_patch).collect(),
            ..Bundle::default()
        };
        Rendered {
            bundles: bundles.into_iter().map(|(name, objects)| (bundle(name), objects)).collect(),
            ..Rendered::default()
        }
    }

    fn input(&self, cluster: &Model, seed: &str) -> Result<Rendered> {
        if !self.has("rollback") {
            return Ok(self.rendered(self.stack.as_ref().unwrap_or(&self.installed), seed));
        }
        let (snapshot, number) = (&mut cluster.snapshot(), self.run.split(' ').find_map(|word| word.parse().ok()));
        let target = rollback::target(&snapshot.stored, number)?.clone();
        cluster.resolve(snapshot, |snapshot| rollback::restore(snapshot, &target, &self.only()))
    }

    fn plan(&self, cluster: &Model, rendered: &Rendered) -> Result<Plan> {
        let options = Options {
            purpose: if self.has("plan") { Purpose::Preview } else { Purpose::Install },
            is_named: !self.has("unnamed"),
            only: if self.has("rollback") { Vec::new() } else { self.only() },
            adopt: self.has("--adopt"),
            delete_data: self.has("--delete-data"),
        };
        let snapshot = &mut cluster.snapshot();
        let assemble = |snapshot: &mut _| {
            cluster.resolve(snapshot, |snapshot| plan::assemble(rendered, snapshot, &options)).map(Arc::new)
        };
        let mut stack = assemble(snapshot)?;
        if let Some(rebuilt) = cluster.resolve(snapshot, |snapshot| plan::rebuild(&stack, snapshot)) {
            snapshot.stored = Arc::new(rebuilt);
            stack = assemble(snapshot)?;
        }
        let draft = cluster.resolve(snapshot, |snapshot| Draft::new(&stack, snapshot, &options))?;
        draft.chains().iter().for_each(|chain| cluster.resolve(snapshot, |snapshot| draft.follow(chain, snapshot)));
        if let Err(NotAsked(left)) = plan::plan(&draft, snapshot) {
            assert!(
                !left.iter().any(|query| matches!(query, Query::DryRun(..))),
                "{}: a dry run is in no chain",
                self.name
            );
        }
        cluster.resolve(snapshot, |snapshot| plan::plan(&draft, snapshot))
    }

    pub fn outcome(&self, cluster: &mut Model) -> String {
        let lines = match self.run.split(' ').next() {
            Some("uninstall") => self.uninstall(cluster),
            Some("status") => Self::status(cluster),
            _ => self.install(cluster),
        };
        lines
            .unwrap_or_else(|failure| failure.findings.iter().map(finding).collect())
            .iter()
            .map(|line| format!("{line}\n"))
            .collect()
    }

    fn install(&self, cluster: &mut Model) -> Result<Vec<String>> {
        let mut revision_guard = RevisionGuard::default();
        revision_guard.read(&cluster.snapshot().stored);
        if !self.another_run.is_empty() {
            cluster.install(&self.plan(cluster, &self.rendered(&self.another_run, "another"))?).unwrap();
        }
        let plan = self.plan(cluster, &self.input(cluster, "second")?)?;
        revision_guard.admit(&plan)?;
        if !self.later.is_empty() {
            return Ok(self.review(cluster, &plan));
        }
        let mut lines = Vec::new();
        for one in plan.items().iter().take(plan.steps.len() + plan.patches.len()) {
            let operation = plan.stack.objects.find(one.id).map(|index| &plan.steps[index].operation);
            lines.push(match operation {
                Some(Operation::Adopt(_)) => item("adopt", one),
                Some(Operation::Reclaim) => item("reclaim", one),
                _ => item(&one.action.to_string(), one),
            });
            let diff = one
                .change()
                .filter(|change| change.before.is_some())
                .map(|change| change.masked(&Redactor::default(), &SecretFields::none()).unified());
            lines.extend(
                diff.unwrap_or_default()
                    .lines()
                    .filter(|line| self.has("diff") && line.starts_with(['+', '-']))
                    .map(|line| format!("  {line}")),
            );
        }
        Ok([lines, self.rest(&plan.removals, &plan.warnings, &ledger::widened(&plan))].concat())
    }

    fn review(&self, cluster: &mut Model, plan: &Plan) -> Vec<String> {
        self.later.iter().for_each(|(key, fields)| cluster.edit(key, fields));
        let (now, mut lines) = (&mut cluster.snapshot(), Vec::new());
        for (object, step) in plan.objects().filter(|(_, step)| step.writes()) {
            let refusal = cluster.apply(now, plan, object, step, &mut ledger::widened(plan)).err();
            lines.push(refusal.map_or_else(|| format!("{} {}", step.action(), object.id), |refusal| finding(&refusal)));
        }
        let removals = cluster.resolve(now, |now| plan.removals.reviewed(now));
        [lines, self.rest(&removals, &removals.findings, &Inventory::default())].concat()
    }

    /// Plans and carries out. True if the command would exit 0.
    pub fn succeeds(&self, cluster: &mut Model) -> bool {
        if self.has("uninstall") {
            return self.plan_uninstall(cluster).is_ok_and(|plan| cluster.uninstall(&plan).is_ok());
        }
        let seed = format!("run-{}", cluster.requests.borrow().len());
        let plan = self.input(cluster, &seed).and_then(|input| self.plan(cluster, &input));
        plan.is_ok_and(|plan| cluster.install(&plan).is_ok())
    }

    fn plan_uninstall(&self, cluster: &Model) -> Result<Uninstall> {
        let options = UninstallOptions {
            only: self.only(),
            delete_data: self.has("--delete-data"),
            orphans: self.has("--orphan"),
            allow: Vec::new(),
        };
        cluster.resolve(&mut cluster.snapshot(), |snapshot| Uninstall::plan(snapshot, &options))
    }

    fn uninstall(&self, cluster: &Model) -> Result<Vec<String>> {
        let plan = self.plan_uninstall(cluster)?;
        Ok(self.rest(&plan.removals, &plan.warnings, &plan.intent))
    }

    fn status(cluster: &Model) -> Result<Vec<String>> {
        let reports = cluster.resolve(&mut cluster.snapshot(), |snapshot| status::reports(snapshot, &[], false))?;
        let line = |report: status::Report| {
            let said = report.reason.into_iter().chain(report.drift).map(|words| format!("; {words}"));
            format!("{} {}{}", json!(report.health).text(), report.id, said.collect::<String>())
        };
        Ok(reports.into_iter().map(line).collect())
    }

    fn rest(&self, removals: &Removals, warnings: &[Finding], intent: &Inventory) -> Vec<String> {
        let mut lines = Vec::from_iter(removals.stranded.iter().map(|webhook| format!("withdraw {}", webhook.id)));
        lines.extend(removals.disowned_items().chain(removals.items()).map(|one| item(&one.action.to_string(), &one)));
        lines.extend(removals.forgotten.iter().map(|id| format!("forget {id}")));
        lines.extend(warnings.iter().map(finding));
        for (id, entry) in intent.objects.iter().filter(|_| self.has("inventory")) {
            let known = [
                (" uid", entry.uid.is_some()),
                (" hash", entry.hash.is_some()),
                (" shared", entry.shared),
                (" generated", entry.generated),
            ];
            let known = String::from_iter(known.into_iter().filter_map(|(word, is_set)| is_set.then_some(word)));
            lines.push(format!("entry {id} in {}: {}{known}", entry.bundle, json!(entry.state).text()));
        }
        for revision in intent.revisions.iter().filter(|_| self.has("history")) {
            let source = |(name, entry): (&String, &RevisionBundle)| {
                let mut holders = intent.revisions.iter().filter(|other| other.bundles.get(name) == Some(entry));
                match (&entry.hash, &entry.rendering) {
                    (None, _) => format!(" {name}=unknown"),
                    (_, None) => format!(" {name}=new"),
                    _ => format!(" {name}={}", holders.next().unwrap().number),
                }
            };
            let bundles = String::from_iter(revision.bundles.iter().map(source));
            lines.push(format!("revision {} {} {}:{bundles}", revision.number, revision.command, revision.outcome));
        }
        lines
    }
}

fn item(operation: &str, item: &Item<'_>) -> String {
    let validation = item.validation.map_or_else(String::new, |validation| format!(" ({})", json!(validation).text()));
    let consent = if item.needs_consent() { " with consent" } else { "" };
    let restart = if item.restarts() { ", restarts" } else { "" };
    format!(
        "{operation} {}{validation}{consent}{restart}{}",
        item.id,
        String::from_iter(item.notes.iter().map(|note| format!("; {note}")))
    )
}

fn finding(finding: &Finding) -> String {
    let notes = String::from_iter(finding.notes.iter().map(|note| format!("; {note}")));
    format!("{} [{}] {}{notes}", json!(finding.severity).text(), json!(finding.check).text(), finding.message)
}
