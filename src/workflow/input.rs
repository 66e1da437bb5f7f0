//! The input of a command: a stack file and its lock, or `-f`.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::{project, secrets};
use crate::diagnostic::{Finding, Result};
use crate::event::Event;
use crate::graph;
use crate::render::older::{self, Older};
use crate::render::{self, Project, RenderContext, Secrets, Staged, files};
use crate::stack::config::Config;
use crate::stack::{self, AssembleContext, Rendered, Stack, Waiver, validate};

/// What the command line says about the input.
#[derive(Default)]
pub struct InputRequest {
    pub stack: Option<PathBuf>,
    pub files: Vec<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub only: Vec<String>,
    pub allow: Vec<String>,
    pub keep_revisions: Option<NonZeroU16>,
}

impl InputRequest {
    pub(super) fn waivers(&self) -> impl Iterator<Item = Waiver> {
        self.allow.iter().map(|check| Waiver::of(check))
    }
}

/// An input whose configuration has been read. Nothing has been fetched yet.
pub struct Input {
    request: InputRequest,
    /// None with `-f`.
    project: Option<Project>,
}

impl Input {
    pub fn open(request: InputRequest) -> Result<Self> {
        if let Some(namespace) = request.namespace.as_deref().filter(|namespace| !validate::is_name(namespace)) {
            return Err(Finding::error(format!("`{namespace}` is no valid namespace"))
                .hint(validate::NAME_HINT)
                .bad_input());
        }
        let open = || project::open(request.stack.as_deref(), request.namespace.clone());
        let project = request.files.is_empty().then(open).transpose()?;
        Ok(Self { request, project })
    }

    /// The kubeconfig context that the stack asks for.
    pub fn context(&self) -> Option<&str> {
        self.project.as_ref()?.config.context.as_deref()
    }

    /// From `-n`.
    pub fn namespace(&self) -> Option<&str> {
        self.request.namespace.as_deref()
    }

    pub fn config(&self) -> Option<&Config> {
        self.project.as_ref().map(|project| &project.config)
    }

    pub fn name(&self) -> Option<&str> {
        self.request.name.as_deref().or_else(|| self.project.as_ref()?.config.settings.name.as_deref())
    }

    /// With placeholders for secret values, so that it needs none and no finding can quote one.
    pub async fn pinned(&self, context: &Context) -> Result<Rendered> {
        self.pinned_in(&context.rendering(), context).await
    }

    pub(super) async fn pinned_in(&self, rendering: &RenderContext, context: &Context) -> Result<Rendered> {
        let render = async {
            match &self.project {
                Some(project) => render::pinned(project, rendering).await,
                None => {
                    self.stage(&context.rendering().with(Secrets::Placeholders), context).await?.for_no_cluster().await
                }
            }
        };
        Ok(self.complete(context.fetch_in_time(render).await?, context))
    }

    /// As [`Input::pinned`], with the real secrets.
    pub async fn with_secrets(&self, context: &Context) -> Result<Rendered> {
        let rendering = context.rendering();
        let render = async { self.stage(&rendering, context).await?.for_no_cluster().await };
        Ok(self.complete(context.fetch_in_time(render).await?, context))
    }

    /// Reads all that does not depend on a cluster. The caller limits its time, as a part of the whole run.
    pub async fn stage<'a>(&'a self, rendering: &'a RenderContext, context: &Context) -> Result<Staged<'a>> {
        let staged = match &self.project {
            Some(project) => render::stage(project, rendering).await?,
            None => files::stage(&self.request.files, self.request.namespace.as_deref(), rendering).await?,
        };
        context.events.emit(Event::Secrets(staged.secrets()));
        Ok(staged)
    }

    /// The stack as it was: at the pins of the lock at `path`, or with none at those of its own.
    pub async fn older(&self, path: Option<&Path>, context: &Context) -> Result<Older> {
        let Some(project) = &self.project else {
            return Err(Finding::error("-f has no lock to compare").hint("name a stack with --stack").bad_input());
        };
        let lock = path.map_or_else(|| project.lock().cloned(), project::read_lock)?;
        let older = context.fetch_in_time(older::load(project, &lock, &context.rendering())).await?;
        secrets::declare(&older.rendered, &context.events);
        Ok(older)
    }

    /// The stack as it would be for an empty cluster, with placeholders for secret values.
    pub async fn offline_stack(&self, context: &Context) -> Result<Stack> {
        self.assemble_offline(self.pinned(context).await?)
    }

    pub(super) fn assemble_offline(&self, rendered: Rendered) -> Result<Stack> {
        graph::select(stack::assemble(rendered, &AssembleContext::offline()), &self.request.only)
    }

    pub(super) fn complete(&self, mut rendered: Rendered, context: &Context) -> Rendered {
        rendered.settings.name = self.name().map(String::from);
        rendered.settings.allow.extend(self.request.waivers());
        rendered.settings.keep_revisions = self.request.keep_revisions.or(rendered.settings.keep_revisions);
        context.waive(&rendered.settings.allow);
        secrets::declare(&rendered, &context.events);
        rendered
    }

    pub fn project(&self) -> Option<&Project> {
        self.project.as_ref()
    }
}
