//! A registry's WWW-Authenticate header.

use std::collections::BTreeMap;

/// `realm="https://a/token",scope="repository:b:pull,push"`
pub fn parameters(mut text: &str) -> BTreeMap<String, &str> {
    let mut parameters: BTreeMap<String, &str> = BTreeMap::new();
    while let Some((key, rest)) = text.split_once('=') {
        let (rest, end): (&str, char) = rest.strip_prefix('"').map_or((rest, ','), |quoted| (quoted, '"'));
        let (value, rest): (&str, &str) = rest.split_once(end).unwrap_or((rest, ""));
        parameters.insert(key.trim_matches([',', ' ']).to_lowercase(), value);
        text = rest;
    }
    parameters
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_value_may_hold_commas_and_equals_signs() {
        let found = super::parameters(r#"Realm="https://a.test/token?b=c", service=d,scope="repository:e:pull,push""#);
        assert_eq!(
            (found["realm"], found["service"], found["scope"]),
            ("https://a.test/token?b=c", "d", "repository:e:pull,push")
        );
    }
}
