//! Decrypts and encrypts with the user's own sops, so that all their keys and key services work. Nothing touches a disk.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::files::Text;
use crate::diagnostic::{Failure, Finding, Place, Result, abridge};
use crate::manifest::{self, Json, sops, text, write};
use crate::redact;
use crate::tools::program;

const EXIT_NO_KEY: i32 = 128;
/// Of a value that does not decrypt, and of a MAC that does not match.
const EXITS_OF_DAMAGE: [i32; 3] = [24, 25, 51];

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// Any other file, which is encrypted as one value.
    Binary,
}

/// Values as the text of `file` in `folder`, by the user's rules for sops there. None unless all at `pointers` are then
/// encrypted: a rule may be for Secrets alone. Where the rules allow, only these `keys` are, so that the lock sees the rest.
pub async fn encrypt(
    program: &Path,
    folder: &Path,
    file: &Path,
    values: &Value,
    keys: &[&str],
    pointers: &[&str],
) -> Option<String> {
    let keys = Vec::from_iter(BTreeSet::from_iter(keys.iter().map(|key| regex::escape(key)))).join("|");
    for only in [Some(format!("--encrypted-regex=^({keys})$")), None] {
        let mut command = program::command(program);
        command.current_dir(folder).args([
            "--encrypt",
            "--input-type=yaml",
            "--output-type=yaml",
            "--filename-override",
        ]);
        let output = program::run(command.arg(file).args(only).arg("/dev/stdin"), write::yaml(values).as_bytes()).await;
        let Ok(Ok(text)) = output else { continue };
        let document = manifest::read_values("", &text).ok()?.pop()?;
        if pointers
            .iter()
            .all(|pointer| document.pointer(pointer).is_some_and(|value| value.text().starts_with(sops::MARK)))
        {
            return String::from_utf8(text).ok();
        }
    }
    None
}

/// A file that SOPS has encrypted.
pub struct Encrypted {
    pub name: String,
    pub format: Format,
    pub text: String,
    /// Of YAML or JSON.
    pub documents: Vec<Value>,
}

impl Encrypted {
    /// It goes by the content, whatever the file is called.
    pub fn recognise(Text { name, bytes }: &Text) -> Option<Self> {
        let text = text::decode(&name.as_str().into(), bytes).ok().filter(|text| text.contains(sops::MARK))?;
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        let documents = manifest::read_values(name, bytes).unwrap_or_default();
        let format = match documents.iter().find(|document| sops::is_encrypted(document)) {
            Some(_) if !text.trim_start().starts_with('{') => Format::Yaml,
            Some(only) if only.entries().count() == 2 && only["data"].is_string() && !name.ends_with(".json") => {
                Format::Binary
            }
            Some(_) => Format::Json,
            None if has_line("sops_mac=") => Format::Dotenv,
            None if has_line("[sops]") => Format::Ini,
            None => return None,
        };
        Some(Self { name: name.clone(), format, text: text.replace("\r\n", "\n"), documents })
    }

    pub fn refuse(&self, cause: &str, hint: &str) -> Failure {
        Finding::error(format!("{} {cause}", self.name)).at(Place::file(&*self.name)).hint(hint).bad_input()
    }

    /// None if there is no key for it. What sops says is never shown: it may hold a value, or a hash of them all.
    pub async fn decrypt(&self, program: &Path) -> Result<Option<Vec<u8>>> {
        if !self.documents.iter().all(|document| document["sops"] == self.documents[0]["sops"]) {
            let hint = "sops decrypts only whole files: give each part a file of its own, or encrypt all of it at once";
            return Err(self.refuse("has documents that were not encrypted together", hint));
        }
        let (format, mut command) = (self.format.into(), program::command(program));
        command.args(["--decrypt", "--input-type", format, "--output-type", format, "/dev/stdin"]);
        let _permit = program::processor().await;
        let output = program::output(&mut command, self.text.as_bytes()).await?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(EXIT_NO_KEY) => Ok(None),
            Some(code) if EXITS_OF_DAMAGE.contains(&code) => Err(self.refuse(
                "has been changed since sops encrypted it",
                "restore it, and make the change with `sops edit`; its plain parts are protected too",
            )),
            _ => Err(self.refuse(
                &format!("cannot be decrypted: sops ended with {}", output.status),
                "`sops decrypt` on it shows the cause, which may quote a secret",
            )),
        }
    }

    pub fn no_key(&self) -> Failure {
        let mut keys = BTreeSet::new();
        for document in &self.documents {
            let is_key =
                |key: &str| ["recipient", "arn", "fp", "resource_id", "vault_url", "vault_address"].contains(&key);
            document["sops"].walk(&mut |_, part| {
                keys.extend(part.entries().filter(|(key, _)| is_key(key)).map(|(_, name)| name.text()));
            });
        }
        let hint = "give sops a key, such as with SOPS_AGE_KEY_FILE, or log in to its key service; \
            `check`, `lock` and `install --sandbox` need none";
        let failure = self.refuse("cannot be decrypted: sops has no key for it", hint);
        if keys.is_empty() { failure } else { failure.noting(&format!("it is encrypted for {}", abridge(keys, 4))) }
    }

    /// The values of the plain text that do not stand in the file as they are.
    pub fn secrets(&self, plain: &[u8]) -> Vec<String> {
        let values = |bytes: &[u8]| match self.format {
            Format::Yaml | Format::Json => {
                redact::values_at(&manifest::read_values("", bytes).unwrap_or_default().into(), [""])
            }
            Format::Dotenv | Format::Ini => {
                let text = String::from_utf8_lossy(bytes);
                text.lines().filter_map(|line| Some(line.split_once('=')?.1.trim().into())).collect()
            }
            Format::Binary => vec![String::from_utf8_lossy(bytes).into()],
        };
        let public = BTreeSet::from_iter(values(self.text.as_bytes()));
        values(plain).into_iter().filter(|value| !public.contains(value)).collect()
    }
}
