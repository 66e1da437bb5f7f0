//! `lockstep render --output-dir`

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::context::Context;
use super::input::Input;
use super::{graph, origin, project};
use crate::check;
use crate::diagnostic::{Check, Failure, Finding, Result, abridge};
use crate::interop::export::index::{self, Engine, Index, Subject};
use crate::interop::export::{self, Folder, LeftOut, Location};
use crate::manifest::{self, Id, text};
use crate::redact;
use crate::source::files;
use crate::stack::{Stack, validate};

pub struct ExportRequest {
    pub folder: PathBuf,
    pub engine: Option<Engine>,
    pub only: Vec<String>,
    /// Where the engine will find the folder, as far as git here cannot tell.
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub path: Option<String>,
}

#[derive(Default)]
pub struct Exported {
    pub written: Vec<String>,
    pub unchanged: usize,
    pub removed: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// Objects that have left, and that the engine will not delete.
    pub kept: Vec<Id>,
}

pub async fn run(input: &Input, request: &ExportRequest, context: &Context) -> Result<Exported> {
    let (root, mut only) = (&request.folder, request.only.clone());
    only.sort();
    let subject = Subject { name: input.name().map(String::from), engine: request.engine, only };
    if request.engine.is_some() && !subject.name.as_deref().is_some_and(validate::is_name) {
        return Err(Finding::error("the engine's objects need the stack's name")
            .hint("give one with --name")
            .bad_input());
    }
    let earlier = read_index(root, &subject)?;
    let mut rendered = input.with_secrets(context).await?;
    let hooks = if request.engine.is_some() { export::run_upgrade_hooks_always(&mut rendered) } else { Vec::new() };
    if !hooks.is_empty() {
        let hooks = abridge(hooks, 5);
        context.events.notice(format!("An engine cannot tell an upgrade, so these run on a first sync too: {hooks}"));
    }
    let (stack, graph) = graph::with_graph(input.assemble_offline(rendered)?, context)?;
    let location = locate(request, context).await;
    let folder = Folder::new(&stack, &graph, subject, &location, &earlier);
    check::verdict(losses(root, &stack, &folder, &earlier), &stack.settings.allow)?;
    write(root, folder, &earlier)
}

fn read_index(root: &Path, subject: &Subject) -> Result<Index> {
    let path = root.join(index::FILE_NAME);
    if !path.exists() {
        return Ok(Index::default());
    }
    let (shown, bytes) = (path.display().to_string(), files::read(&path)?);
    let index = Index::parse(&shown, &text::decode(&shown.as_str().into(), &bytes).map_err(Finding::bad_input)?)?;
    if index.subject != *subject {
        let finding = Finding::error(format!("{} holds an export with another name, --for or --only", root.display()));
        let hint = "give each export a folder of its own: an engine would delete what this one took away";
        return Err(finding.note(format!("{shown} says which")).hint(hint).bad_input());
    }
    Ok(index)
}

async fn locate(request: &ExportRequest, context: &Context) -> Location {
    let folder = validate::normal(&std::path::absolute(&request.folder).unwrap_or_default());
    let above = folder.ancestors().find(|above| above.is_dir()).unwrap_or(&folder);
    let git = async |words: &[&str]| Some(origin::git(request.engine.map(|_| above)?, words).await?.trim().to_owned());
    let below = folder.strip_prefix(above).unwrap_or(&folder).display();
    let within = git(&["rev-parse", "--show-prefix"]).await.map(|prefix| format!("{prefix}{below}"));
    let remote = git(&["remote", "get-url", "origin"]).await;
    // The user of an SSH address is no credential.
    let public = |url: String| if url.starts_with("http") { redact::url(&url) } else { url };
    let repository = request.repository.clone().or(remote).map(public);
    let path = request.path.clone().or(within);
    let lacks_repository = request.engine == Some(Engine::Argocd) && repository.is_none();
    if request.engine.is_some() && (path.is_none() || lacks_repository) {
        let message = format!("git cannot tell where the engine will find {}", request.folder.display());
        context.events.warn(Finding::warning(Check::NotExported, message).hint("say so with --repo and --path"));
    }
    let path = path.unwrap_or_else(|| folder.file_name().unwrap_or_default().display().to_string());
    let path = validate::normal(Path::new(&path)).display().to_string().trim_matches('/').to_owned();
    Location { repository, is_named: request.repository.is_some(), branch: request.branch.clone(), path }
}

fn losses(root: &Path, stack: &Stack, folder: &Folder, earlier: &Index) -> Vec<Finding> {
    let scaled = earlier.files.iter().filter_map(|(path, record)| {
        let object = stack.objects.get(record.object.as_ref().filter(|id| id.kind == "StatefulSet")?)?;
        let exported = manifest::read_values(path, &fs::read(root.join(path)).ok()?).ok()?.pop()?;
        export::lost_claims(object, &exported, &root.join(path).display().to_string())
    });
    let empty = stack.findings.iter().filter(|finding| finding.check == Some(Check::EmptyFile) && folder.has_removals);
    let empty = empty.map(|finding| Finding {
        place: finding.place.clone(),
        ..Finding::blocked(Check::EmptyFile, "objects would leave the folder while an input file is empty")
            .hint("restore the file, or remove it")
    });
    let is_exported = |id: &Id| earlier.files.values().any(|one| one.object.as_ref() == Some(id) && !one.keep);
    let withdrawn = folder.left_out.iter().filter(|one| one.fields.is_empty() && is_exported(&one.id));
    let withdrawn = withdrawn.filter_map(|LeftOut { id, reason, .. }| {
        let finding = Finding::blocked(Check::NotExported, format!("{id} would leave the folder, and be deleted"));
        Some(stack.objects.get(id)?.blame(finding).note(reason).hint("have it take that value from a Secret"))
    });
    scaled.chain(empty).chain(withdrawn).collect()
}

/// The index lists a file before it is written, and until it is removed, so a killed run leaves none behind.
fn write(root: &Path, folder: Folder, earlier: &Index) -> Result<Exported> {
    let Folder { files, index, left_out, kept, .. } = folder;
    // A checkout may have other line endings.
    let is_there =
        |path: &str, text: &str| fs::read_to_string(root.join(path)).is_ok_and(|found| found.lines().eq(text.lines()));
    let written =
        Vec::from_iter(files.iter().filter(|(path, text)| !is_there(path, text)).map(|(path, _)| path.clone()));
    let removed = Vec::from_iter(earlier.files.keys().filter(|path| !files.contains_key(*path)).cloned());
    let is_foreign = |path: &&String| {
        let mut links = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
        links.any(|part| root.join(part).is_symlink())
            || (!earlier.files.contains_key(*path) && root.join(path).exists())
    };
    let foreign = Vec::from_iter(written.iter().chain(&removed).filter(is_foreign));
    if !foreign.is_empty() {
        let message = format!("{} has files or links that no export wrote: {}", root.display(), abridge(foreign, 5));
        return Err(Finding::error(message).hint("move them away, or export to another folder").bad_input());
    }
    let save = |index: &Index| match is_there(index::FILE_NAME, &index.text()) {
        true => Ok(()),
        false => project::write(&root.join(index::FILE_NAME), &index.text()),
    };
    save(&Index { files: earlier.files.clone().into_iter().chain(index.files.clone()).collect(), ..index.clone() })?;
    for (path, text) in written.iter().filter_map(|path| Some((root.join(path), files.get(path)?))) {
        let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        made.map_err(|error| unwritable(&path, &error))?;
    }
    for path in &removed {
        match fs::remove_file(root.join(path)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unwritable(&root.join(path), &error)),
            // Only an empty folder can be removed so.
            _ => Path::new(path).ancestors().skip(1).for_each(|above| drop(fs::remove_dir(root.join(above)))),
        }
    }
    save(&index)?;
    Ok(Exported { unchanged: files.len() - written.len(), written, removed, left_out, kept })
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    let finding = Finding::error(format!("cannot change {}: {error}", path.display()));
    finding.hint("check the folder's permissions and free space, and export again").failed()
}
