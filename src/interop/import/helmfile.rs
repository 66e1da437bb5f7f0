//! What `helmfile build` prints.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::candidate::{Candidate, Chart, Content, Found};
use super::patches;
use super::reader::Reader;
use super::source::Source;
use super::values::{self, Layer};
use crate::diagnostic::{Finding, Place, Result};
use crate::manifest::{self, Json, Step};
use crate::stack::validate::normal;

const TOOL_SETTINGS: [&str; 30] = [
    "atomic",
    "cascade",
    "cleanupOnFail",
    "createNamespace",
    "deleteTimeout",
    "deleteWait",
    "diffArgs",
    "disableOpenAPIValidation",
    "disableValidation",
    "disableValidationOnInstall",
    "force",
    "forceConflicts",
    "historyMax",
    "missingFileHandler",
    "missingFileHandlerConfig",
    "plainHttp",
    "recreatePods",
    "rollbackOnFailure",
    "serverSide",
    "skipDeps",
    "skipRefresh",
    "suppressDiff",
    "suppressOutputLineRegex",
    "syncReleaseLabels",
    "takeOwnership",
    "timeout",
    "updateStrategy",
    "wait",
    "waitForJobs",
    "waitRetries",
];

/// The keys of a file that helmfile has used up.
const USED: [&str; 15] = [
    "bases",
    "chart",
    "commonLabels",
    "defaultInherit",
    "environments",
    "filepath",
    "helmBinary",
    "helmfiles",
    "kustomizeBinary",
    "lockFilePath",
    "releases",
    "renderedvalues",
    "repositories",
    "templates",
    "values",
];

/// One file of a helmfile, with its templates resolved.
pub struct State {
    pub file: PathBuf,
    /// With the names of the files of values.
    pub plain: Value,
    /// With their content.
    pub embedded: Value,
}

/// What is needed from outside.
pub struct Surroundings<'a> {
    /// The text of a file.
    pub read: &'a dyn Fn(&Path) -> Option<String>,
    pub exists: &'a dyn Fn(&Path) -> bool,
    /// The entries of Helm's `repositories.yaml`.
    pub repositories: &'a [Value],
}

/// From the output without and with `--embed-values`.
pub fn states(plain: &str, embedded: &str) -> Result<Vec<State>> {
    let parse = |output: &str| {
        let parts = format!("\n{output}");
        let parts = parts.split("\n#  Source: ").skip(1).map(|part| {
            let (file, rest) = part.split_once('\n').unwrap_or((part, ""));
            // An error could quote a value.
            Some((PathBuf::from(file), manifest::read_values("", rest.as_bytes()).ok()?.into_iter().next()?))
        });
        Option::<Vec<_>>::from_iter(parts)
    };
    let pair = |mut embedded: Vec<(PathBuf, Value)>, plain: Vec<(PathBuf, Value)>| {
        let names = |state: &Value| {
            Vec::from_iter(state["releases"].items().iter().map(|one| (one["name"].clone(), one["namespace"].clone())))
        };
        let states = plain.into_iter().map(|(file, plain)| {
            let twin = embedded.iter().position(|(other, state)| *other == file && names(state) == names(&plain))?;
            Some(State { file, plain, embedded: embedded.remove(twin).1 })
        });
        Option::<Vec<_>>::from_iter(states)
    };
    let mut states =
        parse(embedded).zip(parse(plain)).and_then(|(embedded, plain)| pair(embedded, plain)).ok_or_else(|| {
            Finding::error("what `helmfile build` prints cannot be read")
                .hint("use helmfile 0.150 or later")
                .bad_input()
        })?;
    // helmfile reads the files of a folder side by side.
    states.sort_by(|one, other| one.file.cmp(&other.file));
    Ok(states)
}

pub fn read(states: &[State], around: &Surroundings<'_>) -> Found {
    let mut found = Found::default();
    let declared = states.iter().flat_map(|state| state.plain["repositories"].items());
    let repositories = Vec::from_iter(declared.chain(around.repositories));
    for state in states {
        let (place, before) = (Place::file(state.file.display().to_string()), found.candidates.len());
        let own = Vec::from_iter(state.plain["repositories"].items().iter().chain(repositories.iter().copied()));
        for (release, embedded) in state.plain["releases"].items().iter().zip(state.embedded["releases"].items()) {
            let namespace = state.plain["namespace"].text_or(release["namespace"].text());
            let reader = Reader::new(release, label(namespace, release["name"].text()), |_| place.clone());
            let result = Release { reader: &reader, embedded, state, around }.candidate(namespace, &own);
            reader.finish(result.map(|candidate| vec![candidate]), &TOOL_SETTINGS, &mut found);
        }
        // What the file sets for all its releases is named with the first.
        let mut settings = state.plain.clone();
        let defaults = settings.get_mut("helmDefaults").and_then(Value::as_object_mut);
        defaults.into_iter().for_each(|defaults| defaults.retain(|_, value| *value != false && *value != 0));
        let reader = Reader::new(&settings, "the helmfile".into(), |_| place.clone());
        reader.skip("", &USED);
        reader.skip("", &["namespace", "helmDefaults/"]);
        let candidates = found.candidates.split_off(before);
        reader.finish(Ok(candidates), &TOOL_SETTINGS, &mut found);
    }
    found
}

fn label(namespace: &str, name: &str) -> String {
    format!("release {}", [namespace, name].join("/").trim_start_matches('/'))
}

struct Release<'a> {
    reader: &'a Reader<'a>,
    embedded: &'a Value,
    state: &'a State,
    around: &'a Surroundings<'a>,
}

impl Release<'_> {
    fn path(&self, written: &str) -> PathBuf {
        normal(&self.state.file.with_file_name("").join(written))
    }

    fn candidate(&self, namespace: &str, repositories: &[&Value]) -> std::result::Result<Candidate, Finding> {
        let (reader, name) = (self.reader, self.reader.text("/name"));
        reader
            .skip("", &["namespace", "labels", "description", "chartPath", "inherit", "valuesTemplate", "setTemplate"]);
        reader.skip("", &["installedTemplate", "conditionTemplate", "waitTemplate", "verifyTemplate"]);
        let source = self.source(repositories)?;
        let chart = Chart { release: name.into(), layers: self.layers(), secrets: self.secrets(), ..Chart::default() };
        // helmfile moves all the objects of a kustomization to the release's namespace.
        let overlay = (!namespace.is_empty()).then(|| ("namespace".to_owned(), namespace.into()));
        let overlay = overlay.filter(
            |_| matches!(&source, Source::Local(path) if (self.around.exists)(&path.join("kustomization.yaml"))),
        );
        let content = Content {
            is_certain: matches!(source, Source::Repository { .. }),
            overlay: overlay.into_iter().collect(),
            ..Content::of_chart(chart)
        };
        let mut candidate = Candidate::new(reader.label.clone(), name, namespace, source, content);
        let condition = reader.text("/condition");
        let is_on = condition.split('.').fold(&self.state.plain["renderedvalues"], |values, key| &values[key]) == true;
        candidate.is_enabled = reader.take("/installed") != false && (condition.is_empty() || is_on);
        // Each is `[[CONTEXT/]NAMESPACE/]NAME`.
        let need = |need: &str| {
            let mut parts = need.rsplit('/');
            let (name, namespace) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(namespace));
            label(self.state.plain["namespace"].text_or(namespace), name)
        };
        candidate.needs = reader.take("/needs").texts().map(need).collect();
        for at in [reader.items("/strategicMergePatches"), reader.items("/jsonPatches")].concat() {
            let file = reader.peek(&at).as_str().and_then(|file| (self.around.read)(&self.path(file)));
            let file =
                file.and_then(|text| manifest::read_values("", text.as_bytes()).ok()).filter(|all| all.len() == 1);
            let patch = file.as_ref().map_or(reader.peek(&at), |all| &all[0]);
            let body = if patch["patch"].is_array() { &patch["patch"] } else { patch };
            candidate.patches.extend(patches::carry(reader, &at, &patch["target"], body));
        }
        if namespace.is_empty() {
            reader.warn(
                "",
                "it names no namespace, so a chart goes to `default`",
                "if your kubeconfig has another, set the bundle's `namespace`",
            );
        }
        Ok(candidate)
    }

    fn source(&self, repositories: &[&Value]) -> std::result::Result<Source, Finding> {
        let reader = self.reader;
        let chart = reader.take("/chart").text_or(reader.text("/directory"));
        let version = values::text_of(reader.take("/version")).unwrap_or_default();
        let (alias, name) = chart.split_once('/').unwrap_or_default();
        if let Some(address) = chart.strip_prefix("git::") {
            let (address, query) = address.split_once('?').unwrap_or((address, ""));
            let reference = query.split('&').find_map(|part| part.strip_prefix("ref=")).unwrap_or("HEAD");
            let (url, path) =
                address.split_once(".git@").map_or((address.into(), ""), |(url, path)| (format!("{url}.git"), path));
            Ok(Source::git(&url, ("ref", reference), path))
        } else if chart.starts_with("oci://") {
            Ok(Source::in_registry(chart, &version))
        } else if !chart.is_empty() && (self.around.exists)(&self.path(chart)) {
            Ok(Source::Local(self.path(chart)))
        } else if let Some(repository) = repositories.iter().find(|repository| repository["name"] == alias) {
            let is_known = self.around.repositories.iter().any(|known| known["url"] == repository["url"]);
            if !is_known && ["username", "password", "certFile", "caFile"].iter().any(|key| repository[key].is_string())
            {
                let hint = "log in with `helm repo add` or `helm registry login`, and lockstep uses that";
                reader.warn("/chart", format!("the login for the repository {alias} is not carried over"), hint);
            }
            let url = repository["url"].text().trim_end_matches('/');
            Ok(match repository["oci"] == true || url.starts_with("oci://") {
                true => Source::in_registry(&format!("oci://{}/{name}", url.trim_start_matches("oci://")), &version),
                false => Source::repository(url, name, &version),
            })
        } else {
            let hint = "declare its repository in the helmfile, or add its bundle with `lockstep add`";
            Err(reader.refuse("/chart", format!("its chart {chart} is no folder, and is in no known repository"), hint))
        }
    }

    /// The environment's values that came from a vault or from an encrypted file. A template may put them anywhere.
    fn secrets(&self) -> Vec<String> {
        let (plain, read) = (&self.state.plain, |file: &str| (self.around.read)(&self.path(file)));
        let (mut texts, mut keys) = (Vec::from_iter((self.around.read)(&self.state.file)), Vec::new());
        texts.extend(plain["bases"].texts().chain(plain["values"].texts()).filter_map(read));
        for (_, environment) in plain["environments"].entries() {
            texts.extend(environment["values"].texts().filter_map(read));
            for text in environment["secrets"].texts().filter_map(read) {
                let documents = manifest::read_values("", text.as_bytes()).unwrap_or_default();
                Value::from(documents).walk(&mut |path, value| {
                    keys.extend(Step::last_key(path).filter(|_| value.text().starts_with("ENC[")).map(String::from));
                });
            }
        }
        keys.extend(keys_with_references(&texts.join("\n")));
        let mut secrets = Vec::new();
        plain["renderedvalues"].walk(&mut |path, value| {
            let is_secret = Step::last_key(path).is_some_and(|key| keys.iter().any(|one| one == key));
            secrets.extend(values::text_of(value).filter(|_| is_secret));
        });
        secrets
    }

    /// In helm's order: the files, then `--set`, `--set-string` and `--set-file`.
    fn layers(&self) -> Vec<Layer> {
        let (reader, mut layers) = (self.reader, Vec::new());
        let own = (self.around.read)(&self.state.file);
        let texts = reader.take("/values").items().iter().map(|one| match one.as_str() {
            Some(file) => (self.around.read)(&self.path(file)).unwrap_or_default(),
            None => manifest::write::yaml(one),
        });
        let keys = keys_with_references(
            &Vec::from_iter(texts.chain(own.filter(|text| text.contains("fetchSecretValue")))).join("\n"),
        );
        for values in self.embedded["values"].items() {
            // helmfile resolves an address in a file of values as it builds, and one beside the release only later.
            let (mut known, position) = (values.clone(), layers.len());
            values.walk(&mut |path, value| {
                if value.text().contains("ref+") && value.text().contains("://") {
                    match (path.last(), known.pointer_mut(&manifest::pointer(path))) {
                        (Some(Step::Item(_)), Some(item)) => *item = "".into(),
                        _ => _ = known.remove_at(&manifest::pointer(path)),
                    }
                    layers.push(Layer::Unknown {
                        path: values::spelt(path),
                        origin: format!("the `ref+` address of {}", values::spelt(path)),
                    });
                } else if Step::last_key(path).is_some_and(|key| keys.iter().any(|one| one == key))
                    && values::text_of(value).is_some()
                {
                    layers
                        .push(Layer::Secret(Box::new(Layer::Set { path: values::spelt(path), value: value.clone() })));
                }
            });
            layers.insert(position, Layer::Values(known));
        }
        for file in reader.take("/secrets").items() {
            let content = file.as_str().and_then(|file| (self.around.read)(&self.path(file)));
            let mut content =
                content.and_then(|text| manifest::read_values("", text.as_bytes()).ok()?.into_iter().next());
            match content.as_mut().filter(|content| manifest::sops::is_encrypted(content)) {
                Some(content) => layers.push(Layer::Encrypted(self.path(file.text()), content.take())),
                None => {
                    let hint = "encrypt those values with sops, and name the file under the bundle's `valuesFiles`";
                    reader.warn(
                        "/secrets",
                        "an entry of `secrets` is no file that SOPS has encrypted, and is not carried over",
                        hint,
                    );
                }
            }
        }
        let sets = [("/set", false), ("/setString", true)]
            .map(|(at, is_string)| reader.take(at).items().iter().map(move |set| (set, is_string)));
        let mut sets = Vec::from_iter(sets.into_iter().flatten());
        sets.sort_by_key(|(set, _)| set["file"].is_string());
        for (set, is_string) in sets {
            let one = |value: &Value| if is_string { value.text().into() } else { values::typed(value.text()) };
            let path = set["name"].text().into();
            layers.extend(match (set["value"].text(), set["file"].as_str(), set["values"].items()) {
                _ if json!([set["value"], set["values"]]).to_string().contains("ref+") => {
                    Some(Layer::Unknown { path, origin: "the `ref+` address under `set`".into() })
                }
                ("", Some(file), _) => {
                    let text = (self.around.read)(&self.path(file));
                    text.is_none().then(|| {
                        reader.warn(
                            "/set",
                            format!("{file} cannot be read, so {path} is not set"),
                            "restore it, and import again",
                        )
                    });
                    text.map(|text| Layer::Set { path, value: text.into() })
                }
                ("", _, []) => None,
                ("", _, items) => Some(Layer::Set { path, value: items.iter().map(one).collect() }),
                _ => Some(Layer::Set { path, value: one(&set["value"]) }),
            });
        }
        let variable = |one: &Value| Layer::Unknown {
            path: one["name"].text().into(),
            origin: format!("the variable {}", one["value"].text()),
        };
        layers.extend(reader.take("/env").items().iter().map(variable));
        layers
    }
}

/// The keys whose values helmfile fetches from a vault. The text may be a template, so it is read by line.
fn keys_with_references(text: &str) -> Vec<String> {
    static PART: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(ref\+\w+://|fetchSecretValue)|([\w./-]+)["']? *:\s"#).ok());
    let (mut keys, mut last) = (Vec::new(), "");
    for found in PART.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        match found.get(2) {
            Some(key) => last = key.as_str(),
            None => keys.push(last.to_owned()),
        }
    }
    keys
}
