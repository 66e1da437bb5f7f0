//! Keeps text from elsewhere from acting on a terminal or a CI runner.

use std::sync::LazyLock;

use super::sink;

pub static IS_GITHUB_ACTIONS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true"));

/// Makes text from a manifest or a server safe to show. Secrets go first, since any layout would change their spelling.
pub fn printable(text: &str) -> String {
    escaped(&sink::with_redactor(|redactor| redactor.message(text)))
}

/// For a diff, which is masked already: control characters are spelt out.
pub(super) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    defuse(safe)
}

/// Under GitHub Actions, keeps the runner from obeying a command in text from a manifest or a server.
fn defuse(text: String) -> String {
    if !*IS_GITHUB_ACTIONS {
        return text;
    }
    let line =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line.into() };
    text.replace("##[", "## [").split_inclusive('\n').map(line).collect()
}
