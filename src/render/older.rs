//! A stack at the pins of an earlier lock, for comparison. The lock need not fit: its pins are used as far as they go.

use super::apis::{self};
use super::input::RenderInput;
use super::pinned;
use super::project::Project;
use super::renderers::RenderContext;
use super::{order, stale};
use crate::diagnostic::{Check, Failure, Finding, Result};
use crate::lockfile::{Lockfile, Pin, SourcePin};
use crate::stack::Rendered;
use crate::stack::definition::{Definition, Origin, Remote};

pub const OTHER_SETTINGS: &str =
    "with today's paths, values and renderer, it does not render as it did when it was locked";

pub struct Older {
    pub rendered: Rendered,
    /// The bundles that could not be rendered at all.
    pub unknown: Vec<String>,
    /// One for each bundle whose old objects are unknown or uncertain.
    pub doubts: Vec<Finding>,
}

pub async fn load(project: &Project, lock: &Lockfile, context: &RenderContext) -> Result<Older> {
    let rendered = Rendered { settings: project.config.settings.clone(), ..Rendered::default() };
    let mut older = Older { rendered, unknown: Vec::new(), doubts: Vec::new() };
    for name in lock.bundles.keys().filter(|name| project.config.bundle(name).is_none()) {
        older.doubt(name, "it has left the stack, and the next install prunes its objects".into());
    }
    let inputs =
        project.config.bundles.iter().filter_map(|bundle| input(project, bundle, lock.bundles.get(&bundle.name)));
    let inputs = Failure::collect(inputs)?;
    let declared = apis::declared(&project.config.settings, inputs.iter().map(|input| &input.recipe.bundle));
    let outputs = order::render_all(&inputs, context, &declared).await?;
    for (input, output) in inputs.into_iter().zip(outputs) {
        match output {
            Ok((mut output, _)) => {
                if output.hash.as_deref() != input.pin.rendered() {
                    older.doubt(input.name(), OTHER_SETTINGS.into());
                }
                pinned::pin_leniently(project, &input, &mut output.objects)?;
                older.rendered.bundles.push((input.recipe.bundle, output.objects));
            }
            Err(failure) => {
                older.doubt(input.name(), cause(&failure));
                older.unknown.push(input.name().into());
            }
        }
    }
    Ok(older)
}

impl Older {
    fn doubt(&mut self, bundle: &str, why: String) {
        let finding = Finding::warning(Check::NotCompared, format!("changes in bundle {bundle} may be missing here"));
        self.doubts
            .push(finding.note(why).hint("--from-stack compares with the whole earlier stack, not only its lock"));
    }
}

pub fn cause(failure: &Failure) -> String {
    failure.findings.iter().map(|finding| &*finding.message).collect::<Vec<&str>>().join("; ")
}

/// The input for a pin that the stack may no longer allow. None if the pin has no source to render.
pub fn input(project: &Project, definition: &Definition, pin: Option<&Pin>) -> Option<Result<RenderInput>> {
    let (pin, mut definition) = (pin.cloned().unwrap_or_default(), definition.clone());
    let is_same_origin = stale::is_from(&definition.origin, &pin.source);
    match (&mut definition.origin, &pin.source) {
        (Origin::Here { version }, SourcePin::Local(local)) => *version = local.version.clone().or(version.take()),
        _ if is_same_origin => {}
        (Origin::Git { remote, .. }, SourcePin::Git(git)) => {
            *remote = Remote::new(&git.repository, project.config.path.parent()?)
        }
        (Origin::Chart { repo, chart, .. }, SourcePin::Chart(pinned)) => {
            (*repo, *chart) = pinned.chart.rsplit_once('/').map(|(repo, chart)| (repo.into(), chart.into()))?
        }
        _ => return None,
    }
    let is_unlocked = |input: &RenderInput| input.pin.source.files().is_empty() && input.recipe.urls().next().is_some();
    Some(RenderInput::new(project, &definition, pin)).filter(|input| !input.as_ref().is_ok_and(is_unlocked))
}
