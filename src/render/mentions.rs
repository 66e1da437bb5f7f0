//! Which APIs a chart could ask about. It need not be rendered again when any other comes or goes.

use std::collections::HashSet;

#[derive(Default)]
pub struct ApiMentions {
    /// Its words that have a dot, as most API groups do.
    dotted: HashSet<String>,
    /// It reads the list of APIs, and does not only ask for some by name.
    reads_all: bool,
}

impl ApiMentions {
    /// `text` is a template, or values.
    pub fn read(&mut self, text: &str) {
        self.reads_all |= text.split("APIVersions").skip(1).any(|rest| !rest.starts_with(".Has"));
        let words = text.split(|mark: char| !matches!(mark, 'a'..='z' | '0'..='9' | '.' | '-'));
        for word in words.filter(|word| word.len() > 2 && word.contains('.')) {
            if !self.dotted.contains(word) {
                self.dotted.insert(word.into());
            }
        }
    }

    /// A group counts as named too if a template could join it from its parts, as with `printf "%s.example.com"`.
    pub fn cover(&self, api: &str) -> bool {
        let group = api.split('/').next().unwrap_or_default();
        let has = |word: String| self.dotted.contains(&word);
        let is_joined =
            |(start, end): (&str, &str)| has(format!(".{end}")) || has(format!("s.{end}")) || has(format!("{start}."));
        let mut halves = group.match_indices('.').map(|(at, _)| (&group[..at], &group[at + 1..]));
        self.reads_all || !group.contains('.') || has(group.into()) || halves.any(is_joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_counts_if_it_is_named_in_whole_or_in_part_or_if_the_list_is_read() {
        let covers = |text: &str| {
            let mut mentions = ApiMentions::default();
            mentions.read(text);
            assert!(mentions.cover("v1/Pod") && mentions.cover("policy/v1"));
            mentions.cover("shop.example.com/v1/Order")
        };
        assert!(!covers(r#"{{ .Capabilities.APIVersions.Has "mail.example.com/v1" }}"#));
        assert!(covers(r#"{{ .Capabilities.APIVersions.Has "shop.example.com/v1" }}"#));
        assert!(covers(r#"{{ .Capabilities.APIVersions.Has (printf "%s.example.com/v1" .part) }}"#));
        assert!(covers(r#"{{ .Capabilities.APIVersions.Has (print "shop." .domain "/v1") }}"#));
        assert!(covers("{{ range .Capabilities.APIVersions }}"));
    }
}
