//! The credentials that docker, podman and helm have stored.

use std::fs::File;
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::Value;
use url::Url;

use crate::manifest::{self, Json};
use crate::stack::image::DOCKER_HUB;

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn helm_file(setting: &str, name: &str) -> Option<PathBuf> {
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let base = || variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(usual)));
    variable(setting).or_else(|| Some(variable("HELM_CONFIG_HOME").or_else(|| Some(base()?.join("helm")))?.join(name)))
}

/// It may run a credential helper. The error names a helper that failed, and never repeats its output.
pub fn for_registry(host: &str) -> Result<Option<DockerCredential>, String> {
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let of_helm = || {
        let file = helm_file("HELM_REGISTRY_CONFIG", "registry/config.json").and_then(|path| File::open(path).ok());
        docker_credential::get_credential_from_reader(file.ok_or(CredentialRetrievalError::ConfigNotFound)?, server)
    };
    let stores: [&dyn Fn() -> Result<DockerCredential, CredentialRetrievalError>; 3] =
        [&|| docker_credential::get_credential(server), &|| docker_credential::get_podman_credential(host), &of_helm];
    let mut outcome = Ok(None);
    for store in stores {
        match store() {
            Ok(credential) => return Ok(Some(credential)),
            Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
                outcome = Err(format!("{helper} gave no credentials"))
            }
            Err(CredentialRetrievalError::HelperCommunicationError) => {
                outcome = Err("a credential helper could not be run".into())
            }
            Err(_) => {}
        }
    }
    outcome
}

/// What `helm repo add` has stored.
pub fn chart_repositories() -> Vec<Value> {
    let bytes = helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml")
        .and_then(|path| std::fs::read(path).ok())
        .unwrap_or_default();
    let files = manifest::read_values("repositories.yaml", &bytes).unwrap_or_default();
    files.iter().flat_map(|file| file["repositories"].items()).cloned().collect()
}

/// The URL of a chart repository, with the user and password that `helm repo add` was given for it.
pub fn for_charts(mut repo: Url) -> Url {
    let is_same = |known: &&Value| known["url"].text().trim_end_matches('/') == repo.as_str().trim_end_matches('/');
    if let Some(known) = chart_repositories().iter().find(is_same) {
        let escaped = |key: &str| known[key].text().replace('%', "%25");
        let _ = repo.set_username(&escaped("username"));
        let _ = repo.set_password(Some(&escaped("password")));
    }
    repo
}
