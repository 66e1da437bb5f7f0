//! Names for the bundles that `-f` makes.

use std::collections::BTreeMap;

/// Words that say nothing about what a file holds.
const GENERIC: &[&str] = &[
    "all",
    "base",
    "bundle",
    "chart",
    "components",
    "config",
    "default",
    "deploy",
    "download",
    "install",
    "k8s",
    "latest",
    "main",
    "manifest",
    "manifests",
    "master",
    "overlays",
    "release",
    "releases",
    "rendered",
    "yaml",
];

/// A distinct name for each distinct path or URL, whatever their order.
pub fn of(paths: &[String]) -> Vec<String> {
    let words: Vec<Vec<String>> = paths.iter().map(|path| words(path)).collect();
    let mut depths = vec![1; paths.len()];
    loop {
        let name = |(words, depth): (&Vec<String>, &usize)| words[words.len() - depth..].join("-");
        let mut names: Vec<String> = words.iter().zip(&depths).map(name).collect();
        let mut holders: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (position, name) in names.iter().enumerate() {
            holders.entry(name.clone()).or_default().push(position);
        }
        holders.retain(|_, positions| positions.len() > 1);
        let deeper: Vec<usize> =
            holders.values().flatten().copied().filter(|at| depths[*at] < words[*at].len()).collect();
        if !deeper.is_empty() {
            deeper.into_iter().for_each(|position| depths[position] += 1);
            continue;
        }
        for mut positions in holders.into_values() {
            positions.sort_by_key(|position| &paths[*position]);
            for position in positions.into_iter().skip(1) {
                let numbered = (2..).map(|number: usize| format!("{}-{number}", names[position]));
                names[position] = numbered.into_iter().find(|name| !names.contains(name)).unwrap_or_default();
            }
        }
        return names;
    }
}

/// The telling parts of a path, outermost first. There is at least one.
fn words(path: &str) -> Vec<String> {
    let stem = [".yaml", ".yml", ".json"].iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
    let all: Vec<String> = stem.split('/').map(slug).filter(|word| !word.is_empty()).collect();
    let telling = Vec::from_iter(all.iter().filter(|word| is_telling(word)).cloned());
    if telling.is_empty() { vec![all.last().map_or("manifests", String::as_str).into()] } else { telling }
}

/// Whether a word is neither generic nor a version.
pub fn is_telling(word: &str) -> bool {
    !GENERIC.contains(&word) && !word.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

/// Lower-case letters and digits, with one dash for each run of anything else.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let parts = lower.split(|character: char| !character.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    let joined: String = parts.collect::<Vec<&str>>().join("-").chars().take(50).collect();
    joined.trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    fn names(paths: &[&str]) -> Vec<String> {
        super::of(&paths.iter().map(|path| path.to_string()).collect::<Vec<String>>())
    }

    #[test]
    fn takes_the_nearest_telling_word() {
        let paths = ["/a/My App.yaml", "/a/argo/manifests.yaml", "https://x.example/o/knative/v1.2.0/install.yaml"];
        assert_eq!(names(&paths), ["my-app", "argo", "knative"]);
    }

    #[test]
    fn tells_equal_names_apart_in_any_order() {
        assert_eq!(names(&["/a/crds.yaml", "/b/crds.yaml"]), ["a-crds", "b-crds"]);
        assert_eq!(names(&["/x.yml", "/x.yaml", "/x-2.yaml"]), ["x-3", "x", "x-2"]);
        assert_eq!(names(&["/x.yaml", "/x.yml"]), ["x", "x-2"]);
    }
}
