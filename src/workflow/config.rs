//! `lockstep config`

use std::path::PathBuf;

use super::context::Context;
use super::input::{Input, InputRequest};
use super::project;
use crate::diagnostic::Result;
use crate::redact;
use crate::source::files;
use crate::stack::config::Config;
use crate::stack::merged::Merged;

/// Only a rendering shows which of a chart's values go into Secrets. It does without one if the lock gives none.
pub async fn run(stack: Option<PathBuf>, context: &Context) -> Result<Merged> {
    let path = project::stack_file(stack.as_deref());
    let (bytes, mut secrets) = (project::read_stack(&path)?, Vec::new());
    if Config::parse(&path, &bytes, &files::read)?.bundles.iter().any(|bundle| bundle.has_chart())
        && let Ok(input) = Input::open(InputRequest { stack, ..InputRequest::default() })
        && let Ok(rendered) = input.pinned(context).await
    {
        let all = rendered.bundles.iter().flat_map(|(_, objects)| objects).filter(|object| object.id.is_secret());
        secrets.extend(all.flat_map(|secret| redact::secret_values(secret.value())));
    }
    Merged::new(&path, &bytes, &files::read, &secrets)
}
