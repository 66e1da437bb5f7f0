//! Which of a chart's values must not be written in clear.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::{Value, json};

use super::values::{self, Merged};
use crate::manifest::{self, Id, Json, Object, Step};
use crate::redact::{self, Redactor};
use crate::ssa::desired;

/// A shorter value counts only if it is a whole value of a Secret.
const SHORTEST_WORD: usize = 4;
/// A shorter one must be a word by itself.
const SHORTEST_PART: usize = 6;

/// A value that is secret.
pub struct Secret {
    /// As `helm --set` spells it.
    pub path: String,
    pub pointer: String,
    /// The nearest key above it.
    pub key: String,
    /// Where the outermost list is that holds it, or else the value itself.
    keys: Vec<String>,
    pub text: String,
}

/// What a chart's objects show.
#[derive(Default)]
pub struct Rendering {
    /// The values of its Secrets, plain and in base64.
    secret: Vec<String>,
    /// Every string and number of the others.
    public: BTreeSet<String>,
    /// Those that name something. No placeholder could stand for one, and everyone can see them.
    names: BTreeSet<String>,
}

impl Rendering {
    pub fn of(objects: &[Object]) -> Self {
        let mut texts = Self::default();
        for object in objects {
            if object.id.is_secret() {
                for (key, value) in desired::manifest(object)["data"].entries() {
                    let plain = BASE64_STANDARD.decode(value.text().trim()).unwrap_or_default();
                    texts.secret.extend([String::from_utf8_lossy(&plain).into(), value.text().into()]);
                    texts.names.insert(key.into());
                }
            }
            object.value().walk(&mut |path, value| {
                let is_data = object.id.is_secret() && matches!(path, [Step::Key("data" | "stringData"), ..]);
                let Some(text) = values::text_of(value).filter(|_| !is_data) else { return };
                let is_name = match path {
                    [.., Step::Key("labels"), _] => true,
                    [.., Step::Key(key)] => {
                        ["name", "namespace", "key", "image"].contains(key) || key.ends_with("Name")
                    }
                    _ => false,
                };
                texts.names.extend(is_name.then(|| text.clone()));
                texts.public.insert(text);
            });
        }
        texts
    }

    pub fn contain(&self, text: &str) -> bool {
        self.secret.iter().chain(&self.public).any(|one| one.contains(text))
    }

    fn is_name(&self, text: &str) -> bool {
        self.names.iter().any(|name| has_word(name, text))
    }

    fn is_in_a_secret(&self, value: &Value, text: &str) -> bool {
        let is_whole = self.secret.iter().any(|secret| secret.trim() == text.trim());
        if value.is_number() {
            return is_whole && !self.public.contains(text);
        }
        let mut spellings = Redactor::default();
        spellings.learn((text.len() >= SHORTEST_PART).then(|| text.into()));
        // A template may indent a text anew.
        let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains("{{")));
        let holds = |secret: &String| {
            spellings.is_in(secret)
                || (text.len() >= SHORTEST_WORD && !lines.is_empty() && lines.iter().all(|line| has_word(secret, line)))
        };
        is_whole || self.secret.iter().any(holds)
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_part = |mark: Option<char>| mark.is_some_and(char::is_alphanumeric);
    text.match_indices(word)
        .any(|(at, _)| !is_part(text[..at].chars().next_back()) && !is_part(text[at + word.len()..].chars().next()))
}

#[derive(Clone, Copy, PartialEq)]
enum Credential {
    Surely,
    /// It may as well hold the name of one.
    OrItsName,
}

/// What a key is named like.
fn credential(key: &str) -> Option<Credential> {
    const SURE: &str = "password|passwd|passphrase|pwd|token|(?:api|access|private|signing|encryption|license)key";
    static NAME: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!("(?:({SURE})|secret|secretkey|credentials?)$")).ok());
    let key = key.to_lowercase().replace(['-', '_', '.'], "");
    let is_reference = key.starts_with("existing") || key.ends_with("pullsecret") || key.ends_with("tlssecret");
    let found = NAME.as_ref()?.captures(&key).filter(|_| !is_reference)?;
    Some(if found.get(1).is_some() { Credential::Surely } else { Credential::OrItsName })
}

/// Those that end up in a Secret, were given as secrets, or are named like a credential, since a chart may hash one.
/// With them come the suspects: values that show nowhere in the other objects, and so may feed a Secret in another form.
pub fn find(merged: &Merged, texts: &Rendering) -> (Vec<Secret>, Vec<Secret>) {
    let (mut found, mut suspects) = (Vec::new(), Vec::new());
    merged.values.walk(&mut |path, value| {
        let Some(text) = values::text_of(value).filter(|text| !text.trim().is_empty()) else { return };
        let key = Step::last_key(path).unwrap_or_default().to_owned();
        let named = match path {
            [above @ .., Step::Key("value")] => {
                merged.values.pointer(&manifest::pointer(above)).and_then(|item| item["name"].as_str())
            }
            [.., Step::Key(key)] => Some(*key),
            _ => None,
        };
        let credential = named.and_then(credential).filter(|_| !text.contains("{{"));
        let is_long = text.len() >= SHORTEST_WORD;
        let holds = |given: &String| {
            (*given == text && (is_long || value.is_string())) || (given.len() >= SHORTEST_PART && text.contains(given))
        };
        let is_likely =
            || credential.is_some() || merged.secrets.iter().any(holds) || texts.is_in_a_secret(value, &text);
        let is_public = (value.is_number() && texts.public.contains(&text)) || texts.is_name(&text);
        let list =
            if credential == Some(Credential::Surely) || redact::has_password(&text) || (is_likely() && !is_public) {
                &mut found
            } else if is_long && !is_public && !texts.public.iter().any(|public| public.contains(&text)) {
                &mut suspects
            } else {
                return;
            };
        let keys = path.iter().map_while(Step::key).map(String::from).collect();
        list.push(Secret { path: values::spelt(path), pointer: manifest::pointer(path), key, keys, text });
    });
    (found, suspects)
}

/// The value of each key of each Secret.
pub fn data(objects: &[Object]) -> BTreeMap<(Id, String), Value> {
    let mut all = BTreeMap::new();
    for secret in objects.iter().filter(|object| object.id.is_secret()) {
        let manifest = desired::manifest(secret);
        all.extend(manifest["data"].entries().map(|(key, value)| ((secret.id.clone(), key.into()), value.clone())));
    }
    all
}

/// The values, with another of the same form in the place of each of these.
pub fn altered(values: &Value, secrets: &[Secret]) -> Value {
    let other = |mark: char| match mark {
        '1' => '2',
        'a' => 'b',
        '0'..='9' => '1',
        _ => 'a',
    };
    let mut values = values.clone();
    for Secret { pointer, text, .. } in secrets {
        let Some(value) = values.pointer_mut(pointer) else { continue };
        // A chart may use only one end of a text.
        let ends = [text.find(char::is_alphanumeric), text.rfind(char::is_alphanumeric)];
        let changed = text.char_indices().map(|(at, mark)| if ends.contains(&Some(at)) { other(mark) } else { mark });
        *value = match value.as_i64() {
            Some(number) => (number ^ 1).into(),
            None if text.contains("{{") => format!("{}a", text.trim_end()).into(),
            None => String::from_iter(changed).into(),
        };
    }
    values
}

/// Takes them out of `values`, and gives them as values of their own. A list goes as a whole, since helm replaces it so.
pub fn split_off(values: &mut Value, secrets: &[Secret]) -> Value {
    let mut private = json!({});
    for secret in secrets {
        let keys = Vec::from_iter(secret.keys.iter().map(String::as_str));
        take(values, &keys).into_iter().for_each(|value| private.set(&keys, value));
    }
    private
}

/// Takes them out of `values`. Their lists keep their other items.
pub fn blank(values: &mut Value, secrets: &[Secret]) {
    for Secret { keys, pointer, path, .. } in secrets {
        match values.pointer_mut(pointer) {
            Some(item) if path.ends_with(']') => *item = "".into(),
            _ if keys.len() < pointer.matches('/').count() => _ = values.remove_at(pointer),
            _ => _ = take(values, &Vec::from_iter(keys.iter().map(String::as_str))),
        }
    }
}

/// A map that held nothing else goes too.
fn take(values: &mut Value, keys: &[&str]) -> Option<Value> {
    let ((key, rest), map) = (keys.split_first()?, values.as_object_mut()?);
    if rest.is_empty() {
        return map.remove(*key);
    }
    let taken = take(map.get_mut(*key)?, rest)?;
    map.retain(|other, inner| other != key || inner.entries().next().is_some());
    Some(taken)
}
