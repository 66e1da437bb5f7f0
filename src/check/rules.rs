//! A bundle's `ready` or `ignore` rule that matches nothing protects nothing.

use super::live::Live;
use crate::diagnostic::{Check, Finding};
use crate::stack::{Stack, Target};

pub fn check(stack: &Stack, _: Option<&Live>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (position, bundle) in stack.bundles.iter().enumerate() {
        let is_unused = |(_, target): &(&str, &Target)| {
            let all = stack.objects.iter().map(|(_, object)| object).chain(&stack.idle_hooks).chain(&stack.omitted);
            !all.filter(|object| object.bundles().any(|holder| holder == position))
                .any(|object| target.matches(&object.id))
        };
        let ready = bundle.ready.iter().map(|rule| ("ready", &rule.target));
        for (key, target) in ready.chain(bundle.ignore.iter().map(|rule| ("ignore", &rule.target))).filter(is_unused) {
            let message = format!("a rule under `{key}` matches no object of bundle {}", bundle.name);
            let finding = Finding::warning(Check::UnusedRule, message)
                .note(format!("its target is {}", serde_json::json!(target)))
                .hint("correct the target, or remove the rule");
            findings.push(Finding { place: bundle.place.clone(), ..finding });
        }
    }
    findings
}
