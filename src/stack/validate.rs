//! What the types of the stack file cannot say: which keys go together, and what their text may hold.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::file::{Entry, Helm, ImageRule, PatchRule, ReadyRule, Require};
use super::image::Image;
use super::values;
use crate::diagnostic::{Exit, Failure, Finding, Place, Result};
use crate::manifest::Json;
use crate::manifest::typed::{Document, Lines};
use crate::redact;

pub const FROM_IMAGE: &str = "from-image";
pub const NAME_HINT: &str = "use at most 63 lower-case letters, digits and dashes";
pub(super) const KEYS_HINT: &str = "`lockstep schema` prints every key with its type";
pub(super) const ON_CONFLICT: &str = "finish the merge";

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// A DNS label, which is what Kubernetes asks of a namespace.
pub fn is_name(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// A commit's hash, whole or shortened.
pub fn is_commit(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Without `.` and `..`, by its text alone.
pub fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part != Component::ParentDir || normal.ends_with("..") || !normal.pop() {
            normal.push(part);
        }
    }
    normal
}

/// Gives a place to the findings that have none.
pub fn placed(mut failure: Failure, place: &Place) -> Failure {
    for finding in &mut failure.findings {
        finding.place.get_or_insert_with(|| place.clone());
    }
    failure
}

/// Reads a bundle file.
pub(super) fn bundle_file(file: &str, bytes: &[u8], folder: &Path) -> Result<Entry> {
    let document = Document::new(file, bytes, ON_CONFLICT)?;
    let (mut entry, lines): (Entry, Lines) = (document.typed(KEYS_HINT)?, document.lines());
    entry.folder = folder.into();
    let mut validator = Validator { lines: &lines, errors: Vec::new() };
    validator.entry(&mut entry, &document.tree, "", false);
    validator.finish().map(|()| entry)
}

/// Collects the faults of one file.
pub struct Validator<'a> {
    pub lines: &'a Lines,
    pub errors: Vec<Finding>,
}

impl Validator<'_> {
    pub fn finish(self) -> Result<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(Failure::new(Exit::BadInput, self.errors)) }
    }

    pub fn demand(&mut self, holds: bool, pointer: &str, cause: impl Into<String>, hint: &str) {
        if !holds {
            self.errors.push(Finding::error(redact::text(&cause.into())).at(self.lines.place(pointer)).hint(hint));
        }
    }

    pub fn name(&mut self, name: Option<&str>, pointer: &str, what: &str) {
        let Some(name) = name else { return };
        self.demand(is_name(name), pointer, format!("`{name}` is no valid {what}"), NAME_HINT);
    }

    /// Checks the entry at `at`, and gives its parts their places and their free-form values from `tree`.
    pub fn entry(&mut self, entry: &mut Entry, tree: &Value, at: &str, is_variant: bool) {
        entry.place = Some(self.lines.place(at));
        self.name(entry.name.as_deref(), &format!("{at}/name"), "bundle name");
        self.name(entry.namespace.as_deref(), &format!("{at}/namespace"), "namespace");
        self.source(entry, at);
        self.variant(entry, at, is_variant);
        if let Some(helm) = &mut entry.helm {
            self.helm(helm, &tree["helm"], &format!("{at}/helm"));
        }
        for (position, rule) in entry.images.iter().flatten().enumerate() {
            self.image(rule, &format!("{at}/images/{position}"));
        }
        for (position, rule) in entry.requires.iter_mut().flatten().enumerate() {
            self.require(rule, &format!("{at}/requires/{position}"));
        }
        for (position, rule) in entry.ready.iter_mut().enumerate() {
            self.ready(rule, &tree["ready"][position], &format!("{at}/ready/{position}"));
        }
        for (position, rule) in entry.ignore.iter().enumerate() {
            rule.fields.iter().for_each(|field| self.pointer(field, &format!("{at}/ignore/{position}/fields")));
        }
        for (position, rule) in entry.patches.iter_mut().enumerate() {
            self.patch(rule, &tree["patches"][position], &format!("{at}/patches/{position}"));
        }
        for (position, variant) in entry.versions.iter_mut().enumerate() {
            variant.folder = entry.folder.clone();
            self.entry(variant, &tree["versions"][position], &format!("{at}/versions/{position}"), true);
        }
    }

    fn source(&mut self, entry: &Entry, at: &str) {
        let selectors = given([entry.version.is_some(), entry.reference.is_some(), entry.commit.is_some()]);
        self.demand(selectors <= 1, at, "`version`, `ref` and `commit` exclude each other", "keep one of them");
        let renderers = given([entry.manifests.is_some(), entry.kustomize.is_some(), entry.helm.is_some()]);
        let hint = "keep one of them, and give the other a bundle of its own";
        self.demand(renderers <= 1, at, "`manifests`, `kustomize` and `helm` exclude each other", hint);
        for (key, text) in [("git", &entry.git), ("ref", &entry.reference)] {
            let Some(text) = text else { continue };
            let is_plain = !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control);
            self.demand(
                is_plain,
                &format!("{at}/{key}"),
                format!("`{text}` is no valid `{key}`"),
                "it cannot be empty or start with a dash",
            );
        }
        if let Some(commit) = &entry.commit {
            let hint = "write a commit's hash or `from-image`; a branch or tag goes under `ref`";
            self.demand(
                commit == FROM_IMAGE || is_commit(commit),
                &format!("{at}/commit"),
                format!("`{commit}` is no commit"),
                hint,
            );
        }
        for (key, path) in [("use", &entry.base), ("kustomize", &entry.kustomize)] {
            self.path(path.as_deref(), &format!("{at}/{key}"));
        }
        let is_empty =
            entry.manifests.as_ref().is_some_and(|paths| paths.0.is_empty() || paths.0.contains(&String::new()));
        self.demand(!is_empty, &format!("{at}/manifests"), "`manifests` is empty", "name a file, folder, glob or URL");
    }

    fn path(&mut self, path: Option<&str>, pointer: &str) {
        let Some(path) = path else { return };
        let hint = "name a repository under `git` or `helm.repo`, and a path within it here";
        self.demand(!path.contains("://"), pointer, format!("`{path}` is a URL, and this key takes a path"), hint);
    }

    fn variant(&mut self, entry: &Entry, at: &str, is_variant: bool) {
        if !is_variant {
            let hint = "move it into an item of `versions` or of `requires`";
            return self.demand(entry.when.is_none(), &format!("{at}/when"), "a bundle has no key `when`", hint);
        }
        self.demand(
            entry.when.is_some(),
            at,
            "an item of `versions` needs `when`",
            "add a range, such as when: \"<0.3\"",
        );
        let fixed = [
            ("use", entry.base.is_some()),
            ("name", entry.name.is_some()),
            ("enabled", entry.enabled.is_some()),
            ("git", entry.git.is_some()),
            ("version", entry.version.is_some()),
            ("ref", entry.reference.is_some()),
            ("commit", entry.commit.is_some()),
            ("tag", entry.tag.is_some()),
            ("versions", !entry.versions.is_empty()),
            ("helm/repo", entry.helm.as_ref().is_some_and(|helm| helm.repo.is_some())),
        ];
        for (key, is_set) in fixed {
            self.demand(
                !is_set,
                &format!("{at}/{key}"),
                format!("`{key}` cannot differ by version"),
                "move it up to the bundle",
            );
        }
    }

    fn helm(&mut self, helm: &mut Helm, tree: &Value, at: &str) {
        let whole =
            helm.chart.as_deref().filter(|chart| chart.starts_with("oci://")).and_then(|chart| chart.rsplit_once('/'));
        if let (None, Some((repo, chart))) = (&helm.repo, whole) {
            (helm.repo, helm.chart) = (Some(repo.into()), Some(chart.into()));
        }
        self.path(helm.chart.as_deref(), &format!("{at}/chart"));
        helm.values_files.iter().for_each(|path| self.path(Some(path), &format!("{at}/valuesFiles")));
        if let Some(repo) = &helm.repo {
            let is_url = ["https://", "http://", "oci://"].iter().any(|scheme| repo.starts_with(scheme));
            let hint = "write its URL, starting with https:// or oci://";
            self.demand(is_url, &format!("{at}/repo"), format!("`{repo}` is no chart repository"), hint);
        }
        if let Some(name) = &helm.release_name {
            self.demand(
                name.split('.').all(is_name),
                &format!("{at}/releaseName"),
                format!("`{name}` is no valid release name"),
                NAME_HINT,
            );
        }
        if let Some(values) = &mut helm.values {
            values.0 = tree["values"].clone();
            self.demand(
                values.0.is_object(),
                &format!("{at}/values"),
                "`values` is not a map",
                "write it as in a values.yaml",
            );
        }
        for (path, variable) in
            helm.values_from_env.iter().filter_map(|(path, variable)| Some((path, variable.as_ref()?)))
        {
            let hint = r"write it like auth.password or receivers[0].url, with `\` before a dot or a bracket in a key";
            let cause = format!("`{path}` is no path of a value");
            self.demand(values::is_path(path), &format!("{at}/valuesFromEnv"), cause, hint);
            let is_variable =
                !variable.is_empty() && variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let cause = format!("`{path}` is not followed by the name of an environment variable");
            self.demand(is_variable, &format!("{at}/valuesFromEnv"), cause, "write the name alone, with no $");
        }
    }

    fn image(&mut self, rule: &ImageRule, at: &str) {
        for name in std::iter::once(&rule.name).chain(&rule.replaces) {
            let is_bare = Image::parse(name).is_some_and(|image| image.tag.is_none() && image.digest.is_none());
            let hint = "write it like quay.io/team/operator, and its tag under `tag`";
            self.demand(is_bare, at, format!("`{name}` is no image name"), hint);
        }
        if let Some(tag) = &rule.tag {
            let filled =
                ["{version}", "{commit}", "{shortCommit}"].iter().fold(tag.clone(), |tag, word| tag.replace(word, "0"));
            let hint = "use letters, digits, `.`, `_`, `-`, {version}, {commit} and {shortCommit}";
            self.demand(super::image::is_tag(&filled), &format!("{at}/tag"), format!("`{tag}` is no image tag"), hint);
        }
        let is_left = rule.pin != Some(false) || (rule.tag.is_none() && rule.replaces.is_none());
        self.demand(
            is_left,
            at,
            "`pin: false` leaves an image as it is written",
            "remove `tag` and `replaces`, or change it with a patch",
        );
    }

    fn require(&mut self, rule: &mut Require, at: &str) {
        rule.place = Some(self.lines.place(at));
        let needs = given([rule.bundle.is_some(), rule.api.is_some(), rule.kubernetes.is_some()]);
        self.demand(
            needs == 1,
            at,
            "a requirement has one of `bundle`, `api` and `kubernetes`",
            "write one item for each need",
        );
        let hint = "for the versions of this bundle that have the need, write `when`";
        self.demand(rule.version.is_none() || rule.bundle.is_some(), at, "`version` goes with `bundle`", hint);
    }

    fn ready(&mut self, rule: &mut ReadyRule, tree: &Value, at: &str) {
        if let Some(equals) = &mut rule.equals {
            equals.0 = tree["equals"].clone();
        }
        let ways = given([rule.condition.is_some(), rule.field.is_some(), rule.wait == Some(false)]);
        let cause = "a `ready` rule has one of `condition`, `field` with `equals`, and `wait: false`";
        self.demand(ways == 1 && rule.field.is_some() == rule.equals.is_some(), at, cause, "keep one of them");
        rule.field.iter().for_each(|field| self.pointer(field, &format!("{at}/field")));
    }

    fn pointer(&mut self, field: &str, at: &str) {
        self.demand(
            field.starts_with('/'),
            at,
            format!("`{field}` is no JSON pointer"),
            "write it like /spec/replicas",
        );
    }

    fn patch(&mut self, rule: &mut PatchRule, tree: &Value, at: &str) {
        rule.place = Some(self.lines.place(at));
        let ways = given([rule.merge.is_some(), rule.json.is_some(), rule.delete]);
        self.demand(
            ways == 1,
            at,
            "a patch has one of `merge`, `json` and `delete: true`",
            "write one item for each change",
        );
        if let Some(merge) = &mut rule.merge {
            merge.0 = tree["merge"].clone();
            self.demand(
                merge.0.is_object(),
                &format!("{at}/merge"),
                "`merge` is not a map",
                "write the fields to set, such as {spec: {replicas: 2}}",
            );
        }
        if let Some(json) = &mut rule.json {
            json.0 = tree["json"].clone();
            let is_patch = serde_json::from_value::<json_patch::Patch>(json.0.clone()).is_ok();
            let hint = "write it like [{op: replace, path: /spec/replicas, value: 2}]";
            self.demand(is_patch, &format!("{at}/json"), "`json` is not a list of JSON patch operations", hint);
        }
        if rule.live {
            self.demand(!rule.delete, at, "a live patch cannot delete", "lockstep deletes only what it installed");
            self.demand(
                !repeats(tree["json"].items()),
                &format!("{at}/json"),
                "this live patch takes an item out of a list by position, so each run would take another",
                "put a test of that item first, such as {op: test, path: /spec/ports/0/name, value: old}",
            );
            let is_one = rule.target.kind.is_some() && rule.target.name.is_some();
            self.demand(
                is_one,
                &format!("{at}/target"),
                "a live patch must name one object",
                "give the target a `kind` and a `name`",
            );
        }
    }
}

/// Whether a JSON patch removes or moves a list's item that no earlier `test` identifies.
fn repeats(operations: &[Value]) -> bool {
    operations.iter().enumerate().any(|(position, operation)| {
        let item = match operation["op"].text() {
            "remove" => operation["path"].text(),
            "move" => operation["from"].text(),
            _ => return false,
        };
        let identifies = |test: &Value| {
            let (tested, item) = (format!("{}/", test["path"].text()), format!("{item}/"));
            test["op"] == "test" && (tested.starts_with(&item) || item.starts_with(&tested))
        };
        item.rsplit('/').next().is_some_and(|last| last.parse::<usize>().is_ok())
            && !operations[..position].iter().any(identifies)
    })
}

fn given<const N: usize>(keys: [bool; N]) -> usize {
    keys.into_iter().filter(|is_set| *is_set).count()
}
