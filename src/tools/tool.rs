//! The programs that lockstep can fetch.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm,
    Kustomize,
    Crane,
    Sops,
    /// For trying charts with the older Helm too. It is fetched only by name.
    Helm3,
    /// For trying `import helmfile`. It is fetched only by name.
    Helmfile,
}

impl Tool {
    pub const ALL: [Self; 10] = [
        Self::Etcd,
        Self::ApiServer,
        Self::ControllerManager,
        Self::Kubectl,
        Self::Helm,
        Self::Kustomize,
        Self::Crane,
        Self::Sops,
        Self::Helm3,
        Self::Helmfile,
    ];

    /// The name of the executable in its package.
    pub fn file_name(self) -> &'static str {
        if self == Self::Helm3 { "helm" } else { self.name() }
    }

    /// Its name on PATH and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Kustomize => "kustomize",
            Self::Crane => "crane",
            Self::Sops => "sops",
            Self::Helm3 => "helm3",
            Self::Helmfile => "helmfile",
        }
    }
}
