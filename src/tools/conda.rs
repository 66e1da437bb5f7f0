//! Installs a package from conda-forge with the user's own package manager, so that their mirrors apply.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::paths::{is_executable, on_path};
use super::pins::Package;

pub struct Manager {
    name: &'static str,
    path: PathBuf,
}

impl Manager {
    pub fn find() -> Option<Self> {
        ["micromamba", "mamba", "conda", "pixi"].into_iter().find_map(|name| Some(Self { name, path: on_path(name)? }))
    }

    /// Installs under `folder`, and returns the folder that holds the programs.
    pub async fn install(&self, package: &Package, folder: &Path) -> Result<PathBuf, String> {
        let mut command = Command::new(&self.path);
        let prefix = folder.join("envs").join(package.name);
        if self.name == "pixi" {
            command.env("PIXI_HOME", folder).args(["global", "install", "--environment", package.name]);
        } else {
            command.args(["create", "--yes", "--quiet", "--override-channels", "--prefix"]).arg(&prefix);
        }
        command.args(["--channel", "conda-forge", &package.conda_spec()]).stdin(Stdio::null()).kill_on_drop(true);
        let failed = |cause: &str| format!("{} could not install {}: {cause}", self.name, package.conda_spec());
        let output = command.output().await.map_err(|error| failed(&error.to_string()))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr).into_owned();
            let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
            let last: Vec<&str> = lines.iter().copied().skip(lines.len().saturating_sub(6)).collect();
            return Err(failed(&format!("{}\n{}", output.status, last.join("\n"))));
        }
        let programs = prefix.join("bin");
        match package.tools.iter().find(|tool| !is_executable(&programs.join(tool.file_name()))) {
            Some(missing) => Err(failed(&format!("the package has no {}", missing.name()))),
            None => Ok(programs),
        }
    }
}
