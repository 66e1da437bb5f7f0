//! From a stack file and its lock, or from `-f`, to rendered bundles; and the making of the lock.

mod loose;
mod names;

use std::path::PathBuf;

use crate::diagnostic::{Finding, Result};
use crate::event::Events;
use crate::manifest::apis::Apis;
use crate::stack::{Rendered, Waiver};

/// What the command line says about the input.
pub struct Request {
    pub stack: Option<PathBuf>,
    pub files: Vec<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub allow: Vec<String>,
    pub offline: bool,
}

/// An input whose configuration has been read. Nothing has been fetched yet.
pub struct Opened {
    request: Request,
}

impl Opened {
    pub fn new(request: Request) -> Result<Self> {
        if request.files.is_empty() {
            return Err(Finding::error("there is no input").hint("name manifests with -f").bad_input());
        }
        Ok(Self { request })
    }

    /// The kubeconfig context that the stack asks for.
    pub fn context(&self) -> Option<&str> {
        None
    }

    pub fn name(&self) -> Option<&str> {
        self.request.name.as_deref()
    }

    /// Whether [`Opened::load`] has a use for the cluster's APIs.
    pub fn wants_apis(&self) -> bool {
        false
    }

    pub async fn load(&self, _cluster: Option<&Apis>, events: &Events) -> Result<Rendered> {
        let Request { files, namespace, offline, allow, .. } = &self.request;
        let mut rendered: Rendered = loose::load(files, namespace.as_deref(), *offline, events).await?;
        rendered.settings.name = self.name().map(String::from);
        rendered.settings.allow.extend(allow.iter().map(|check| Waiver {
            check: check.clone(),
            object: None,
            place: None,
        }));
        Ok(rendered)
    }
}
