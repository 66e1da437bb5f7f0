//! From a candidate to its entry and its files. Its source is fetched and rendered, to see what it is and what is secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::fetch::Fetched;
use crate::diagnostic::Result;
use crate::event::Event;
use crate::interop::import::secrets::{self, Secret, Texts};
use crate::interop::import::values::{self, File, Layer, Merged};
use crate::interop::import::{Candidate, Source, entry};
use crate::manifest::{self, Json, Object, write};
use crate::redact;
use crate::render::{RenderContext, trial};
use crate::source::{files, sops};
use crate::stack::append::Keys;
use crate::stack::recipe::{Chart, Renderer, Values};
use crate::stack::{self, Bundle};
use crate::tools::{self, Tool};
use crate::workflow::stack_editor::StackEditor;

/// Longer values get a file of their own.
const MOST_INLINE_LINES: usize = 12;

/// The name of a candidate's bundle.
pub enum Name {
    New(String),
    /// The stack has it already.
    Known(String),
}

pub struct Studied {
    pub candidate: Candidate,
    pub name: Name,
    /// None if it gets no entry.
    pub parts: Result<Option<Parts>>,
}

#[derive(Default)]
pub struct Parts {
    /// `helm`, `kustomize` or `manifests`, and the keys of the source.
    pub keys: Keys,
    /// By their paths from the stack's folder.
    pub files: BTreeMap<String, String>,
    /// Each environment variable, with what to set it to.
    pub variables: Vec<(String, String)>,
}

pub struct Study<'a> {
    pub editor: &'a StackEditor,
    pub rendering: &'a RenderContext,
    pub is_engine: bool,
}

impl Study<'_> {
    pub async fn run(&self, mut candidate: Candidate, name: Name) -> Studied {
        let parts = match &name {
            Name::New(name) => self.parts(&mut candidate, name).await,
            Name::Known(_) => Ok(None),
        };
        Studied { candidate, name, parts }
    }

    async fn parts(&self, candidate: &mut Candidate, name: &str) -> Result<Option<Parts>> {
        let fetched = Fetched::new(&candidate.source, &self.rendering.sources).await;
        if let Some(cause) = fetched
            .as_ref()
            .err()
            .and_then(|failure| failure.findings.first())
            .filter(|_| candidate.content.chart.installed.is_none())
        {
            let taken_for = if candidate.content.is_certain {
                String::new()
            } else {
                format!(", so it is taken for `{}`", candidate.content.likeliest)
            };
            candidate.warn(
                format!("its source cannot be read now{taken_for}: {}", cause.message),
                "`lockstep lock` has to read it",
            );
        }
        if let Source::Git { url, .. } | Source::Repository { repo: url, .. } = &mut candidate.source
            && redact::has_password(url)
        {
            *url = redact::url(url);
            candidate.warn("the login in its URL is not carried over", "give it to git's or helm's own settings");
        }
        let fetched = fetched.ok();
        let folder = fetched.as_ref().map(|fetched| fetched.folder.as_path());
        let renderer = match folder.filter(|_| !candidate.content.is_certain) {
            None => candidate.content.likeliest,
            Some(folder) if files::is_chart(folder) && !candidate.content.chart.release.is_empty() => "helm",
            Some(folder) if files::kustomization_in(folder).is_some() => "kustomize",
            Some(_) => "manifests",
        };
        let path = match &candidate.source {
            Source::Local(path) => {
                self.editor.beside(path).map(|path| if path.starts_with('.') { path } else { format!("./{path}") })?
            }
            Source::Git { path, .. } | Source::Repository { chart: path, .. } => path.clone(),
        };
        let mut parts = Parts { keys: candidate.source.keys(), ..Parts::default() };
        let (value, objects) = match renderer {
            "helm" => self.chart(candidate, (name, &path), fetched.as_ref(), &mut parts).await?,
            _ => self.plain(candidate, (name, renderer, &path), fetched.as_ref(), &mut parts).await,
        };
        parts.keys.push((renderer, value));
        Ok((!self.is_engine || entry::drop_nested(candidate, &objects)).then_some(parts))
    }

    async fn render(&self, candidate: &Candidate, name: &str, renderer: Renderer) -> Option<Vec<Object>> {
        let bundle = Bundle { name: name.into(), namespace: candidate.namespace.clone(), ..Bundle::default() };
        // What helm says could quote a value.
        Box::pin(trial::objects(bundle, renderer, &self.editor.config.settings, self.rendering)).await.ok()
    }

    /// The value of `kustomize` or `manifests`, and the objects as far as they are known.
    async fn plain(
        &self,
        candidate: &mut Candidate,
        (name, key, path): (&str, &str, &str),
        fetched: Option<&Fetched>,
        parts: &mut Parts,
    ) -> (Value, Vec<Object>) {
        let folder = fetched.map(|fetched| fetched.folder.as_path());
        let listed = folder.and_then(|folder| {
            let within = |file: &PathBuf| Some(file.strip_prefix(folder).ok()?.display().to_string());
            Some(Vec::from_iter(files::list(folder).ok()?.iter().filter_map(within)))
        });
        let chosen = |path: &str| entry::manifests(&candidate.content, path, listed.as_deref());
        let renderer = folder.map(|folder| folder.display().to_string()).map(|folder| match (key, chosen(&folder)) {
            ("kustomize", _) => Renderer::Kustomize(folder),
            (_, Value::String(one)) => Renderer::Manifests(vec![one]),
            (_, many) => Renderer::Manifests(many.texts().map(String::from).collect()),
        });
        let mut value = if key == "kustomize" { path.into() } else { chosen(path) };
        let objects = match renderer {
            Some(renderer) => self.render(candidate, name, renderer).await,
            None => Some(Vec::new()),
        };
        if objects.is_none() {
            candidate.warn(format!("it does not render as `{key}`"), "`lockstep lock` says why");
        }
        let objects = objects.unwrap_or_default();
        let (content, has_filter) =
            (&candidate.content, !(candidate.content.include.is_empty() && candidate.content.exclude.is_empty()));
        let stays = |object: &Object| {
            object.id.namespace.is_empty() || content.overlay.get("namespace") == Some(&json!(object.id.namespace))
        };
        let only_places =
            key == "manifests" && content.overlay.keys().all(|key| key == "namespace") && objects.iter().all(stays);
        match candidate.source.clone() {
            _ if content.overlay.is_empty() || only_places => {}
            Source::Git { url, selector: (selector, written), path } if key == "kustomize" => {
                let reference = fetched.and_then(|fetched| fetched.tag.clone()).unwrap_or(written);
                let folder = format!("overlays/{name}");
                parts.files.insert(
                    format!("{folder}/kustomization.yaml"),
                    write::yaml(&entry::overlay(content, &url, &reference, &path)),
                );
                (parts.keys, value) = (Vec::new(), folder.into());
                if selector == "version" {
                    candidate.warn(
                        format!("its overlay names {reference}, and follows no range"),
                        "change `ref=` there to update it",
                    );
                }
            }
            _ => {
                let keys = Vec::from_iter(content.overlay.keys().cloned()).join(", ");
                candidate.warn(
                    format!("its source has no kustomization, so these are not carried over: {keys}"),
                    "do the same with `patches`",
                );
            }
        }
        if has_filter && key == "manifests" {
            let message = if listed.is_some() {
                "lists today's files in place of `include` and `exclude`"
            } else {
                "lacks `include` and `exclude`"
            };
            candidate.warn(format!("`manifests` {message}"), "write globs there that take the files which you mean");
        }
        if candidate.content.chart.layers.iter().any(|layer| !matches!(layer, Layer::Values(Value::Null))) {
            candidate.warn(
                "it is no chart, so its values are not carried over",
                "do the same with `patches`, or in the kustomization",
            );
        }
        (value, objects)
    }

    /// The value of `helm`, and the objects as far as they are known.
    async fn chart(
        &self,
        candidate: &mut Candidate,
        (name, path): (&str, &str),
        fetched: Option<&Fetched>,
        parts: &mut Parts,
    ) -> Result<(Value, Vec<Object>)> {
        let mut layers = Vec::new();
        for layer in std::mem::take(&mut candidate.content.chart.layers) {
            match layer {
                Layer::File(file) => layers.extend(self.read(candidate, &file, fetched).await),
                Layer::Set { path, .. } | Layer::Unknown { path, .. } if !stack::values::is_path(&path) => {
                    candidate.warn(
                        format!("`{path}` is no path of a value, and is not carried over"),
                        "set it under the bundle's `values`",
                    );
                }
                layer => layers.push(layer),
            }
        }
        let (mut merged, installed) = (Merged::of(&layers), candidate.content.chart.installed.take());
        let mut large = BTreeSet::new();
        merged
            .values
            .walk(&mut |_, value| large.extend(value.as_i64().filter(|number| values::as_float(*number).is_some())));
        let rendered = match fetched.filter(|_| installed.is_none() || !large.is_empty()) {
            Some(fetched) => {
                let values = merged
                    .encrypted
                    .iter()
                    .cloned()
                    .map(Values::File)
                    .chain([Values::Inline(merged.values.clone())])
                    .collect();
                let secrets = merged.unknown.keys().map(|path| (path.clone(), String::new())).collect();
                let release = Some(candidate.content.chart.release.clone());
                let chart = Chart { chart: fetched.folder.display().to_string(), release, values, secrets };
                self.render(candidate, name, Renderer::Helm(chart)).await
            }
            None => None,
        };
        let [ours, theirs] = [&rendered, &installed].map(|objects| objects.as_deref().map(Texts::of));
        large.retain(|number| {
            let prints_float = |texts: &Texts| values::as_float(*number).is_some_and(|float| texts.contain(&float));
            ours.as_ref().is_some_and(prints_float)
                && theirs.as_ref().map_or(merged.integers.contains(number), |theirs| !prints_float(theirs))
        });
        values::quote(&mut merged.values, &large);
        if ours.is_none() && theirs.is_none() && merged.values.entries().next().is_some() {
            let hint = "look through its values before you commit them";
            candidate
                .warn("its chart could not be rendered, so a secret value is known only by the name of its key", hint);
        }
        let secrets = secrets::find(&merged, &theirs.or(ours).unwrap_or_default());
        self.rendering.events().emit(Event::Secrets(secrets.iter().map(|secret| secret.text.clone()).collect()));
        let helm = self.helm_key(candidate, (name, path), merged, secrets, parts).await?;
        Ok((helm, rendered.unwrap_or_default()))
    }

    async fn helm_key(
        &self,
        candidate: &mut Candidate,
        (name, path): (&str, &str),
        mut merged: Merged,
        mut secrets: Vec<Secret>,
        parts: &mut Parts,
    ) -> Result<Value> {
        let mut helm = json!({"chart": path});
        if let Source::Repository { repo, version, .. } = &candidate.source {
            helm["repo"] = repo.as_str().into();
            if version.as_deref().and_then(|version| version.parse::<stack::range::Range>().ok()?.exact()).is_none() {
                let hint = "to keep what runs, set `version` to that before `lockstep lock`";
                candidate.warn("it names no exact version, so the lock takes the newest that is allowed", hint);
            }
        }
        let mut files = Result::<Vec<_>>::from_iter(merged.encrypted.iter().map(|file| self.editor.beside(file)))?;
        let mut rest = merged.values.clone();
        if let Some((file, text)) =
            self.encrypt(candidate, name, &secrets::split_off(&mut rest, &secrets), &secrets).await
        {
            files.push(file.clone());
            parts.files.insert(file, text);
            (merged.values, secrets) = (rest, Vec::new());
        }
        secrets::blank(&mut merged.values, &secrets);
        let see = candidate
            .content
            .chart
            .values_command
            .as_ref()
            .map_or_else(|| candidate.label.clone(), |command| format!("`{command}`"));
        let known = secrets.into_iter().map(|Secret { path, .. }| (path.clone(), format!("{path} in {see}")));
        for (path, origin) in BTreeMap::from_iter(known.chain(merged.unknown)) {
            let words =
                format!("{name}_{path}").to_uppercase().replace(|mark: char| !mark.is_ascii_alphanumeric(), " ");
            let mut variable = Vec::from_iter(words.split_whitespace()).join("_");
            while variable.starts_with(|first: char| first.is_ascii_digit())
                || parts.variables.iter().any(|(taken, _)| *taken == variable)
            {
                variable.insert(0, '_');
            }
            helm.set(&["valuesFromEnv", &path], variable.as_str().into());
            parts.variables.push((variable, origin));
        }
        let text = write::yaml(&merged.values);
        if text.lines().count() > MOST_INLINE_LINES {
            files.push(format!("values/{name}.yaml"));
            parts.files.insert(format!("values/{name}.yaml"), text);
        } else if merged.values.entries().next().is_some() {
            helm["values"] = merged.values;
        }
        let release = &candidate.content.chart.release;
        let optional =
            [("valuesFiles", json!(files), files.is_empty()), ("releaseName", json!(release), release == name)];
        optional.into_iter().filter(|(.., is_needless)| !is_needless).for_each(|(key, value, _)| helm[key] = value);
        Ok(helm)
    }

    /// A copy of a file of the source, since a stack's `valuesFiles` are beside it.
    async fn read(&self, candidate: &mut Candidate, file: &File, own: Option<&Fetched>) -> Vec<Layer> {
        let other = match &file.source {
            Some(source) => Fetched::new(source, &self.rendering.sources).await.ok(),
            None => None,
        };
        let fetched = if file.source.is_some() { other.as_ref() } else { own };
        let (bytes, shown) = (fetched.and_then(|fetched| fetched.read(&file.path)), file.path.trim_start_matches('/'));
        let is_defaults =
            file.source.is_none() && file.target.is_none() && own.is_some_and(|own| own.is_defaults(&file.path));
        if is_defaults || (file.is_optional && fetched.is_some() && bytes.is_none()) {
            return Vec::new();
        }
        let layers = bytes.and_then(|bytes| match &file.target {
            Some(path) => Some(vec![Layer::Set { path: path.clone(), value: String::from_utf8(bytes).ok()?.into() }]),
            None => {
                let documents = manifest::read_values(shown, &bytes)
                    .ok()
                    .filter(|all| !all.iter().any(manifest::sops::is_encrypted))?;
                Some(documents.into_iter().map(Layer::Values).collect())
            }
        });
        match layers {
            Some(_) => self
                .rendering
                .events()
                .notice(format!("{}: the values of {shown} are copied into the stack.", candidate.label)),
            None => candidate.warn(
                format!("the values of {shown} cannot be read, and are not carried over"),
                "copy the file beside the stack, and name it under `valuesFiles`",
            ),
        }
        layers.unwrap_or_default()
    }

    /// The name and the text of an encrypted file, if the user's rules for sops take one.
    async fn encrypt(
        &self,
        candidate: &mut Candidate,
        name: &str,
        private: &Value,
        secrets: &[Secret],
    ) -> Option<(String, String)> {
        let folder = std::path::absolute(&self.editor.config.path).ok()?.with_file_name("");
        folder.ancestors().find(|above| !secrets.is_empty() && above.join(".sops.yaml").is_file())?;
        let network = &self.rendering.sources.network;
        let program = tools::find(Tool::Sops, network.offline, &network.events).await.ok();
        let (keys, pointers) =
            secrets.iter().map(|secret| (secret.key.as_str(), secret.pointer.as_str())).unzip::<_, _, Vec<_>, Vec<_>>();
        let names = [
            "values/{}.secrets.yaml",
            "values/{}.sops.yaml",
            "values/{}.enc.yaml",
            "secrets/{}.yaml",
            "values/{}.secret.yaml",
        ];
        for (program, file) in program.iter().flat_map(|program| names.map(|file| (program, file.replace("{}", name))))
        {
            if let Some(text) = sops::encrypt(program, &folder, Path::new(&file), private, &keys, &pointers).await {
                return Some((file, text));
            }
        }
        let hint =
            format!("give .sops.yaml a rule for values/{name}.secrets.yaml, remove the bundle, and import again");
        candidate.warn("sops does not encrypt its secret values, so they are taken from variables", hint);
        None
    }
}
