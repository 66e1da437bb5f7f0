//! From a kubeconfig, or a pod's own account, to a client's settings.

use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::{proxy, tls};
use crate::diagnostic::{Failure, Finding, Place, Result, abridge};
use crate::redact;
use crate::tools::http::is_loopback;

#[derive(Clone, Default)]
pub struct Options {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Whom to impersonate.
    pub user: Option<String>,
    pub groups: Vec<String>,
    /// The most requests in flight. Each takes a connection of its own.
    pub concurrency: usize,
    /// How long the server may be silent.
    pub request_timeout: Option<Duration>,
    /// How long one run of a credential plugin may take.
    pub login_timeout: Duration,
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

/// Runs no credential plugin, and sends nothing.
pub fn read(options: &Options) -> Result<(Config, Endpoint)> {
    let (mut config, context) = match kubeconfig(options)? {
        Some(kubeconfig) => from_kubeconfig(&kubeconfig, options)?,
        None => (in_pod(options)?, None),
    };
    let user = &mut config.auth_info;
    user.impersonate = options.user.clone().or(user.impersonate.take()).filter(|name| !name.is_empty());
    if !options.groups.is_empty() {
        if user.impersonate.is_none() {
            return Err(Finding::error("--as-group needs a user to act as").hint("add --as USER").bad_input());
        }
        user.impersonate_groups = Some(options.groups.clone());
    }
    let server = redact::url(config.cluster_url.to_string().trim_end_matches('/'));
    let endpoint = Endpoint { context, server, namespace: config.default_namespace.clone() };
    Ok((config, endpoint))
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
    refusal(&cause)
}

fn refusal(cause: &str) -> Finding {
    Finding::error(format!("cannot use the kubeconfig: {cause}")).hint("correct it, or name another with --kubeconfig")
}

fn from_kubeconfig(kubeconfig: &Kubeconfig, options: &Options) -> Result<(Config, Option<String>)> {
    let context = options.context.clone().or(kubeconfig.current_context.clone()).filter(|name| !name.is_empty());
    let named = kubeconfig.contexts.iter().find(|known| Some(&known.name) == context.as_ref());
    let Some(chosen) = named.and_then(|named| named.context.as_ref()) else {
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
    };
    let cluster = kubeconfig.clusters.iter().find(|known| known.name == chosen.cluster);
    let cluster = (cluster.and_then(|named| named.cluster.clone()))
        .ok_or_else(|| refusal(&format!("it has no cluster `{}`", chosen.cluster)).bad_input())?;
    let user = kubeconfig.auth_infos.iter().find(|known| Some(&known.name) == chosen.user.as_ref());
    let user = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    let mut config = configure(cluster, user).map_err(|cause| refusal(&cause).bad_input())?;
    config.default_namespace = chosen.namespace.clone().filter(|name| !name.is_empty()).unwrap_or("default".into());
    Ok((config, context))
}

/// kube's own conversion refuses values of `NO_PROXY` that kubectl takes, and takes an empty setting for a value.
fn configure(mut cluster: Cluster, mut user: AuthInfo) -> std::result::Result<Config, String> {
    for setting in [
        &mut cluster.server,
        &mut cluster.certificate_authority,
        &mut cluster.certificate_authority_data,
        &mut cluster.proxy_url,
        &mut cluster.tls_server_name,
        &mut user.username,
        &mut user.token_file,
        &mut user.client_certificate,
        &mut user.client_certificate_data,
        &mut user.client_key,
    ] {
        setting.take_if(|text| text.is_empty());
    }
    for secret in [&mut user.token, &mut user.client_key_data] {
        secret.take_if(|text| text.expose_secret().is_empty());
    }
    let described = ExecAuthCluster::try_from(&cluster).map_err(|error| error.to_string())?;
    let authorities = described.certificate_authority_data.as_deref().map(tls::certificates).transpose();
    let authorities = authorities.map_err(|cause| format!("its certificate authority {cause}"))?;
    let mut url = cluster.server.ok_or("its cluster has no server")?;
    // To kubectl that is plain HTTP, over which it sends no credentials.
    if !url.contains("://") {
        (url, user) = (format!("http://{url}"), AuthInfo::default());
    }
    if url.starts_with("http://") && !is_loopback(&url) {
        user = AuthInfo::default();
    }
    let mut config = Config::new(url.parse().map_err(|error| format!("its server is no URL: {error}"))?);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url, |name| std::env::var(name).ok())?;
    config.root_cert = authorities.map(|all| all.iter().map(|one| one.to_vec()).collect());
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = cluster.tls_server_name;
    if let Some(plugin) = &mut user.exec {
        plugin.cluster = plugin.provide_cluster_info.then_some(described);
    }
    config.auth_info = user;
    Ok(config)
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
