//! A bundle's `ready` or `ignore` rule that matches nothing protects nothing.

use super::live::Live;
use crate::diagnostic::{Check, Finding, nearest};
use crate::manifest::{Json, Object};
use crate::stack::{Stack, Target};

pub fn check(stack: &Stack, _: Option<&Live>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (position, bundle) in stack.bundles.iter().enumerate() {
        let matched = |target: &Target| {
            let all = stack.objects.iter().map(|(_, object)| object).chain(&stack.idle_hooks).chain(&stack.omitted);
            Vec::from_iter(all.filter(|one| one.bundles().any(|holder| holder == position) && target.matches(&one.id)))
        };
        let ready = bundle.ready.iter().map(|rule| ("ready", &rule.target, &[][..]));
        for (key, target, fields) in
            ready.chain(bundle.ignore.iter().map(|rule| ("ignore", &rule.target, &*rule.fields)))
        {
            let objects = matched(target);
            let unused = objects.is_empty().then(|| {
                let message = format!("a rule under `{key}` matches no object of bundle {}", bundle.name);
                Finding::blocked(Check::UnusedRule, message)
                    .note(format!("its target is {}", serde_json::json!(target)))
                    .hint("correct the target, or remove the rule")
            });
            let all = unused.into_iter().chain(fields.iter().filter_map(|pointer| misspelt(pointer, &objects)));
            findings.extend(all.map(|finding| Finding { place: bundle.place.clone(), ..finding }));
        }
    }
    findings
}

/// A rule may well name a field that only others set, so this proves nothing.
fn misspelt(pointer: &str, objects: &[&Object]) -> Option<Finding> {
    if objects.iter().any(|object| object.value().pointer(pointer).is_some()) {
        return None;
    }
    let meant = |object: &&Object| {
        let (parent, rest) = pointer.rmatch_indices('/').find_map(|(at, _)| {
            Some((object.value().pointer(&pointer[..at])?, pointer[at + 1..].split('/').next()?))
        })?;
        nearest(rest, parent.entries().map(|(key, _)| key)).map(String::from)
    };
    let hint = format!("did you mean `{}`?", objects.iter().find_map(meant)?);
    Some(Finding::warning(Check::UnusedRule, format!("no target of an `ignore` rule sets {pointer}")).hint(hint))
}
