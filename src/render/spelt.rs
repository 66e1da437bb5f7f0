//! The APIs that a chart's templates spell out. These are guesses, which only save runs of helm.

use regex::Regex;

use super::apis::ApiSet;
use crate::manifest::Gvk;

/// Each `apiVersion` with the `kind` beside it.
pub fn kinds(templates: &str) -> ApiSet {
    let [version, kind] = ["apiVersion", "kind"].map(|key| format!(r#"{key}: *["']?([\w./-]+)["']?\s*"#));
    let pattern = Regex::new(&format!("(?m)^(?:{version}{kind}|{kind}{version})"));
    let found = pattern.iter().flat_map(|pattern| pattern.captures_iter(templates));
    let apis = found.filter_map(|found| {
        Some(Gvk::new(found.get(1).or(found.get(4))?.as_str(), found.get(2).or(found.get(3))?.as_str()))
    });
    apis.filter(Gvk::is_well_formed).map(|api| api.path()).collect()
}

/// What its CRDs define, if they are laid out as controller-gen writes them.
pub fn crds(templates: &str) -> ApiSet {
    let of_crd = |text: &str| {
        let values = |keys: &'static [&str]| {
            let lines = text.lines().take_while(|line| !line.starts_with("kind:"));
            lines.filter_map(|line| keys.iter().find_map(|key| line.strip_prefix(key)))
        };
        let (group, kind) = (values(&["  group: "]).next()?, values(&["    kind: "]).next()?);
        let versions = values(&["  - name: ", "    name: ", "    - name: ", "      name: "]);
        let apis =
            versions.filter(|name| name.starts_with('v')).map(|version| Gvk::new(&format!("{group}/{version}"), kind));
        Some(Vec::from_iter(apis.filter(Gvk::is_well_formed).map(|api| api.path())))
    };
    templates.split("\nkind: CustomResourceDefinition").skip(1).filter_map(of_crd).flatten().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_crd_is_read_among_actions_and_up_to_the_next_object() {
        let templates = "{{- if .Values.crds }}\nkind: CustomResourceDefinition\nmetadata:\n  labels: {{ .labels }}\n\
            spec:\n  group: shop.example.com\n  names:\n    kind: Order\n  versions:\n  - name: v1\n\
            \x20 - additionalPrinterColumns:\n    - name: Age\n    name: v2\n{{- end }}\n\
            kind: Pod\nspec:\n  containers:\n  - name: v3\n";
        assert_eq!(Vec::from_iter(super::crds(templates)), ["shop.example.com/v1/Order", "shop.example.com/v2/Order"]);
    }
}
