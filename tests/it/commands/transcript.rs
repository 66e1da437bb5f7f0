//! A record of commands, without what differs from one run to the next.

use std::fmt::Write;

use regex::Regex;

use crate::support::{Cluster, Invocation, Workspace};

const FILTERS: &[(&str, &str)] = &[
    // Whether there is anything to wait for, and what takes longest, depends on the machine's load.
    (r"(?m)^[\w-]+: waiting for .*\n", ""),
    (r"(?m)^Critical path: .*", "Critical path: [path]"),
    (r#"(?s)"criticalPath": \[\n.*?\]"#, r#""criticalPath": [path]"#),
    (r"\b\d+\.\ds\b", "[time]"),
    (r#""seconds": [\d.]+"#, r#""seconds": [time]"#),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[uid]"),
];

pub struct Transcript<'a> {
    work: &'a Workspace,
    cluster: Option<&'a Cluster>,
    /// Text to replace, and what with.
    masks: Vec<(String, String)>,
    text: String,
}

impl<'a> Transcript<'a> {
    pub fn new(work: &'a Workspace) -> Self {
        let folder = work.root().parent().unwrap().display().to_string();
        Self { work, cluster: None, masks: vec![(regex::escape(&folder), "[temp]".into())], text: String::new() }
    }

    pub fn on(work: &'a Workspace, cluster: &'a Cluster) -> Self {
        Self { cluster: Some(cluster), ..Self::new(work) }
    }

    /// Replaces whatever matches a regular expression.
    pub fn mask(&mut self, pattern: &str, replacement: &str) {
        self.masks.push((pattern.into(), replacement.into()));
    }

    pub fn run(&mut self, words: &str) {
        self.run_with(words, |command| command);
    }

    /// Runs it for text, and then for JSON.
    pub fn run_both(&mut self, words: &str) {
        self.run(words);
        self.run(&format!("{words} -o json"));
    }

    pub fn run_with(&mut self, words: &str, adjust: impl FnOnce(Invocation) -> Invocation) {
        let command = self.cluster.into_iter().fold(self.work.lockstep(words), Invocation::on);
        let run = adjust(command).run();
        writeln!(self.text, "$ lockstep {words}\nexit {}", run.code).unwrap();
        writeln!(self.text, "--- stdout\n{}--- stderr\n{}", run.stdout, run.stderr).unwrap();
    }

    pub fn show_file(&mut self, file: &str) {
        writeln!(self.text, "$ cat {file}\n{}", self.work.read(file)).unwrap();
    }

    /// Compares what has been recorded with `snapshots/NAME.snap`, and starts afresh.
    pub fn assert_matches(&mut self, name: &str) {
        let masks = self.masks.iter().map(|(pattern, replacement)| (pattern.as_str(), replacement.as_str()));
        let mut text = std::mem::take(&mut self.text);
        for (pattern, replacement) in masks.chain(FILTERS.iter().copied()) {
            text = Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned();
        }
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, text);
        });
    }
}
