//! The input of a command: a stack file and its lock, or `-f`.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::{project, secrets};
use crate::diagnostic::{Finding, Result};
use crate::graph;
use crate::manifest::discovery::Discovery;
use crate::observe::Observer;
use crate::render::older::{self, Older};
use crate::render::{self, Project, ReleaseContext, files};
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

    pub fn name(&self) -> Option<&str> {
        self.request.name.as_deref().or_else(|| self.project.as_ref()?.config.settings.name.as_deref())
    }

    /// Whether [`Input::for_target`] has a use for the cluster's APIs.
    pub fn wants_apis(&self) -> bool {
        match &self.project {
            Some(project) => project.config.bundles.iter().any(|bundle| bundle.has_chart()),
            None => self.request.files.iter().any(|input| crate::source::files::is_chart(Path::new(input))),
        }
    }

    /// With placeholders for secret values, so that it needs none and no finding can quote one.
    pub async fn pinned(&self, context: &Context) -> Result<Rendered> {
        let Some(project) = &self.project else { return context.fetch_in_time(self.for_target(None, context)).await };
        let pinned = context.fetch_in_time(render::pinned(project, &context.rendering())).await?;
        Ok(self.complete(pinned.into_rendered()?, context))
    }

    /// With the real secrets. The caller limits its time, as a part of the whole run.
    pub async fn for_target(&self, apis: Option<&Discovery>, context: &Context) -> Result<Rendered> {
        let (rendering, target) = (context.rendering(), ReleaseContext { apis });
        let rendered = match &self.project {
            Some(project) => render::for_target(render::pinned(project, &rendering).await?, target, &rendering).await?,
            None => files::load(&self.request.files, self.request.namespace.as_deref(), target, &rendering).await?,
        };
        Ok(self.complete(rendered, context))
    }

    /// Keeps each chart of `rendered` to the release name that the `observer`'s stack has it under.
    pub async fn keep_releases(&self, rendered: &mut Rendered, observer: &Observer, context: &Context) -> Result<()> {
        let (stored, apis) = (observer.snapshot().stored.clone(), observer.snapshot().apis.clone());
        let (InputRequest { files, namespace, .. }, rendering) = (&self.request, context.rendering());
        let names =
            |rendered: &Rendered| Vec::from_iter(rendered.bundles.iter().map(|(bundle, _)| bundle.name.clone()));
        let (before, target, inventory) = (names(rendered), ReleaseContext { apis: Some(&apis) }, &stored.inventory);
        match &self.project {
            Some(project) => render::keep_releases(project, rendered, inventory, &rendering).await?,
            None => files::keep_releases(files, namespace.as_deref(), target, rendered, inventory, &rendering).await?,
        }
        // A chart that was rendered again has generated new values.
        if names(rendered) != before {
            secrets::declare(rendered, &context.events);
        }
        Ok(())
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

    fn complete(&self, mut rendered: Rendered, context: &Context) -> Rendered {
        rendered.settings.name = self.name().map(String::from);
        rendered.settings.allow.extend(self.request.waivers());
        context.waive(&rendered.settings.allow);
        secrets::declare(&rendered, &context.events);
        rendered
    }

    pub fn project(&self) -> Option<&Project> {
        self.project.as_ref()
    }
}
