//! Objects with the real values of their encrypted files.

use futures::future::join_all;

use super::generated;
use super::renderers::RenderContext;
use crate::diagnostic::{Failure, Finding, Result};
use crate::manifest::{self, Manifests};
use crate::source::blocking;
use crate::source::files::{self, Text};
use crate::source::sops::Encrypted;

/// The texts, of which each encrypted one is now plain.
pub async fn texts(texts: Vec<Text>, context: &RenderContext) -> Result<Vec<Text>> {
    let plain = async |text: Text| match Encrypted::recognise(&text) {
        Some(file) => Ok(Text { bytes: context.decrypt(&file).await?.unwrap_or(text.bytes), name: text.name }),
        None => Ok(text),
    };
    Failure::collect(join_all(texts.into_iter().map(plain)).await)
}

/// For manifests that no lock knows.
pub async fn parse(given: Vec<Text>, context: &RenderContext) -> Result<Manifests> {
    if given.iter().all(|text| Encrypted::recognise(text).is_none()) {
        return blocking(move || files::parse(given)).await;
    }
    let (masked, mut real) = (files::parse(given.clone())?, files::parse(texts(given, context).await?)?);
    generated::mark_secret_fields(&mut real.objects, &masked.objects);
    Ok(real)
}

/// Reads what helm or kustomize has printed. By then it is too late to decrypt, since any change breaks the MAC.
pub fn read_output(name: &str, output: &[u8]) -> Result<Manifests> {
    let manifests = manifest::read(name, output)?;
    let Some(object) = manifests.objects.iter().find(|object| object.is_masked) else { return Ok(manifests) };
    Err(Finding::error(format!("{} comes out of the renderer still encrypted", object.id))
        .at(object.place.clone())
        .hint("give it a file of its own, and name that under `manifests` or in a kustomization's `resources`")
        .bad_input())
}
