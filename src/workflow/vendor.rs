//! `lockstep vendor`

use std::path::{Path, PathBuf};

use super::context::Context;
use super::input::{Input, InputRequest};
use crate::diagnostic::{Check, Exit, Failure, Finding, Result};
use crate::source::vendor;
pub use crate::source::vendor::Vendored;

/// It renders each stack, as only that shows the submodules which it reads.
pub async fn run(folder: &Path, stacks: Vec<Option<PathBuf>>, context: &Context) -> Result<Vec<Vendored>> {
    let rendering = context.rendering().reading_all();
    for stack in stacks {
        let input = Input::open(InputRequest { stack, ..InputRequest::default() })?;
        let findings = input.pinned_in(&rendering, context).await?.findings.into_iter();
        let stale = |one: Finding| Finding {
            place: one.place,
            hint: one.hint,
            ..Finding::blocked(Check::StaleLock, one.message)
        };
        let unpinned = Vec::from_iter(findings.filter(|one| one.check == Some(Check::FloatingBase)).map(stale));
        if !unpinned.is_empty() {
            return Err(Failure::new(Exit::Blocked, unpinned));
        }
    }
    context.fetch_in_time(vendor::write(&rendering.sources, folder)).await
}
