//! Renders a chart with `helm template`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use semver::Version;
use serde_json::Value;

use super::renderers::Renderers;
use crate::diagnostic::Result;
use crate::manifest::write;
use crate::tools::Tool;
use crate::tools::program::{self, Completed};

/// All that a chart's output depends on.
#[derive(Clone)]
pub struct Release {
    /// An absolute path, which helm cannot take for an option or a repository's name.
    pub chart: PathBuf,
    pub name: String,
    pub namespace: String,
    pub kubernetes: Version,
    pub apis: BTreeSet<String>,
    pub values: Value,
    pub time_zone: &'static str,
}

impl Renderers {
    pub(super) async fn helm(&self, release: &Release) -> Result<Completed> {
        let mut command = program::command(self.path(Tool::Helm).await?);
        // Values go through stdin: secret ones must be neither on a command line nor on disk.
        command.args(["template", "--include-crds", "--values=-"]);
        command.args([format!("--namespace={}", release.namespace), format!("--kube-version={}", release.kubernetes)]);
        let groups = release
            .apis
            .iter()
            .filter_map(|api| api.rsplit_once('/'))
            .filter(|(_, kind)| kind.starts_with(char::is_uppercase));
        let apis: BTreeSet<&str> =
            groups.map(|(group, _)| group).chain(release.apis.iter().map(String::as_str)).collect();
        command.args(apis.iter().map(|api| format!("--api-versions={api}")));
        command.arg("--").arg(&release.name).arg(&release.chart);
        // With debugging on, helm prints what it rendered, Secrets included, when it fails.
        command.env("TZ", release.time_zone).env_remove("HELM_DEBUG");
        let _permit = program::processor().await;
        program::run(&mut command, write::json(&release.values).as_bytes()).await
    }
}
