//! Which APIs a chart could ask about. It need not be rendered again when any other comes or goes.

use std::collections::HashSet;

#[derive(Default)]
pub struct ApiMentions {
    /// It reads the list of APIs, and does not only ask for some by name.
    reads_all: bool,
    capabilities: Arguments,
    lookups: Arguments,
    /// Its words that have a dot, as most API groups do.
    dotted: HashSet<String>,
}

/// The APIs that are given to one function.
#[derive(Default)]
struct Arguments {
    /// The groups of those that are written out.
    groups: HashSet<String>,
    /// One is a variable or an expression.
    is_computed: bool,
}

impl Arguments {
    /// `rest` is the text after the function's name.
    fn read(&mut self, rest: &str) {
        match rest.trim_start().strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((api, _)) => _ = self.groups.insert(group_of(api).into()),
            None => self.is_computed = true,
        }
    }
}

fn group_of(api: &str) -> &str {
    api.split('/').next().unwrap_or_default()
}

impl ApiMentions {
    /// `text` is a template, or values.
    pub fn read(&mut self, text: &str) {
        self.reads_all |= text.contains("APIVersions\"") || text.contains("APIVersions\\\"");
        for (at, field) in text.match_indices(".APIVersions") {
            // The function may also come first, as in `has "v1" .Capabilities.APIVersions`.
            let before = text[..at].rsplit(['\n', '(', '{']).next().and_then(|call| call.rsplit_once("has "));
            let before = before.map(|(_, arguments)| arguments).filter(|arguments| arguments.split(' ').count() == 2);
            match text[at + field.len()..].strip_prefix(".Has").or(before) {
                Some(rest) => self.capabilities.read(rest),
                None => self.reads_all = true,
            }
        }
        // In prose, a word follows.
        let is_call = |rest: &&str| {
            rest.trim_start().starts_with(['"', '`', '\\', '$', '(', '.']) && !rest.starts_with(['.', '"', '`'])
        };
        text.split("lookup").skip(1).filter(is_call).for_each(|rest| self.lookups.read(rest));
        let is_part = |mark: char| matches!(mark, 'a'..='z' | '0'..='9' | '.' | '-');
        for piece in text.split_inclusive(|mark| !is_part(mark)) {
            // At the end of a sentence, a dot joins nothing.
            let word = piece.trim_end_matches(|mark| !is_part(mark));
            let word = if piece.ends_with(char::is_whitespace) { word.trim_end_matches('.') } else { word };
            if word.contains('.') && !self.dotted.contains(word) {
                self.dotted.insert(word.into());
            }
        }
    }

    /// Whether `.Capabilities` could tell it of this API.
    pub fn may_ask_for(&self, api: &str) -> bool {
        self.reads_all || self.may_be_among(&self.capabilities, api)
    }

    pub fn may_look_up(&self, api: &str) -> bool {
        self.may_be_among(&self.lookups, api)
    }

    fn may_be_among(&self, arguments: &Arguments, api: &str) -> bool {
        arguments.groups.contains(group_of(api)) || (arguments.is_computed && self.name(api))
    }

    /// A group counts as named too if a template could join it from its parts, as with `printf "%s.example.com"`.
    fn name(&self, api: &str) -> bool {
        let group = group_of(api);
        let has = |word: String| self.dotted.contains(&word);
        let is_joined =
            |(start, end): (&str, &str)| has(format!(".{end}")) || has(format!("s.{end}")) || has(format!("{start}."));
        let mut halves = group.match_indices('.').map(|(at, _)| (&group[..at], &group[at + 1..]));
        !group.contains('.') || has(group.into()) || halves.any(is_joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_counts_if_it_is_asked_for_or_could_be() {
        let may_ask = |text: &str| {
            let mut mentions = ApiMentions::default();
            mentions.read(text);
            mentions.may_ask_for("shop.example.com/v1/Order") || mentions.may_look_up("shop.example.com/v1/Order")
        };
        assert!(!may_ask(
            r#"APIVersions of shop.example.com: {{ .Capabilities.APIVersions.Has "mail.example.com/v1" }}"#
        ));
        assert!(!may_ask(r#"{{ $api := "mail.example.com/v1" }}{{ .Capabilities.APIVersions.Has $api }}"#));
        assert!(!may_ask(r#"A lookup of shop.example.com: {{ lookup "v1" "Secret" "a" "b" }}"#));
        assert!(!may_ask(r#"{{ if not (has "mail.example.com/v1" $.Capabilities.APIVersions) }}"#));
        for text in [
            r#"{{ if has "shop.example.com/v1" .Capabilities.APIVersions }}"#,
            r#"{{ lookup "shop.example.com/v1" "Order" "" "" }}"#,
            r#"{{ lookup (print "shop.example.com/" .version) "Order" "" "" }}"#,
            r#"{{ .Capabilities.APIVersions.Has "shop.example.com/v1" }}"#,
            r#"{{ $api := "shop.example.com/v1" }}{{ .Capabilities.APIVersions.Has $api }}"#,
            r#"{{ .Capabilities.APIVersions.Has (printf "%s.example.com/v1" .part) }}"#,
            r#"{{ print "shop." .domain "/v1" | .Capabilities.APIVersions.Has }}"#,
            r#"{{ range .Capabilities.APIVersions }}"#,
            r#"{{ get $copy "APIVersions" }}"#,
        ] {
            assert!(may_ask(text), "{text}");
        }
    }
}
