//! What a stack is made of: the stack files that it extends, and the bundle files that its entries use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::catalog;
use super::file::{Entry, StackFile};
use super::image::Mirrors;
use super::validate::{self, KEYS_HINT, ON_CONFLICT, Validator};
use crate::diagnostic::{Failure, Finding, Place, Result, abridge, nearest};
use crate::manifest::typed::{Document, Lines};

pub const FILE_NAME: &str = "lockstep.yaml";
const MOST_DEPTH: usize = 8;

/// Gives the bytes of a stack file or a bundle file.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Result<Vec<u8>>;

/// One stack file, validated.
pub struct Layer {
    pub path: PathBuf,
    pub file: StackFile,
    pub lines: Lines,
}

impl Layer {
    fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let document = Document::new(&path.display().to_string(), bytes, ON_CONFLICT)?;
        if document.tree.get("apiVersion").is_some() {
            let finding = Finding::error(format!("{} is a manifest, not a stack file", path.display()));
            return Err(finding.hint("name manifests with -f").bad_input());
        }
        let (mut file, lines): (StackFile, Lines) = (document.typed(KEYS_HINT)?, document.lines());
        let mut validator = Validator { lines: &lines, errors: Vec::new() };
        validator.name(file.name.as_deref(), "/name", "stack name");
        validator.name(file.state_namespace.as_deref(), "/stateNamespace", "namespace");
        let is_local = file.extends.as_ref().is_none_or(|base| !base.is_empty() && !base.contains("://"));
        validator.demand(
            is_local,
            "/extends",
            "`extends` is no path",
            "name a stack file or its folder, such as ../base",
        );
        for (position, entry) in file.bundles.iter_mut().enumerate() {
            entry.folder = folder_of(path).into();
            validator.entry(entry, &document.tree["bundles"][position], &format!("/bundles/{position}"), false);
        }
        for (from, to) in &file.mirrors {
            let hint =
                "write a registry or the start of a name, with no https://, such as quay.io: registry.example.com/quay";
            let is_mirror = Mirrors::default().insert(from, to);
            validator.demand(is_mirror, "/mirrors", format!("`{from}: {to}` is no mirror"), hint);
        }
        validator.finish().map(|()| Self { path: path.into(), file, lines })
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

/// The stack file and those that it extends, the innermost base first.
pub fn files(path: &Path, bytes: &[u8], read: Reader<'_>) -> Result<Vec<Layer>> {
    let mut all = vec![Layer::parse(path, bytes)?];
    while let Some(base) = &all[0].file.extends {
        let (place, named) = (all[0].lines.place("/extends"), folder_of(&all[0].path).join(base));
        let inside = named.join(FILE_NAME);
        let (path, bytes) = match (read(&inside), read(&named)) {
            (Ok(bytes), _) => (inside, bytes),
            (_, Ok(bytes)) => (named, bytes),
            (Err(of_folder), Err(of_file)) => {
                return Err(validate::placed(if is_yaml(base) { of_file } else { of_folder }, &place));
            }
        };
        let again = all.iter().position(|layer| validate::normal(&layer.path) == validate::normal(&path));
        if let Some(start) = again.or((all.len() >= MOST_DEPTH).then_some(all.len() - 1)) {
            let cause =
                if again.is_some() { "leads in a circle".into() } else { format!("is nested {MOST_DEPTH} deep") };
            let step = |layer: &Layer| {
                format!("{} extends {}", layer.lines.place("/extends"), layer.file.extends.as_deref().unwrap_or(""))
            };
            let notes = all[..=start].iter().rev().map(step).collect();
            let finding = Finding { notes, ..Finding::error(format!("`extends: {base}` {cause}")) };
            return Err(finding.at(place).hint("remove `extends` from the file that is the base").bad_input());
        }
        all.insert(0, Layer::parse(&path, &bytes)?);
    }
    Ok(all)
}

/// The bundle that each entry of one file is for.
pub fn entry_names(path: &Path, bytes: &[u8], read: Reader<'_>) -> Result<Vec<Option<String>>> {
    let name = |entry: Entry| Ok(name_of(&uses(entry, read, 0)?).map(String::from));
    Layer::parse(path, bytes)?.file.bundles.into_iter().map(name).collect()
}

/// For each bundle that is enabled, its entries from the innermost `use` to the outermost stack file's.
pub fn bundles(files: &[Layer], read: Reader<'_>) -> Result<Vec<Vec<Entry>>> {
    let mut all = Vec::<Vec<Entry>>::new();
    for (depth, layer) in files.iter().enumerate() {
        let mut names = BTreeSet::new();
        for mut entries in Failure::collect(layer.file.bundles.iter().map(|entry| uses(entry.clone(), read, 0)))? {
            let place = entries.last().and_then(|entry| entry.place.clone()).unwrap_or_else(|| layer.lines.place(""));
            let Some(name) = name_of(&entries).map(String::from) else {
                all.push(entries);
                continue;
            };
            if !names.insert(name.clone()) {
                let finding = Finding::error(format!("two bundles are named {name}"));
                return Err(finding.at(place).hint("give one of them another `name`").bad_input());
            }
            match all.iter_mut().find(|below| name_of(below) == Some(&name)) {
                Some(below) => {
                    // To `use` the same again would undo what the base has set.
                    let file = |entry: &Entry| Some(validate::normal(Path::new(&*entry.place.as_ref()?.file)));
                    entries.retain(|entry| below.iter().all(|known| file(known) != file(entry)));
                    below.extend(entries);
                }
                None if depth > 0 && !entries.iter().any(has_source) => {
                    return Err(unmatched(&name, &all, &files[depth - 1]).at(place).bad_input());
                }
                None => all.push(entries),
            }
        }
    }
    all.retain(|entries| entries.iter().rev().find_map(|entry| entry.enabled) != Some(false));
    Ok(all)
}

pub(super) fn name_of(entries: &[Entry]) -> Option<&str> {
    entries.iter().rev().find_map(|entry| entry.name.as_deref())
}

fn has_source(entry: &Entry) -> bool {
    entry.manifests.is_some()
        || entry.kustomize.is_some()
        || entry.helm.as_ref().is_some_and(|helm| helm.chart.is_some())
        || entry.patches.iter().any(|patch| patch.live)
        || entry.versions.iter().any(has_source)
}

fn unmatched(name: &str, known: &[Vec<Entry>], base: &Layer) -> Finding {
    let names = Vec::from_iter(known.iter().filter_map(|entries| name_of(entries)));
    let has = if names.is_empty() { "no bundles".into() } else { abridge(&names, 20) };
    Finding::error(format!("bundle {name} matches none that this file inherits, and has no source"))
        .note(format!("{} has {has}", base.lines.place("/bundles")))
        .hint(match nearest(name, names) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "correct its `name`, or add `use`, `manifests`, `kustomize` or `helm`".into(),
        })
}

fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

/// Whether `use` names a file, not a built-in bundle.
pub fn is_path(base: &str) -> bool {
    base.contains('/') || is_yaml(base)
}

/// What the entry uses, and then the entry.
fn uses(top: Entry, read: Reader<'_>, depth: usize) -> Result<Vec<Entry>> {
    let Some(base) = &top.base else { return Ok(vec![top]) };
    let place = top.place.clone().unwrap_or_else(|| Place::file(FILE_NAME));
    if depth >= MOST_DEPTH {
        let finding = Finding::error(format!("`use: {base}` is nested more than {MOST_DEPTH} deep"));
        return Err(finding.at(place).hint("check that no bundle file uses itself").bad_input());
    }
    let below = if is_path(base) {
        let path = top.folder.join(base);
        let bytes = read(&path).map_err(|failure| validate::placed(failure, &place))?;
        let mut below = validate::bundle_file(&path.display().to_string(), &bytes, folder_of(&path))?;
        if below.name.is_none() && below.base.is_none() {
            below.name = path.file_stem().map(|stem| stem.to_string_lossy().into());
        }
        below
    } else {
        catalog::base(base).ok_or_else(|| catalog::unknown(base).at(place).bad_input())??
    };
    let mut all = uses(below, read, depth + 1)?;
    all.push(top);
    Ok(all)
}
