//! A chart's values, as Helm merges and addresses them.

use serde_json::{Value, json};

use crate::manifest::Json;

/// As in Helm.
const HIGHEST_INDEX: usize = 65_536;
const MOST_STEPS: usize = 64;

enum Step {
    Key(String),
    Item(usize),
}

/// A null stays, since it tells helm to drop one of the chart's defaults.
pub fn merge(below: &mut Value, above: &Value) {
    if !below.is_object() || !above.is_object() {
        return *below = above.clone();
    }
    above.entries().for_each(|(key, value)| merge(&mut below[key], value));
}

pub fn is_path(path: &str) -> bool {
    steps(path).is_some()
}

/// As in `helm --set`: a dot parts keys, `[0]` is an item of a list, and `\` takes the next character as it is.
fn steps(path: &str) -> Option<Vec<Step>> {
    let (mut steps, mut characters) = (vec![Step::Key(String::new())], path.chars());
    while let Some(character) = characters.next() {
        match (character, steps.last_mut()?) {
            ('.', _) => steps.push(Step::Key(String::new())),
            ('[', _) => {
                let (index, rest) = characters.as_str().split_once(']')?;
                steps.push(Step::Item(index.parse().ok().filter(|index| *index <= HIGHEST_INDEX)?));
                characters = rest.chars();
            }
            ('\\', Step::Key(key)) => key.push(characters.next()?),
            (_, Step::Key(key)) => key.push(character),
            (_, Step::Item(_)) => return None,
        }
    }
    let is_empty = |step: &Step| matches!(step, Step::Key(key) if key.is_empty());
    (steps.len() <= MOST_STEPS && !steps.iter().any(is_empty)).then_some(steps)
}

/// A list keeps its other items, and grows by nulls.
pub fn set(values: &mut Value, path: &str, value: impl Into<Value>) {
    fn descend(value: &mut Value, step: Step) -> &mut Value {
        match step {
            Step::Key(key) => {
                *value = if value.is_object() { value.take() } else { json!({}) };
                &mut value[key]
            }
            Step::Item(index) => {
                let mut items = value.items().to_vec();
                items.resize(items.len().max(index + 1), Value::Null);
                *value = items.into();
                &mut value[index]
            }
        }
    }
    if let Some(steps) = steps(path) {
        *steps.into_iter().fold(values, descend) = value.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_spelt_as_for_helm() {
        let mut values = json!({"receivers": [{"name": "ops"}, {"name": "dev"}], "text": "a"});
        for path in ["receivers[1].url", "grid[1][0]", r"a\.b.c\[0]", "text.inner"] {
            set(&mut values, path, "x");
        }
        let receivers = json!([{"name": "ops"}, {"name": "dev", "url": "x"}]);
        assert_eq!(
            values,
            json!({"receivers": receivers, "grid": [null, ["x"]], "a.b": {"c[0]": "x"}, "text": {"inner": "x"}})
        );
        for path in ["", "a..b", "[0]", "a[", "a[-1]", "a[b]", "a[0]b", "a[65537]", "a\\", &"a.".repeat(70)] {
            assert!(!is_path(path), "{path}");
        }
    }
}
