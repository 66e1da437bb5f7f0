//! The objects of a bundle that is a kustomization.

use serde_json::{Value, json};

use super::decrypted::read_output;
use super::input::{RenderInput, RenderOutput, remember};
use super::kustomize::{self, Build};
use super::renderers::RenderContext;
use super::{generated, kustomization};
use crate::diagnostic::{Finding, Result};
use crate::source::files;
use crate::tools::Tool;

impl RenderInput {
    pub(super) async fn kustomize(&self, context: &RenderContext, path: &str) -> Result<RenderOutput> {
        let root = self.root(context, |root| kustomization::reads(&root.join(path), root)).await?;
        let (folder, dependencies) = (root.path.join(path), self.dependencies(context));
        let (shown, name) = (root.show(&folder), format!("kustomize output of {}", self.name()));
        let all = kustomization::reach(&folder, &root)?;
        let mut warnings = Vec::new();
        if self.is_local() {
            warnings.extend(all.iter().flat_map(|one| one.paths()).filter_map(|file| files::emptiness(&file)));
            let unlocked = kustomize::remote(&all).into_iter().filter(|_| dependencies.are_unlocked());
            warnings.extend(unlocked.map(|base| self.unlocked(base)));
        }
        let locked = self.renderer_version.as_ref();
        let mut key = vec![
            context.renderers.identity(Tool::Kustomize, locked).await?.into(),
            json!(self.pin.source.commit()),
            path.into(),
        ];
        if !self.pin.dependencies.is_empty() || all.iter().any(|one| !one.charts().is_empty()) {
            key.push(json!([self.pin.dependencies, self.kubernetes]));
        }
        let (key, used) = (Value::Array(key), self.pin.dependencies.clone());
        if context.recalls
            && !self.decrypts
            && let Some(output) = self.recall(&key, &name, read_output).await
        {
            return self.not_empty(RenderOutput { dependencies: used, ..output });
        }
        let _task = context.task(format!("building {}", self.name()));
        let build = Build::prepare(all, &root, &self.kubernetes, self.decrypts, &dependencies, context).await?;
        let run_twice = async {
            let text = build.run(&shown, locked).await?;
            // A chart may make values anew each time.
            Ok(Ok([text, if build.has_charts { build.run(&shown, locked).await? } else { Vec::new() }]))
        };
        let source = folder.canonicalize().ok().filter(|_| self.is_local()).map(|folder| folder.display().to_string());
        let [text, again] =
            context.renderers.once(json!([key, source, self.decrypts]), run_twice).await?.unwrap_or_default();
        let (again, is_masked) = (build.has_charts.then_some(again), build.has_encrypted_files());
        let (bytes, known) = (text.clone(), self.pin.output.as_ref().map(|locked| locked.generated.clone()));
        let read = move || {
            let mut manifests = read_output(&name, &bytes)?;
            if let Some(again) = again {
                let again = read_output(&name, &again)?.objects;
                generated::mark(&mut manifests.objects, &again, &known.unwrap_or_default())
                    .map_err(Finding::bad_input)?;
            }
            Ok(manifests)
        };
        let output = self.finish(read).await?;
        // From the cache, it would not show that there is anything to decrypt.
        let mut output = if is_masked { RenderOutput { is_masked, ..output } } else { remember(&key, &text, output) };
        output.warnings.extend(warnings);
        self.not_empty(RenderOutput { dependencies: dependencies.into_used(), ..output })
    }
}
