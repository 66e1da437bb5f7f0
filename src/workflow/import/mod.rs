//! `lockstep import`

mod bundle;
mod chart;
mod engines;
mod fetch;
mod helm;
mod helmfile;
mod save;

use std::path::{Path, PathBuf};

use futures::future::join_all;

use super::connection::Connection;
use super::context::Context;
use super::stack_editor::StackEditor;
use crate::diagnostic::Result;
pub use engines::EngineRequest;
pub use helm::HelmRequest;
pub use save::Imported;

pub enum Peer {
    Helm(HelmRequest),
    Helmfile { file: Option<PathBuf>, environment: Option<String> },
    ArgoCd(EngineRequest),
    Flux(EngineRequest),
}

pub async fn run(peer: &Peer, stack: Option<&Path>, connection: &Connection, context: &Context) -> Result<Imported> {
    let editor = StackEditor::open(stack)?;
    let (rendering, events) = (context.rendering(), &context.events);
    let connect = async || {
        let prepared = connection.prepare(editor.config.context.as_deref(), events).await?;
        events.notice(format!("Reading {}", prepared.endpoint()));
        prepared.connect().await
    };
    let read = async {
        let mut found = match peer {
            Peer::Helm(request) => helm::read(request, &connect().await?, &rendering.sources).await?,
            Peer::Helmfile { file, environment } => {
                helmfile::read(file.as_deref(), environment.as_deref(), context).await?
            }
            Peer::ArgoCd(request) => engines::argocd(request, connect).await?,
            Peer::Flux(request) => engines::flux(request, connect).await?,
        };
        let is_engine = matches!(peer, Peer::ArgoCd(_) | Peer::Flux(_));
        let names = save::names(&editor, &found.candidates);
        let import = async |(candidate, name)| {
            bundle::Importer { editor: &editor, rendering: &rendering, is_engine }.run(candidate, name).await
        };
        let entries = join_all(std::mem::take(&mut found.candidates).into_iter().zip(names).map(import)).await;
        Ok((found, entries))
    };
    let (found, entries) = context.in_time(read).await?;
    save::run(editor, found, entries, context)
}
