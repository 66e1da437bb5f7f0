//! A temporary folder to work in, with its own home and cache.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::programs;
use super::run::Invocation;

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("lockstep-test-").tempdir().unwrap();
        for folder in ["work", "home", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self(root)
    }

    /// Where commands run.
    pub fn root(&self) -> PathBuf {
        self.0.path().join("work")
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    /// The commands' HOME.
    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    /// The commands' LOCKSTEP_CACHE_DIR. It starts out missing.
    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    /// The commands' TMPDIR.
    pub fn tmp(&self) -> PathBuf {
        self.0.path().join("tmp")
    }

    /// Makes the folders above the file too.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    /// The built binary, with `words` split at spaces. `Invocation::arg` adds one that holds a space.
    pub fn lockstep(&self, words: &str) -> Invocation {
        self.command(programs::LOCKSTEP).args(words.split_whitespace())
    }

    /// Any program, in an environment that has none of the developer's kubeconfig, credentials or settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Invocation {
        Invocation::new(program)
            .dir(self.root())
            .env("PATH", programs::search_path())
            .env("HOME", self.home())
            .env("TMPDIR", self.tmp())
            .env("LOCKSTEP_CACHE_DIR", self.cache())
            .env("GIT_CONFIG_NOSYSTEM", "1")
    }
}

/// A path inside this repository, such as `examples/quickstart`.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
