//! Runs helm on a chart. It never sees the user's kubeconfig.

use std::io;
use std::path::{Path, PathBuf};

use regex::Regex;
use semver::Version;
use serde_json::{Value, json};
use tokio::process::Command;

use super::apis::ApiSet;
use super::renderers::{OLDEST_HELM, Renderers};
use super::stub::{Finder, Stub};
use crate::diagnostic::{Finding, Result};
use crate::manifest::write;
use crate::stack::range;
use crate::tools::Tool;
use crate::tools::program::{self, Completed};

/// A time zone so far ahead that the year, the month, the day, the weekday, the hour and the minute all differ.
const FAR_AHEAD_SECONDS: i32 = ((400 * 24 + 13) * 60 + 31) * 60;

/// All that a chart's output depends on, besides its lookups.
#[derive(Clone)]
pub struct Release {
    /// An absolute path, which helm cannot take for an option or a repository's name.
    pub chart: PathBuf,
    /// The version of helm that the lock asks for.
    pub helm: Option<Version>,
    pub name: String,
    pub namespace: String,
    pub kubernetes: Version,
    pub apis: ApiSet,
    pub values: Value,
    pub is_upgrade: bool,
    /// Shows up a date, which a wait could not.
    pub is_far_ahead: bool,
    /// Only Helm 3.16 and later can.
    pub skips_schema: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Manifests,
    /// A release as JSON, which alone has the notes.
    Release,
}

impl Renderers {
    /// For a chart that asks nothing of a cluster.
    pub(super) async fn helm(&self, release: &Release) -> Result<Completed> {
        let home = tempfile::tempdir().map_err(no_stub)?;
        let mut command = self.command(release, Product::Manifests, home.path()).await?;
        command.arg(format!("--kube-version={}", release.kubernetes));
        let _permit = program::processor().await;
        run(command, release).await
    }

    /// The chart sees exactly the release's APIs, and what `finder` gives. `rendered` are the kinds that it likely
    /// makes.
    pub(super) async fn helm_with_stub(
        &self,
        release: &Release,
        product: Product,
        mut rendered: ApiSet,
        finder: Option<Finder<'_>>,
    ) -> Result<Completed> {
        let version = range::version(&self.version(Tool::Helm, release.helm.as_ref()).await?);
        if let Some(version) = version.as_ref().filter(|version| **version < OLDEST_HELM) {
            let message = format!("helm {version} cannot tell the chart of {} what a cluster has", release.name);
            return Err(Finding::error(message)
                .hint("use helm 3.13 or later; with none on PATH, lockstep fetches one")
                .bad_input());
        }
        let _permit = program::processor().await;
        loop {
            let home = tempfile::tempdir().map_err(no_stub)?;
            let stub = Stub::bind(&release.kubernetes, &release.apis, &rendered, finder).await.map_err(no_stub)?;
            write_kubeconfig(home.path(), &stub).map_err(no_stub)?;
            let mut command = self.command(release, product, home.path()).await?;
            command.args(["--dry-run=server", "--disable-openapi-validation"]);
            // Without it Helm 3 adds the APIs that it knows of, and Helm 4 refuses it.
            let is_helm_3 = version.as_ref().is_some_and(|version| version.major == 3);
            command.args((is_helm_3 && product == Product::Manifests).then_some("--validate"));
            let completed = tokio::select! {
                completed = run(command, release) => completed?,
                error = stub.serve() => return Err(no_stub(error)),
            };
            drop(stub);
            let known = rendered.len();
            rendered.extend(completed.as_ref().err().into_iter().flat_map(|said| unserved(said)));
            if rendered.len() == known {
                return Ok(completed);
            }
        }
    }

    async fn command(&self, release: &Release, product: Product, home: &Path) -> Result<Command> {
        let mut command = program::command(self.path(Tool::Helm, release.helm.as_ref()).await?);
        command.args(match product {
            Product::Manifests => ["template", "--include-crds"],
            Product::Release => ["install", "--output=json"],
        });
        // Values go through stdin: secret ones must be neither on a command line nor on disk.
        command.args(["--values=-".into(), format!("--namespace={}", release.namespace)]);
        command.args(release.is_upgrade.then_some("--is-upgrade"));
        command.args(release.skips_schema.then_some("--skip-schema-validation"));
        // With debugging on, helm prints what it rendered, Secrets included, when it fails.
        let is_withheld =
            |name: &str| name.starts_with("HELM_KUBE") || ["HELM_DEBUG", "KUBERNETES_SERVICE_HOST"].contains(&name);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_withheld)) {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", home.join("kubeconfig")).env("KUBECACHEDIR", home).env_remove("HELM_DRIVER");
        command.env("HELM_QPS", "100000").env("HELM_BURST_LIMIT", "100000").env("TZ", "UTC");
        // A run is short, and would spend a quarter of its time collecting garbage.
        command.env("GOGC", std::env::var_os("GOGC").unwrap_or("300".into()));
        if release.is_far_ahead {
            std::fs::write(home.join("zone"), zone_file(FAR_AHEAD_SECONDS)).map_err(no_stub)?;
            command.env("TZ", home.join("zone"));
        }
        Ok(command)
    }
}

async fn run(mut command: Command, release: &Release) -> Result<Completed> {
    command.arg("--").arg(&release.name).arg(&release.chart);
    program::run(&mut command, write::json(&release.values).as_bytes()).await
}

fn no_stub(error: io::Error) -> crate::diagnostic::Failure {
    Finding::error(format!("cannot prepare a run of helm: {error}"))
        .hint("it needs a writable TMPDIR, and a port on 127.0.0.1")
        .failed()
}

fn write_kubeconfig(home: &Path, stub: &Stub<'_, '_>) -> io::Result<()> {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "stub",
        "contexts": [{"name": "stub", "context": {"cluster": "stub"}}],
        "clusters": [{"name": "stub", "cluster": {"server": stub.server.url}}],
    });
    // Only its owner can read a temporary file.
    let mut file = tempfile::NamedTempFile::new_in(home)?;
    serde_json::to_writer(&mut file, &config)?;
    file.persist(home.join("kubeconfig")).map(drop).map_err(|failed| failed.error)
}

/// The kinds that helm would not print.
fn unserved(said: &str) -> Vec<String> {
    let pattern = Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#);
    pattern
        .iter()
        .flat_map(|pattern| pattern.captures_iter(said))
        .map(|found| format!("{}/{}", &found[2], &found[1]))
        .collect()
}

/// RFC 8536, with one fixed offset. Go takes no offset from `TZ` itself.
fn zone_file(offset: i32) -> Vec<u8> {
    let counts = [0_u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    [&b"TZif"[..], &[0; 16], &counts, &offset.to_be_bytes(), &[0, 0], b"FAR\0"].concat()
}
