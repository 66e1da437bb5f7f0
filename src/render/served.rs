//! Gives kustomize the encrypted files of a kustomization, decrypted or with placeholders. It reads them from a server
//! on loopback, so that no plain text is on a disk.

use std::io;
use std::path::Path;

use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;

use super::kustomization::Entry;
use super::loopback::Loopback;
use super::renderers::RenderContext;
use crate::diagnostic::{Failure, Finding, Place, Result};
use crate::manifest::{sops, write};
use crate::source::files::Text;
use crate::source::sops::{Encrypted, Format};

#[derive(Default)]
pub struct Served {
    server: Option<Loopback>,
    files: Vec<Text>,
}

fn no_server(error: io::Error) -> Failure {
    let finding = Finding::error(format!("cannot give kustomize the encrypted files: {error}"));
    finding.hint("it needs a port on 127.0.0.1").failed()
}

impl Served {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// What the kustomization is to say in place of the entry. With no `decrypter`, the file gets placeholders.
    pub async fn add(
        &mut self,
        entry: &Entry<'_>,
        file: &Encrypted,
        decrypter: Option<&RenderContext>,
    ) -> Result<String> {
        let (pointer, name) = (entry.pointer.to_lowercase(), Path::new(entry.text).file_name().unwrap_or_default());
        let key = entry.prefix.strip_suffix('=').map_or(name.to_string_lossy(), Into::into);
        let is_whole = pointer.contains("/files/");
        let masked = match file.format {
            _ if pointer.starts_with("/helmcharts") => {
                let hint = "make the chart a bundle with `helm`, and name the file under its `valuesFiles`";
                return Err(file.refuse("is encrypted, and kustomize would write a chart's values to disk", hint));
            }
            _ if is_whole && pointer.starts_with("/configmapgenerator") => {
                let hint = "name it under `secretGenerator`";
                return Err(file.refuse("is encrypted, and would stand in a ConfigMap in plain text", hint));
            }
            _ if is_whole => sops::text_for(&key, false).into(),
            Format::Dotenv => sops::mask_variables(&file.text),
            Format::Yaml | Format::Json => {
                let mask = |mut document| {
                    sops::mask_manifest(&mut document).map_err(|one| one.at(Place::file(&*file.name)).bad_input())?;
                    Ok(write::yaml(&document))
                };
                Failure::collect(file.documents.iter().cloned().map(mask))?.join("---\n")
            }
            Format::Ini | Format::Binary => {
                let hint =
                    "encrypt it again with --input-type and --output-type set to `yaml`, or to `dotenv` for variables";
                return Err(file.refuse("is encrypted as a whole, so it cannot be read without a key", hint));
            }
        };
        let plain = match decrypter {
            Some(context) => context.decrypt(file).await?,
            None => None,
        };
        if self.server.is_none() {
            self.server = Some(Loopback::bind().await.map_err(no_server)?);
        }
        self.files.push(Text { name: entry.text.into(), bytes: plain.unwrap_or(masked.into()) });
        let url = self.url(self.files.len() - 1);
        Ok(if is_whole { format!("{key}={url}") } else { url })
    }

    fn url(&self, number: usize) -> String {
        format!("{}/{number}.file", self.server.as_ref().map_or("", |server| &server.url))
    }

    /// Serves the files for as long as the work takes.
    pub async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(server) = &self.server else { return work.await };
        let reply = |request: Request<Incoming>| {
            let inside = request.uri().path().strip_prefix(&format!("/{}/", server.token));
            let file = inside.and_then(|name| self.files.get(name.strip_suffix(".file")?.parse::<usize>().ok()?));
            let mut response = Response::new(Full::from(file.map(|file| file.bytes.clone()).unwrap_or_default()));
            *response.status_mut() = if file.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
            std::future::ready(response)
        };
        tokio::select! {
            result = work => result,
            error = server.serve(reply) => Err(no_server(error)),
        }
    }

    /// With each file's name in place of its address, which kustomize quotes in errors and in origin annotations.
    pub fn renamed(&self, text: &str) -> String {
        let files = self.files.iter().enumerate();
        files.fold(text.into(), |text: String, (number, file)| text.replace(&self.url(number), &file.name))
    }
}
