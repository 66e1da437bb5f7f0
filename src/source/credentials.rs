//! The credentials that docker, podman and helm have stored.

use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde_json::Value;

use crate::manifest::{self, Json};
use crate::stack::image::{self, DOCKER_HUB};

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn at_home(setting: &str, usual: &str) -> Option<PathBuf> {
    variable(setting).or_else(|| Some(std::env::home_dir()?.join(usual)))
}

fn helm_file(setting: &str, name: &str) -> Option<PathBuf> {
    let base = || at_home("XDG_CONFIG_HOME", if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" });
    variable(setting).or_else(|| Some(variable("HELM_CONFIG_HOME").or_else(|| Some(base()?.join("helm")))?.join(name)))
}

/// Docker's, Podman's and Helm's, which all have one format.
fn login_files() -> impl Iterator<Item = PathBuf> {
    let docker = at_home("DOCKER_CONFIG", ".docker");
    let folders = [variable("XDG_RUNTIME_DIR"), at_home("XDG_CONFIG_HOME", ".config"), docker.clone()];
    let usual = folders.into_iter().flatten().map(|folder| folder.join("containers/auth.json"));
    let podman = variable("REGISTRY_AUTH_FILE").map_or_else(|| usual.collect(), |file| vec![file]);
    let docker = docker.map(|folder| folder.join("config.json"));
    docker.into_iter().chain(podman).chain(helm_file("HELM_REGISTRY_CONFIG", "registry/config.json"))
}

/// For an image's full name. It may run a credential helper. The error names a helper or a file that failed, and
/// never quotes it.
pub fn for_registry(name: &str) -> Result<Option<DockerCredential>, String> {
    let mut outcome = Ok(None);
    for (bytes, path) in login_files().filter_map(|path| Some((std::fs::read(&path).ok()?, path))) {
        let Ok(mut file) = serde_json::from_slice(&bytes) else {
            outcome = Err(format!("{} is no JSON, so its logins were not used", path.display()));
            continue;
        };
        drop_empty_text(&mut file);
        for server in servers(name, &file) {
            match docker_credential::get_credential_from_reader(file.to_string().as_bytes(), &server) {
                // Some helpers say so that they have none.
                Ok(DockerCredential::UsernamePassword(_, secret) | DockerCredential::IdentityToken(secret))
                    if secret.is_empty() => {}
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
    }
    outcome
}

/// To Docker, an empty setting is one that is not there.
fn drop_empty_text(value: &mut Value) {
    if let Value::Object(map) = value {
        map.retain(|_, value| value != "" && !value.is_null());
        map.values_mut().for_each(drop_empty_text);
    }
}

/// The names under which a file may have the login for an image, the narrowest first. Podman logs in to namespaces.
fn servers(name: &str, file: &Value) -> Vec<String> {
    let (host, repository) = image::split(name);
    let is_hub = [DOCKER_HUB, "registry-1.docker.io"].contains(&host);
    let full = format!("{}/{repository}/", if is_hub { DOCKER_HUB } else { host });
    let namespaces = full.rmatch_indices('/').map(|(end, _)| &full[..end]);
    let namespaces = namespaces.filter(|key| key.contains('/') && file["auths"][key].is_object());
    namespaces.chain(is_hub.then_some("https://index.docker.io/v1/")).chain([host]).map(String::from).collect()
}

/// What `helm repo add` has stored.
pub fn chart_repositories() -> Vec<Value> {
    let bytes = helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml")
        .and_then(|path| std::fs::read(path).ok())
        .unwrap_or_default();
    let files = manifest::read_values("repositories.yaml", &bytes).unwrap_or_default();
    files.iter().flat_map(|file| file["repositories"].items()).cloned().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::servers;

    #[test]
    fn the_narrowest_login_comes_first_and_docker_hub_has_one_key_for_both_its_names() {
        let file = json!({"auths": {"quay.io/team": {}, "quay.io/team/app": {}, "quay.io/te": {}, "docker.io/me": {}}});
        assert_eq!(servers("quay.io/team/app", &file), ["quay.io/team/app", "quay.io/team", "quay.io"]);
        assert_eq!(servers("quay.io/teams/app", &file), ["quay.io"]);
        let hub = "https://index.docker.io/v1/";
        assert_eq!(servers("docker.io/library/redis", &file), [hub, "docker.io"]);
        assert_eq!(servers("registry-1.docker.io/me/chart", &file), ["docker.io/me", hub, "registry-1.docker.io"]);
    }
}
