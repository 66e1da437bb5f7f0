//! The version of each program, and where its makers publish it.

use semver::Version;

use super::Tool;

/// Programs that are fetched together.
pub struct Package {
    /// As conda-forge spells it.
    pub name: &'static str,
    pub version: String,
    /// Set where conda-forge lacks `version`.
    conda_version: Option<&'static str>,
    pub tools: &'static [Tool],
}

impl Package {
    pub fn at(self, version: &Version) -> Self {
        let version = version.to_string();
        Self { conda_version: self.conda_version.filter(|_| version == self.version), version, ..self }
    }

    /// Its folder in the cache, which changes with either pin.
    pub fn label(&self) -> String {
        let other = self.conda_version.map(|version| format!("-or-{version}")).unwrap_or_default();
        format!("{}-{}{other}", self.name, self.version)
    }

    pub fn conda_spec(&self) -> String {
        format!("{}=={}", self.name, self.conda_version.unwrap_or(&self.version))
    }
}

const KUBERNETES: &str = "1.34.3";

/// At the version that is fetched unless another is asked for.
pub fn package(tool: Tool) -> Package {
    let (name, version, tools): (_, _, &[Tool]) = match tool {
        Tool::Etcd => ("etcd", "3.6.5", &[Tool::Etcd]),
        Tool::ApiServer | Tool::ControllerManager => {
            ("kubernetes-server", KUBERNETES, &[Tool::ApiServer, Tool::ControllerManager])
        }
        Tool::Kubectl => ("kubernetes-client", KUBERNETES, &[Tool::Kubectl]),
        Tool::Helm => ("kubernetes-helm", "4.2.0", &[Tool::Helm]),
        Tool::Helm3 => ("kubernetes-helm", "3.19.0", &[Tool::Helm3]),
        Tool::Helmfile => ("helmfile", "1.5.2", &[Tool::Helmfile]),
        Tool::Kustomize => ("kustomize", "5.8.1", &[Tool::Kustomize]),
        Tool::Crane => ("crane", "0.21.6", &[Tool::Crane]),
        Tool::Sops => ("go-sops", "3.13.1", &[Tool::Sops]),
    };
    Package { name, version: version.into(), conda_version: (tool == Tool::Etcd).then_some("3.4.16"), tools }
}

/// An official download. Addresses have no scheme, so that a mirror's can go in front.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    pub address: String,
    pub checksums: String,
    /// The program's path inside a `.tar.gz`; absent when the download is the program itself.
    pub member: Option<String>,
}

/// The download for a system named as in `std::env::consts`, if one is published.
pub fn release(tool: Tool, version: &str, system: &str, processor: &str) -> Option<Release> {
    let (os, title) = match (system, tool) {
        ("linux", _) => ("linux", "Linux"),
        (_, Tool::Etcd | Tool::ApiServer | Tool::ControllerManager) => return None,
        ("macos", _) => ("darwin", "Darwin"),
        _ => return None,
    };
    let arch = match processor {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        _ => return None,
    };
    let name = tool.name();
    let archive = |folder: String, file: String, checksums: &str, member: String| Release {
        address: format!("{folder}/{file}"),
        checksums: format!("{folder}/{checksums}"),
        member: Some(member),
    };
    Some(match tool {
        Tool::ApiServer | Tool::ControllerManager | Tool::Kubectl => {
            let address = format!("dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}");
            Release { checksums: format!("{address}.sha256"), address, member: None }
        }
        Tool::Sops => {
            let stem = format!("github.com/getsops/sops/releases/download/v{version}/sops-v{version}");
            Release { address: format!("{stem}.{os}.{arch}"), checksums: format!("{stem}.checksums.txt"), member: None }
        }
        Tool::Etcd => {
            let stem = format!("etcd-v{version}-{os}-{arch}");
            let folder = format!("github.com/etcd-io/etcd/releases/download/v{version}");
            archive(folder, format!("{stem}.tar.gz"), "SHA256SUMS", format!("{stem}/etcd"))
        }
        Tool::Helm | Tool::Helm3 => {
            let file = format!("helm-v{version}-{os}-{arch}.tar.gz");
            archive("get.helm.sh".into(), file.clone(), &format!("{file}.sha256sum"), format!("{os}-{arch}/helm"))
        }
        Tool::Kustomize => {
            let folder = format!("github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{version}");
            archive(folder, format!("kustomize_v{version}_{os}_{arch}.tar.gz"), "checksums.txt", name.into())
        }
        Tool::Helmfile => {
            let folder = format!("github.com/helmfile/helmfile/releases/download/v{version}");
            archive(
                folder,
                format!("{name}_{version}_{os}_{arch}.tar.gz"),
                &format!("{name}_{version}_checksums.txt"),
                name.into(),
            )
        }
        Tool::Crane => {
            let arch = if arch == "amd64" { "x86_64" } else { arch };
            let folder = format!("github.com/google/go-containerregistry/releases/download/v{version}");
            archive(folder, format!("go-containerregistry_{title}_{arch}.tar.gz"), "checksums.txt", name.into())
        }
    })
}

/// The hash of a download, so that neither its host nor a mirror can swap it together with its checksum.
pub fn sha256(address: &str) -> Option<&'static str> {
    include_str!("SHA256SUMS").lines().find_map(|line| line.strip_suffix(address)?.strip_suffix("  "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_has_renderers_but_no_control_plane() {
        let published: Vec<Tool> =
            Tool::ALL.into_iter().filter(|tool| release(*tool, "1.0.0", "macos", "aarch64").is_some()).collect();
        assert_eq!(
            published,
            [Tool::Kubectl, Tool::Helm, Tool::Kustomize, Tool::Crane, Tool::Sops, Tool::Helm3, Tool::Helmfile]
        );
    }

    #[test]
    fn each_usual_download_has_its_hash_but_for_the_servers_of_kubernetes() {
        let tools = Tool::ALL
            .into_iter()
            .filter(|tool| !matches!(tool, Tool::ApiServer | Tool::ControllerManager | Tool::Helmfile));
        for tool in tools {
            let systems = [("linux", "x86_64"), ("linux", "aarch64"), ("macos", "x86_64"), ("macos", "aarch64")];
            for one in systems.iter().filter_map(|(os, arch)| release(tool, &package(tool).version, os, arch)) {
                assert_eq!(sha256(&one.address).map(str::len), Some(64), "{}", one.address);
            }
        }
    }

    #[test]
    fn every_tool_is_in_its_own_package() {
        assert!(Tool::ALL.iter().all(|tool| package(*tool).tools.contains(tool)));
    }
}
