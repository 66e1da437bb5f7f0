//! What can be learnt from a chart's files without running helm.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use regex::Regex;

use super::mentions::ApiMentions;
use crate::diagnostic::{Finding, Result};
use crate::manifest::{MOST_BYTES, hook};
use crate::source::cache;
use crate::source::files::{self, Text};
use crate::source::sops::Encrypted;

const MOST_DEPTH: usize = 16;
/// A chart without such a word cannot depend on what it stands for.
const TELLING: [&str; 11] = [
    "APIVersions",
    "Capabilities",
    "IsInstall",
    "IsUpgrade",
    "bcrypt",
    "htpasswd",
    "kubeVersion",
    "lookup",
    "sha1sum",
    "sha256sum",
    "sha512sum",
];

#[derive(Default)]
pub struct Contents {
    /// The files in its own `crds/`.
    pub crds: Vec<Text>,
    /// Those in the `crds/` of its subcharts.
    pub inner_crds: Vec<Text>,
    /// Its templates and values, and those of the charts in it.
    pub text: String,
    /// Such as its README, which counts only if a template could read it.
    documents: Vec<(PathBuf, Vec<u8>)>,
    /// The files that only point into Git LFS.
    pointers: Vec<PathBuf>,
    /// A `values.yaml` that SOPS has encrypted.
    encrypted: Option<PathBuf>,
    /// Those of [`TELLING`] that are in any file, since a template may render another file as one.
    pub words: BTreeSet<&'static str>,
    pub has_notes: bool,
    pub api_mentions: ApiMentions,
    /// A hash of each file with its name.
    files: BTreeSet<String>,
    size: usize,
}

impl Contents {
    /// `chart` is a folder or an archive.
    pub fn read(chart: &Path, shown: &str) -> Result<Self> {
        let mut contents = Self::default();
        if chart.is_dir() && !files::is_chart(chart) {
            let finding = Finding::error(format!("{shown} holds no Chart.yaml"));
            return Err(finding.hint("`chart` is the chart's folder, or with `repo` its name").bad_input());
        }
        let read = match chart.is_dir() {
            true => contents.folder(chart, Path::new(""), 0),
            false => std::fs::File::open(chart).and_then(|mut file| contents.archive(&mut file, Path::new(""), 0)),
        };
        read.map_err(|error| files::unreadable(format!("the chart {shown}"), &error))?;
        for (name, bytes) in std::mem::take(&mut contents.documents) {
            if contents.may_read(&name) && !name.ends_with("Chart.lock") {
                contents.note(&name, &bytes);
            }
        }
        if let Some(file) = &contents.encrypted {
            let message =
                format!("{} in the chart {shown} is encrypted, and helm would read it as it is", file.display());
            return Err(Finding::error(message).hint("rename it, and name it under `valuesFiles`").bad_input());
        }
        match contents.pointers.iter().find(|file| contents.may_read(file)) {
            Some(file) => Err(files::lfs_pointer(format!("{} in the chart {shown}", file.display()))),
            None => Ok(contents),
        }
    }

    /// Whether helm or a template could read a file. A picture for the chart's page is no reason to refuse it.
    fn may_read(&self, file: &Path) -> bool {
        let parts = Vec::from_iter(file.iter().map(|part| part.to_string_lossy()));
        let is_helms = |part: &str| ["templates", "crds", "values.yaml", "values.schema.json"].contains(&part);
        let Some((name, folders)) = parts.split_last() else { return false };
        let wild = file.extension().map(|extension| format!("*.{}", extension.display()));
        let mut signs =
            folders.iter().map(|folder| format!("{folder}/")).chain(wild).chain([name.to_string(), "\"*".into()]);
        let uses = Vec::from_iter(self.text.lines().filter(|line| line.contains(".Files")));
        // A name that is not written out could be any.
        let is_named = |sign: String| uses.iter().any(|line| line.contains(&sign) || !line.contains('"'));
        parts.iter().any(|part| is_helms(part))
            || (name.ends_with(".tgz") && !folders.is_empty())
            || signs.any(is_named)
    }

    /// The same wherever the chart is, and however it is packed.
    pub fn digest(&self) -> String {
        cache::sha256(String::from_iter(self.files.iter().cloned()).as_bytes())
    }

    /// Whether two renderings within one second could hide a value that changes.
    pub fn reads_the_clock(&self) -> bool {
        Regex::new(r"\{\{(?:[^}]*[\s(|])?now\b").is_ok_and(|pattern| pattern.is_match(&self.text))
    }

    /// Helm leaves such a hook out of its output, so only the templates can show it.
    pub fn unknown_hooks(&self, holder: &str) -> Vec<Finding> {
        let pattern = Regex::new(r#"(?m)^[ "']*helm\.sh/hook["']?: *["']?([A-Za-z_, -]+)["' \r]*$"#);
        let annotations = pattern.iter().flat_map(|pattern| pattern.captures_iter(&self.text));
        annotations.filter_map(|found| hook::unknown_event(holder, &found[1])).collect()
    }

    fn folder(&mut self, root: &Path, inside: &Path, depth: usize) -> io::Result<()> {
        for entry in root.join(inside).read_dir()? {
            let name = inside.join(entry?.file_name());
            let path = root.join(&name);
            // It also ends a loop of links.
            self.count(name.as_os_str().len() + 4096)?;
            if path.is_dir() && depth < MOST_DEPTH && !name.ends_with(".git") {
                self.folder(root, &name, depth + 1)?;
            } else if path.is_file() {
                self.file(&name, &mut std::fs::File::open(path)?, depth)?;
            }
        }
        Ok(())
    }

    fn archive(&mut self, archive: &mut dyn Read, above: &Path, depth: usize) -> io::Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let mut entry = entry?;
            let name = above.join(entry.path()?.components().skip(1).collect::<PathBuf>());
            self.file(&name, &mut entry, depth)?;
        }
        Ok(())
    }

    fn file(&mut self, name: &Path, content: &mut dyn Read, depth: usize) -> io::Result<()> {
        let bytes = files::read_bounded(content)?;
        self.count(bytes.len())?;
        if files::is_lfs_pointer(&bytes) {
            self.pointers.push(name.into());
            return Ok(());
        }
        if is_in(name, "charts") && name.extension().is_some_and(|extension| extension == "tgz") && depth < MOST_DEPTH {
            return self.archive(&mut &bytes[..], name, depth + 1);
        }
        if name.extension().is_some_and(|extension| extension == "md" || extension == "lock")
            && !is_in(name, "templates")
            && !is_in(name, "files")
        {
            self.documents.push((name.into(), bytes));
            return Ok(());
        }
        self.note(name, &bytes);
        let is_defaults =
            name.ends_with("values.yaml") && name.ancestors().nth(2).is_none_or(|above| above.ends_with("charts"));
        if is_defaults && Encrypted::recognise(&Text { name: String::new(), bytes: bytes.clone() }).is_some() {
            self.encrypted = Some(name.into());
        }
        if name.starts_with("crds") && files::is_manifest(name) {
            self.crds.push(Text { name: name.display().to_string(), bytes });
        } else if name.starts_with("charts")
            && is_in(name, "crds")
            && !is_in(name, "templates")
            && files::is_manifest(name)
            && !name.ends_with("values.yaml")
            && !name.ends_with("Chart.yaml")
        {
            self.inner_crds.push(Text { name: name.display().to_string(), bytes });
        } else if is_in(name, "templates") || name.ends_with("values.yaml") {
            self.text += &String::from_utf8_lossy(&bytes);
        }
        Ok(())
    }

    /// A file that the output may depend on.
    fn note(&mut self, name: &Path, bytes: &[u8]) {
        self.files.insert(format!("{} {}\n", name.display(), cache::sha256(bytes)));
        let text = String::from_utf8_lossy(bytes);
        let is_template =
            (is_in(name, "templates") || !is_in(name, "crds")) && (text.contains("{{") || name.ends_with("Chart.yaml"));
        self.words.extend(TELLING.into_iter().filter(|word| is_template && text.contains(word)));
        if is_template || name.ends_with("values.yaml") {
            self.api_mentions.read(&text);
        }
        self.has_notes |= name == Path::new("templates/NOTES.txt");
    }

    fn count(&mut self, bytes: usize) -> io::Result<()> {
        self.size += bytes;
        if self.size <= MOST_BYTES {
            Ok(())
        } else {
            Err(io::Error::other(format!("it is larger than {} MiB", MOST_BYTES >> 20)))
        }
    }
}

fn is_in(name: &Path, folder: &str) -> bool {
    name.components().any(|part| part.as_os_str() == folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_changes_the_digest_only_if_a_template_reads_it() {
        let chart = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            std::fs::create_dir_all(chart.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(chart.path().join(name), text).unwrap();
            Contents::read(chart.path(), "chart").unwrap().digest()
        };
        write("Chart.yaml", "name: shop");
        write("templates/page.yaml", r#"a: {{ .Files.Get "pages/home.md" }}"#);
        let first = write("pages/home.md", "one");
        assert_eq!(write("README.md", "one"), first);
        assert_ne!(write("pages/home.md", "two"), first);
    }
}
