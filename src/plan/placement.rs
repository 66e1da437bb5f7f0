//! Where objects go that name no namespace, in a bundle that names none.

use std::collections::{BTreeMap, HashSet};

use crate::diagnostic::{Check, Finding};
use crate::inventory::{Inventory, State};
use crate::manifest::{Id, Object, builtin};
use crate::snapshot::Snapshot;
use crate::stack::{Bundle, Rendered, Stack};

/// How many entries speak for a namespace: those of the same name, kept ones of the same name, and those that have only
/// the kind and the bundle in common.
type Votes<'a> = BTreeMap<&'a str, [usize; 3]>;

/// The input with an `implicit_namespace` for each bundle: where its objects are installed, else where the other
/// bundles' are. On a first install it is the `context`'s, as in kubectl.
pub fn placed(rendered: &Rendered, inventory: &Inventory, context: &str) -> Rendered {
    let mut explicit = HashSet::new();
    for (bundle, objects) in &rendered.bundles {
        explicit.extend(named(bundle, objects).filter_map(|(kind, name, namespace)| Some((kind, name, namespace?))));
    }
    let objects = inventory.objects.iter().map(|(id, entry)| (id, &entry.bundle, entry.state == State::Kept));
    let patched = inventory.patches.iter().map(|record| (&record.object, &record.bundle, false));
    let is_open = |id: &Id| !id.namespace.is_empty() && !explicit.contains(&(&*id.kind, &*id.name, &*id.namespace));
    let open = Vec::from_iter(objects.chain(patched).filter(|(id, ..)| is_open(id)));

    let mut of_stack = Votes::new();
    let of_bundles = Vec::from_iter(rendered.bundles.iter().map(|(bundle, objects)| {
        let implicit = named(bundle, objects).filter(|(.., namespace)| namespace.is_none());
        let (names, kinds): (HashSet<_>, HashSet<_>) = implicit.map(|(kind, name, _)| ((kind, name), kind)).unzip();
        let mut votes = Votes::new();
        for (id, holder, is_kept) in &open {
            let rank = match names.contains(&(&*id.kind, &*id.name)) {
                true => usize::from(*is_kept),
                false if **holder == bundle.name && !is_kept && kinds.contains(&*id.kind) => 2,
                false => continue,
            };
            for votes in [&mut votes, &mut of_stack] {
                votes.entry(&id.namespace).or_default()[rank] += 1;
            }
        }
        votes
    }));
    let winner = |votes: &Votes<'_>| {
        votes.iter().max_by_key(|(name, count)| (**count, **name == context)).map(|(name, _)| name.to_string())
    };
    let mut placed = rendered.clone();
    for ((bundle, _), votes) in placed.bundles.iter_mut().zip(&of_bundles) {
        bundle.implicit_namespace = winner(votes).or_else(|| winner(&of_stack)).or(Some(context.into()));
    }
    placed
}

/// The identity that an object will have, for when the stack is not assembled yet.
pub fn placed_id(snapshot: &Snapshot, bundle: &Bundle, object: &Object) -> Id {
    let (id, entries) = (&object.id, &snapshot.stored.inventory.objects);
    let is_namespaced = builtin::find(&id.group, &id.kind).map(|kind| kind.namespaced);
    let is_namespaced = is_namespaced.or_else(|| Some(snapshot.apis.preferred(&id.group_kind())?.namespaced));
    let installed = || {
        let mut own = entries.iter().filter(|(_, entry)| entry.bundle == bundle.name).map(|(other, _)| other);
        own.find(|other| other.kind == id.kind && other.name == id.name).map(|other| other.namespace.as_str())
    };
    let namespace = match is_namespaced {
        Some(false) => "",
        _ if !id.namespace.is_empty() => &id.namespace,
        _ => bundle.namespace.as_deref().or_else(installed).unwrap_or(&snapshot.default_namespace),
    };
    Id { namespace: namespace.into(), ..id.clone() }
}

/// The kind, the name and any namespace that the input gives, for each object and each target of a live patch.
fn named<'a>(bundle: &'a Bundle, objects: &'a [Object]) -> impl Iterator<Item = (&'a str, &'a str, Option<&'a str>)> {
    let objects = objects.iter().map(|Object { id, .. }| (&*id.kind, &*id.name, Some(&*id.namespace)));
    let targets = bundle.live_patches.iter().map(|patch| &patch.target);
    let targets =
        targets.filter_map(|one| Some((one.kind.as_deref()?, one.name.as_deref()?, one.namespace.as_deref())));
    objects.chain(targets).map(|(kind, name, namespace)| {
        (kind, name, namespace.filter(|namespace| !namespace.is_empty()).or(bundle.namespace.as_deref()))
    })
}

/// One for each bundle whose objects go elsewhere than kubectl would put them, or whose stack file would put them
/// elsewhere under a plain kubeconfig.
pub fn warnings(rendered: &Rendered, stack: &Stack, context: &str) -> Vec<Finding> {
    let has_file = rendered.settings.has_file;
    let warning = |((_, objects), bundle): (&(Bundle, Vec<Object>), &Bundle)| {
        let namespace = bundle.default_namespace();
        let is_placed = |Object { id, .. }: &Object| {
            id.namespace.is_empty() && stack.objects.find(&Id { namespace: namespace.into(), ..id.clone() }).is_some()
        };
        let is_expected = namespace == context && (!has_file || namespace == "default");
        if bundle.namespace.is_some() || is_expected || !objects.iter().any(is_placed) {
            return None;
        }
        let message = format!("bundle {} names no namespace, and is installed in {namespace}", bundle.name);
        let finding = Finding { place: bundle.place.clone(), ..Finding::warning(Check::ImplicitNamespace, message) };
        Some(finding.note("only its first install follows the kubeconfig's namespace").hint(match has_file {
            true => format!("give the bundle `namespace: {namespace}`, or another one to move it"),
            false => format!("pass -n {namespace}, or another one to move it"),
        }))
    };
    rendered.bundles.iter().zip(&stack.bundles).filter_map(warning).collect()
}
