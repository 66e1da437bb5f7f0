//! `lockstep tools`

use std::path::PathBuf;

use futures::future::join_all;
use semver::Version;

use super::context::Context;
use crate::diagnostic::{Failure, Finding, Result};
use crate::tools::{Kubernetes, Tool};

pub fn names() -> Vec<&'static str> {
    Tool::ALL.map(Tool::name).into()
}

/// The name and the path of each program that is named, or with no names of all.
pub async fn run(
    names: &[String],
    kubernetes: Option<&Version>,
    context: &Context,
) -> Result<Vec<(&'static str, PathBuf)>> {
    let named = names.iter().filter_map(|name| Tool::ALL.into_iter().find(|tool| tool.name() == name));
    let wanted = if names.is_empty() {
        Vec::from_iter(Tool::ALL.into_iter().filter(|tool| !matches!(tool, Tool::Helm3 | Tool::Helmfile)))
    } else {
        Vec::from_iter(named)
    };
    let kubernetes = Kubernetes::of(kubernetes, None);
    let find = async |tool: Tool| Ok((tool.name(), kubernetes.find(tool, context.offline, &context.events).await?));
    let found = tokio::time::timeout(context.timeout, join_all(wanted.into_iter().map(find))).await.map_err(|_| {
        Finding::error("the programs were not fetched in time").hint("raise --timeout, or put them on PATH").failed()
    })?;
    Failure::collect(found)
}
