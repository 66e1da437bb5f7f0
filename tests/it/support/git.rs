//! A real git repository that stands in for an upstream.

use std::fs;
use std::path::{Path, PathBuf};

use super::Workspace;

pub struct Repository<'a> {
    work: &'a Workspace,
    pub path: PathBuf,
}

impl<'a> Repository<'a> {
    /// Empty, on the branch `main`, and outside the folder where commands run.
    pub fn new(work: &'a Workspace, name: &str) -> Self {
        let repository = Self { work, path: work.home().join("upstream").join(name) };
        fs::create_dir_all(&repository.path).unwrap();
        repository.git("init --initial-branch=main");
        repository
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    /// Runs git with `words` split at spaces, and returns what it printed.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        let git = self.work.command("git").dir(&self.path).args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
        ]);
        git.args(words.split_whitespace()).run().succeeds().stdout.trim().into()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Copies a file or folder in.
    pub fn copy(&self, from: &Path, to: &str) -> &Self {
        fs::create_dir_all(self.path.join(to).parent().unwrap()).unwrap();
        self.work.command("cp").arg("-R").arg(from).arg(self.path.join(to)).run().succeeds();
        self.work.command("chmod").args(["-R", "u+w"]).arg(self.path.join(to)).run().succeeds();
        self
    }

    /// Commits everything, and returns the hash.
    pub fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit --allow-empty --message=change");
        self.git("rev-parse HEAD")
    }

    /// Commits everything with a fixed author and date, and makes git find the repository at `url`. So a lock that is
    /// kept as a sample can name both the commit and the URL.
    pub fn publish_as(&self, url: &str) -> &Self {
        self.git("add --all");
        let words = "-c user.name=a -c user.email=a@example.com commit -m a".split(' ');
        let (commit, date) = (self.work.command("git").dir(&self.path).args(words), "1700000000 +0000");
        commit.env("GIT_AUTHOR_DATE", date).env("GIT_COMMITTER_DATE", date).run().succeeds();
        self.work.write("../home/.gitconfig", format!("[url \"{}\"]\ninsteadOf = {url}\n", self.url()));
        self
    }

    /// Commits everything under an annotated tag, which moves if it exists. Returns the commit's hash.
    pub fn release(&self, tag: &str) -> String {
        let commit = self.commit();
        self.git(&format!("tag --force --message=release {tag}"));
        commit
    }
}
