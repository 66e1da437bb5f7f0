//! From a kubeconfig, or a pod's own account, to a client.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use http::Uri;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::error::describe;
use crate::diagnostic::{Failure, Finding, Place, Result, abridge};
use crate::redact;

pub struct Options {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The most requests in flight. Each takes a connection of its own.
    pub concurrency: usize,
}

/// Which cluster this is.
pub struct Endpoint {
    /// None inside a pod.
    pub context: Option<String>,
    pub server: String,
    /// For objects that name none.
    pub namespace: String,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.context {
            Some(context) => write!(out, "context {context} ({})", self.server),
            None => write!(out, "this pod's cluster ({})", self.server),
        }
    }
}

pub async fn client(options: &Options) -> Result<(Client, Endpoint)> {
    let (mut config, context) = match kubeconfig(options)? {
        Some(kubeconfig) => from_kubeconfig(kubeconfig, options).await?,
        None => (in_pod(options)?, None),
    };
    // kube would retry in silence, for minutes.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    let server = redact::url(config.cluster_url.to_string().trim_end_matches('/'));
    let endpoint = Endpoint { context, server, namespace: config.default_namespace.clone() };
    let client = Client::try_from(config).map_err(|error| {
        let finding = Finding::error(format!("cannot get credentials for {endpoint}: {}", describe(&error)));
        finding.hint("check this context's user in the kubeconfig, and log in again if it has a login").failed()
    })?;
    Ok((client, endpoint))
}

/// The files merged as kubectl merges them, or None if there is none. A file that is there but broken is an
/// error: falling back to another cluster could change the wrong one.
fn kubeconfig(options: &Options) -> Result<Option<Kubeconfig>> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let paths = match (&options.kubeconfig, listed) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => std::env::split_paths(&list).filter(|path| path.exists()).collect(),
        (None, None) => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .filter(|path| path.exists())
            .into_iter()
            .collect(),
    };
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let refuse = |error: KubeconfigError| unusable(&error).at(Place::file(path.display().to_string())).bad_input();
        let next = Kubeconfig::read_from(&path).map_err(refuse)?;
        merged = Some(match merged {
            Some(earlier) => earlier.merge(next).map_err(refuse)?,
            None => next,
        });
    }
    Ok(merged)
}

fn unusable(error: &KubeconfigError) -> Finding {
    let cause = match error {
        // The parser's own message quotes the text around the fault, which may be a key.
        KubeconfigError::Parse(error) => {
            error.location().map_or_else(|| "it is not valid".into(), |at| format!("line {} is not valid", at.line()))
        }
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        other => other.to_string(),
    };
    Finding::error(format!("cannot use the kubeconfig: {cause}")).hint("correct it, or name another with --kubeconfig")
}

async fn from_kubeconfig(kubeconfig: Kubeconfig, options: &Options) -> Result<(Config, Option<String>)> {
    let context = options.context.clone().or(kubeconfig.current_context.clone()).filter(|name| !name.is_empty());
    if !kubeconfig.contexts.iter().any(|known| Some(&known.name) == context.as_ref()) {
        let message = context.map_or("the kubeconfig has no current context".into(), |name| {
            format!("the kubeconfig has no context `{name}`")
        });
        let known = abridge(kubeconfig.contexts.iter().map(|known| &known.name), 10);
        let hint = if known.is_empty() {
            "name another kubeconfig with --kubeconfig".into()
        } else {
            format!("it has: {known}")
        };
        return Err(Finding::error(message).hint(hint).bad_input());
    }
    let choice = KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
    let named_proxy = named_proxy(&kubeconfig, context.as_deref());
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &choice).await.map_err(|error| unusable(&error).bad_input())?;
    config.proxy_url = proxy(&config, named_proxy);
    Ok((config, context))
}

fn named_proxy(kubeconfig: &Kubeconfig, context: Option<&str>) -> Option<String> {
    let context = kubeconfig.contexts.iter().find(|known| Some(known.name.as_str()) == context)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|known| known.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.clone().filter(|url| !url.is_empty())
}

/// The proxy that kubectl would use. Unlike kube, it always follows `proxy-url`, never sends loopback traffic to
/// HTTPS_PROXY, and takes a proxy with no scheme to speak HTTP.
fn proxy(config: &Config, named: Option<String>) -> Option<Uri> {
    let host = config.cluster_url.host().unwrap_or("").trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let url = named.or_else(|| config.proxy_url.as_ref().filter(|_| !is_loopback).map(Uri::to_string))?;
    if url.contains("://") { url.parse().ok() } else { format!("http://{url}").parse().ok() }
}

fn in_pod(options: &Options) -> Result<Config> {
    let none = |cause: String| -> Failure {
        Finding::error(cause).hint("set KUBECONFIG or --kubeconfig, or try `lockstep install --sandbox`").bad_input()
    };
    if let Some(context) = &options.context {
        return Err(none(format!("there is no kubeconfig in which to find the context `{context}`")));
    }
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        return Err(none("there is no kubeconfig, and this is no pod".into()));
    }
    Config::incluster()
        .map_err(|error| none(format!("there is no kubeconfig, and this pod's account cannot be used: {error}")))
}
