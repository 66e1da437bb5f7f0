//! The `helm` key of a chart's entry: its values, with the secret ones encrypted or left to variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::bundle::{Importer, Parts};
use super::fetch::Fetched;
use crate::diagnostic::Result;
use crate::event::Event;
use crate::interop::import::secrets::{self, Rendering, Secret};
use crate::interop::import::values::{self, File, Layer, Merged};
use crate::interop::import::{Candidate, Source};
use crate::manifest::{self, Json, Object, write};
use crate::source::sops;
use crate::stack;
use crate::stack::recipe::{Chart, Renderer, Values};
use crate::tools::{self, Tool};

/// Longer values get a file of their own.
const MOST_INLINE_LINES: usize = 12;

impl Importer<'_> {
    /// The value of `helm`, and the objects as far as they are known.
    pub async fn chart(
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
        merged.secrets.extend(std::mem::take(&mut candidate.content.chart.secrets));
        let (encrypted, unknown) = (merged.encrypted.clone(), Vec::from_iter(merged.unknown.keys().cloned()));
        let render = async |values: Value| {
            let chart = Chart {
                chart: fetched?.folder.display().to_string(),
                release: Some(candidate.content.chart.release.clone()),
                values: encrypted.iter().cloned().map(Values::File).chain([Values::Inline(values)]).collect(),
                secrets: unknown.iter().map(|path| (path.clone(), String::new())).collect(),
            };
            self.render(candidate, name, Renderer::Helm(chart)).await
        };
        let rendered = render(merged.values.clone()).await;
        let [ours, theirs] = [&rendered, &installed].map(|objects| objects.as_deref().map(Rendering::of));
        large.retain(|number| {
            let prints_float = |texts: &Rendering| values::as_float(*number).is_some_and(|float| texts.contain(&float));
            ours.as_ref().is_some_and(prints_float)
                && theirs.as_ref().map_or(merged.integers.contains(number), |theirs| !prints_float(theirs))
        });
        let texts = theirs.or(ours);
        let (mut secrets, suspects) = secrets::find(&merged, texts.as_ref().unwrap_or(&Rendering::default()));
        secrets.extend(
            feeding_a_secret(suspects, (&merged.values, rendered.as_deref().unwrap_or_default()), render).await,
        );
        values::quote(&mut merged.values, &large);
        if texts.is_none() && merged.values.entries().next().is_some() {
            let hint = "look through its values before you commit them";
            candidate
                .warn("its chart could not be rendered, so a secret value is known only by the name of its key", hint);
        }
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
        let spelling = |secret: &Secret| match merged.values.pointer(&secret.pointer).and_then(Value::as_i64) {
            Some(number) if values::as_float(number).is_some() && !merged.integers.contains(&number) => {
                "; Helm read this number as a float, so spell it as in 1.234567e+06 if the Secret does"
            }
            _ => "",
        };
        let see = candidate
            .content
            .chart
            .values_command
            .as_ref()
            .map_or_else(|| candidate.label.clone(), |command| format!("`{command}`"));
        let known = secrets.iter().map(|one| (one.path.clone(), format!("{} in {see}{}", one.path, spelling(one))));
        let origins = BTreeMap::from_iter(known.chain(merged.unknown.clone()));
        secrets::blank(&mut merged.values, &secrets);
        for (path, origin) in origins {
            // A bundle's name has no underscore, so no other bundle gets this variable.
            let rest = path.replace(|mark: char| !mark.is_ascii_alphanumeric(), " ");
            let rest = Vec::from_iter(rest.split_whitespace()).join("_");
            let mut variable = format!("{}__{rest}", name.replace(['-', '.'], "_")).to_uppercase();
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

/// Those of `suspects` on which a Secret's value depends. A chart can change a value past recognition, so it is rendered
/// with others in their place: all at once, and then by halves.
async fn feeding_a_secret(
    suspects: Vec<Secret>,
    (values, objects): (&Value, &[Object]),
    render: impl AsyncFn(Value) -> Option<Vec<Object>>,
) -> Vec<Secret> {
    let mut steady = secrets::data(objects);
    if suspects.is_empty() || steady.is_empty() {
        return Vec::new();
    }
    let again = secrets::data(&render(values.clone()).await.unwrap_or_default());
    steady.retain(|key, value| again.get(key) == Some(value));
    let (mut groups, mut found) = (vec![suspects], Vec::new());
    while let Some(mut group) = groups.pop() {
        let other = render(secrets::altered(values, &group)).await.map(|objects| secrets::data(&objects));
        let now = |key: &(manifest::Id, String)| other.as_ref()?.get(key);
        if group.len() > 1 && steady.iter().any(|(key, value)| now(key) != Some(value)) {
            groups.extend([group.split_off(group.len() / 2), group]);
        } else if steady.iter().any(|(key, value)| now(key).is_some_and(|now| now != value)) {
            found.extend(group);
        }
    }
    found
}
