//! Whether two renderings of a chart could differ. If not, one is enough.

use std::sync::LazyLock;

use regex::Regex;

/// The functions of a template that give something else each time, and whose names are no English words.
const RANDOM: &str = r"\b(?:rand(?:Alpha|AlphaNum|Ascii|Numeric|Int|Bytes)|gen(?:CA|PrivateKey|S[A-Za-z]*Cert)(?:WithKey)?|uuidv4|htpasswd|bcrypt|shuffle|encryptAES|durationRound|htmlDate|htmlDateInZone|dateInZone|date_in_zone)\b";
/// These read the clock. They count only inside an action.
const CLOCK: [&str; 3] = ["now", "ago", "date"];
/// These walk a map, which Go does in a random order.
const UNORDERED: [&str; 2] = ["keys", "values"];

/// `text` is a template, or values that may be taken for one.
pub fn may_vary(text: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!("(?-u){RANDOM}")).ok());
    let mut actions = text.split("{{").skip(1).map(|rest| rest.split_once("}}").map_or(rest, |(action, _)| action));
    text.contains("{{") && (PATTERN.as_ref().is_none_or(|pattern| pattern.is_match(text)) || actions.any(varies))
}

fn varies(action: &str) -> bool {
    let is_comment = action.trim_start_matches(['-', ' ']).starts_with("/*");
    let words = || action.split(|mark: char| mark.is_whitespace() || "()|".contains(mark));
    let calls = |functions: &[&str]| words().filter(|word| functions.contains(word)).count();
    let in_order = calls(&["sortAlpha"]) + action.matches("| len").count();
    !is_comment && (calls(&CLOCK) > 0 || calls(&UNORDERED) > in_order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_that_could_give_something_else_counts() {
        for text in [
            "a: {{ randAlphaNum 8 }}",
            r#"{{ printf "}}%s" (genSelfSignedCertWithKey "a") }}"#,
            "{{- $at :=\n  now|unixEpoch }}",
            r#"{{ date "2006" "" }}"#,
            r#"{{ join "," (keys .Values.all) }}"#,
            "{{ concat (keys .a | sortAlpha) (values .b) }}",
            r#"{"a":"{{ uuidv4 }}"}"#,
        ] {
            assert!(may_vary(text), "{text}");
        }
        for text in [
            "run randAlphaNum now",
            "It is {{ .Values.now }} now, with {{ $keys }} and {{ .Values.values }}.",
            "{{- /* the keys are now sorted */}}",
            "{{ keys .Values.all | sortAlpha }} {{ gt (keys . | len) 1 }}",
        ] {
            assert!(!may_vary(text), "{text}");
        }
    }
}
