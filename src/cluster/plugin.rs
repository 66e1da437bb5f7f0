//! Runs a kubeconfig's credential plugin. No error quotes its stdout, which may hold a token.

use std::io::{ErrorKind, IsTerminal};
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStderr, Command};
use tokio::time::timeout;

use super::tls::Identity;
use crate::event::Events;

/// After this long, the user is told what the run is waiting for.
const PATIENCE: Duration = Duration::from_secs(3);

/// What proves who the user is.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Proof {
    pub token: Option<String>,
    pub identity: Option<Identity>,
}

/// The proof, and when it expires.
pub async fn run(plugin: &ExecConfig, limit: Duration, events: &Events) -> Result<(Proof, Option<Timestamp>), String> {
    let program = plugin.command.as_deref().ok_or("the credential plugin has no `command`")?;
    let name = format!("the credential plugin `{program}`");
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut child = command(program, plugin, is_interactive).spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            format!("{name} is not installed. {}", plugin.install_hint.as_deref().unwrap_or("")).trim().into()
        }
        _ => format!("{name} cannot be run: {error}"),
    })?;
    let mut relay = pin!(relay(child.stderr.take(), events).fuse());
    let (mut ended, mut slow) =
        (pin!(timeout(limit, child.wait_with_output())), pin!(tokio::time::sleep(PATIENCE).fuse()));
    let mut last_words = None;
    let output = loop {
        tokio::select! {
            output = &mut ended => break output,
            said = &mut relay => last_words = Some(said),
            () = &mut slow, if !is_interactive => events.notice(format!("Waiting for {name}.")),
        }
    };
    let output = output.map_err(|_| format!("{name} gave no answer within --timeout"))?;
    let output = output.map_err(|error| format!("{name} cannot be run: {error}"))?;
    if !output.status.success() {
        // A browser that it started may hold its stderr open.
        let said = match last_words {
            Some(said) => said,
            None => timeout(Duration::from_secs(1), relay).await.unwrap_or_default(),
        };
        return Err(format!("{name} ended with {}. {said}", output.status).trim().into());
    }
    parse(&output.stdout).map_err(|fault| format!("{name} printed {fault}"))
}

fn command(program: &str, plugin: &ExecConfig, is_interactive: bool) -> Command {
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten().filter_map(|pair| pair.get("name").zip(pair.get("value")));
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    let (stdin, stderr) =
        if is_interactive { (Stdio::inherit(), Stdio::inherit()) } else { (Stdio::null(), Stdio::piped()) };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(stderr).kill_on_drop(true);
    command
}

/// Shows each line as it comes, since one may hold the address to log in at. Returns the last.
async fn relay(stderr: Option<ChildStderr>, events: &Events) -> String {
    let mut last = String::new();
    let Some(mut lines) = stderr.map(|stderr| BufReader::new(stderr).split(b'\n')) else { return last };
    while let Ok(Some(line)) = lines.next_segment().await {
        if !line.trim_ascii().is_empty() {
            last = String::from_utf8_lossy(line.trim_ascii()).into();
            events.notice(&last);
        }
    }
    last
}

fn parse(stdout: &[u8]) -> Result<(Proof, Option<Timestamp>), &'static str> {
    #[derive(Deserialize)]
    struct Credential {
        status: Status,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        token: Option<String>,
        client_certificate_data: Option<String>,
        client_key_data: Option<String>,
        expiration_timestamp: Option<String>,
    }
    let parsed = serde_json::from_slice(stdout).or_else(|_| serde_yaml::from_slice(stdout));
    let Credential { status } = parsed.map_err(|_| "no valid ExecCredential")?;
    let given = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let expires = given(status.expiration_timestamp).map(|text| text.parse()).transpose();
    let token = given(status.token);
    let identity = match (given(status.client_certificate_data), given(status.client_key_data)) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) if token.is_some() => None,
        _ => return Err("neither a token nor a certificate with its key"),
    };
    Ok((Proof { token, identity }, expires.map_err(|_| "an expirationTimestamp that is no time")?))
}
