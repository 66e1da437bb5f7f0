//! `lockstep lock` and `lockstep lock update`

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::context::Context;
use super::input::{Input, InputRequest};
use super::{project, secrets};
use crate::check;
use crate::diagnostic::{Exit, Failure, Finding, Result, count};
use crate::event::Events;
use crate::render::Project;
use crate::resolve::changes::{self, Change, Comparison};
use crate::resolve::update::{self, Excluded, HeldBack, LockRequest, Promotion};
use crate::stack::Rendered;
use crate::stack::config::Config;
use crate::tools;

pub struct Options<'a> {
    pub stack: Option<&'a Path>,
    /// The bundles whose pins move: all if it is empty, none if it is None.
    pub moving: Option<&'a [String]>,
    /// The stack whose pins are taken, and for which bundles: all if there is none.
    pub from: Option<(&'a Path, &'a [String])>,
    /// Nothing is written.
    pub is_check: bool,
    pub skips_images: bool,
    pub uses_mirrors: bool,
    pub summary: Option<SummaryFile<'a>>,
}

pub struct SummaryFile<'a> {
    pub path: &'a Path,
    /// There is one comparison for each change.
    pub format: fn(&Locked, &[Comparison]) -> String,
}

pub struct Locked {
    pub config: Config,
    /// Whether the new lock differs from the old.
    pub has_changed: bool,
    pub is_check: bool,
    /// The stack file that it was promoted from.
    pub from: Option<PathBuf>,
    pub changes: Vec<Change>,
    pub held: Vec<HeldBack>,
    pub excluded: Vec<Excluded>,
    pub warnings: Vec<Finding>,
    /// How many images have no digest.
    pub unpinned: usize,
}

pub async fn run(options: &Options<'_>, context: &Context) -> Result<Locked> {
    let lockfile = project::open(options.stack, None)?.config.lockfile;
    let _turn = context.fetch_in_time(async { Ok(wait_for_turn(&lockfile, &context.events).await) }).await?;
    let (project, rendering) = (project::open(options.stack, None)?, context.rendering());
    let progress = &rendering.sources.registry.progress;
    if let resumed @ 1.. = progress.resume(&lockfile) {
        let digests = count(resumed, "digest");
        context.events.notice(format!("Going on with the {digests} that the last run resolved before it met a limit."));
    }
    let declare = |rendered: &Rendered| secrets::declare(rendered, &context.events);
    if options.uses_mirrors {
        rendering.sources.registry.mirrors.get_or_init(|| project.config.mirrors.clone());
    }
    let from = options.from.map(|(stack, _)| project::open(Some(stack), None)).transpose()?;
    let real = |project: &Project| project.config.lockfile.canonicalize().ok();
    if from.as_ref().and_then(real).is_some_and(|theirs| Some(theirs) == real(&project)) {
        let finding = Finding::error(format!("both stacks have the lock {}", lockfile.display()));
        return Err(finding.hint("name another stack after --from, or give each its own `lockfile`").bad_input());
    }
    let promotion = from.as_ref().zip(options.from).map(|(from, (_, bundles))| Promotion { from, bundles });
    let request =
        LockRequest { moving: options.moving, promotion, skips_images: options.skips_images, declare: &declare };
    let resolution = context.fetch_in_time(update::resolve(&project, &request, &rendering)).await;
    // After a block, the user may push another image before they try again.
    if resolution.as_ref().is_err_and(|failure| failure.exit != Exit::Blocked) && tools::has_met_limit() {
        progress.keep(&lockfile);
    }
    let resolution = resolution?;
    let warnings = check::verdict(resolution.warnings.clone(), &project.config.settings.allow)?;
    let changes = changes::list(&project, &resolution);
    let comparisons = match options.summary {
        Some(_) => {
            context
                .fetch_in_time(async { Ok(changes::objects(&project, &resolution, &changes, &rendering).await) })
                .await?
        }
        None => Vec::new(),
    };
    let locked = Locked {
        is_check: options.is_check,
        from: from.map(|from| from.config.path),
        has_changed: project.locked.as_ref() != Some(&resolution.lock),
        unpinned: resolution.lock.bundles.values().flat_map(|pin| &pin.images).filter(|image| image.unpinned).count(),
        config: project.config,
        changes,
        held: resolution.held,
        excluded: resolution.excluded,
        warnings,
    };
    // The lock comes last, so that no failure leaves it changed.
    if let Some(SummaryFile { path, format }) = &options.summary {
        project::write(path, &format(&locked, &comparisons))?;
    }
    if locked.has_changed && !options.is_check {
        project::write(&locked.config.lockfile, &resolution.lock.to_yaml()?)?;
    }
    context.warn(&locked.warnings);
    Ok(locked)
}

/// Keeps other runs from reading the lockfile until this one has written it, as they would put the old pins back.
/// The file itself is replaced, so its folder is locked. That ends with the process, and some file systems cannot do it.
async fn wait_for_turn(lockfile: &Path, events: &Events) -> Option<File> {
    let path = lockfile.canonicalize().or_else(|_| std::path::absolute(lockfile)).ok()?;
    let folder = File::open(path.ancestors().find(|folder| folder.is_dir())?).ok()?;
    let is_taken = || matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
    if is_taken() {
        events.notice(format!("Waiting for another run that may write {}.", lockfile.display()));
        while is_taken() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    Some(folder)
}

/// `lock --check`
pub async fn check(stack: Option<PathBuf>, context: &Context) -> Result<()> {
    let input = Input::open(InputRequest { stack, ..InputRequest::default() })?;
    input.pinned(context).await.map(drop).map_err(out_of_date)
}

/// Under `--check`, what would block a run means that the pins are out of date.
pub(super) fn out_of_date(failure: Failure) -> Failure {
    if failure.exit == Exit::Blocked { Failure { exit: Exit::OutOfDate, ..failure } } else { failure }
}
