//! Which of a cluster's inventories a command means, and where a new one may go.

use std::collections::BTreeSet;

use serde_json::Value;

use super::location::InventoryRef;
use super::stored::{NAME, NAMESPACES, SET_ID};
use crate::diagnostic::{Finding, Result, abridge};
use crate::manifest::Json;

const USUAL: &str = "kube-system";

/// What a command is told of where a stack's state is.
#[derive(Clone, Default)]
pub struct Leads {
    /// From `--state-namespace`. No other will do.
    pub required: Option<String>,
    /// From the variable or the stack file. A stack whose state is elsewhere keeps it there.
    pub preferred: Option<String>,
    /// Those of `-n` and of the bundles.
    pub namespaces: BTreeSet<String>,
    /// Those of the stack file.
    pub bundles: BTreeSet<String>,
}

/// An installed stack, as the metadata of its inventory shows it.
#[derive(Clone)]
pub struct Sighting {
    pub location: InventoryRef,
    /// Those of its objects, and that of its state.
    pub namespaces: BTreeSet<String>,
}

impl Sighting {
    /// None unless this is an inventory. A copy of one in another namespace is not.
    pub fn of(parent: &Value) -> Option<Self> {
        let metadata = &parent["metadata"];
        let location = InventoryRef::new(metadata["labels"][NAME].text(), metadata["namespace"].text()).ok()?;
        let others = metadata["annotations"][NAMESPACES].text().split(',').filter(|name| !name.is_empty());
        let namespaces = others.chain([&*location.namespace]).map(String::from).collect();
        (metadata["labels"][SET_ID] == location.set_id()).then_some(Self { location, namespaces })
    }
}

impl Leads {
    fn chosen(&self) -> Option<&str> {
        self.required.as_deref().or(self.preferred.as_deref())
    }

    /// Where to look first.
    pub fn first(&self) -> &str {
        self.chosen().unwrap_or(USUAL)
    }

    /// Whether a stack that is there is the one that is meant, whatever others have its name.
    pub fn is_sure_of(&self, first: &Sighting) -> bool {
        self.chosen().is_some() || self.is_related(first)
    }

    fn is_related(&self, stack: &Sighting) -> bool {
        self.namespaces.is_empty() || !self.namespaces.is_disjoint(&stack.namespaces)
    }

    /// Whether only a search leads there.
    pub fn is_guess(&self, InventoryRef { namespace, .. }: &InventoryRef) -> bool {
        namespace != self.first() && namespace != USUAL && !self.namespaces.iter().eq([namespace])
    }

    /// A stack that only a search has found may be another team's, unless it `shares` something with the input.
    pub fn confirm(&self, location: &InventoryRef, shares: bool, what: &str) -> Result<()> {
        if shares || !self.is_guess(location) {
            return Ok(());
        }
        Err(may_be_another(location, &format!("no {what} of this one")).bad_input())
    }

    pub fn admits(&self, location: &InventoryRef) -> bool {
        self.required.as_ref().is_none_or(|required| *required == location.namespace)
    }

    /// Where to look if not all namespaces can be searched at once. `own` is the kubeconfig's.
    pub fn likely<'a>(&'a self, own: &'a str) -> Vec<&'a str> {
        // The state holds the secrets of all bundles, so it goes to one of several namespaces only as a last resort.
        let only = self.namespaces.first().filter(|_| self.namespaces.len() == 1).map(String::as_str);
        let all = [self.first(), USUAL].into_iter().chain(only).chain([own, "default"]);
        let mut seen = BTreeSet::new();
        all.chain(self.namespaces.iter().map(String::as_str)).filter(|name| seen.insert(*name)).collect()
    }

    /// Where a new stack's state may go, the best place first.
    pub fn places<'a>(&'a self, own: &'a str) -> Vec<&'a str> {
        self.chosen().map_or_else(|| self.likely(own), |chosen| vec![chosen])
    }

    /// The one that is meant among the stacks of one name. None if a new one may be started.
    ///
    /// Teams that cannot see each other may use one name, so a stack in other namespaces altogether is never taken.
    pub fn pick(&self, namesakes: &[Sighting], own: &str) -> Result<Option<InventoryRef>> {
        let with = |holds: &dyn Fn(&Sighting) -> bool| Vec::from_iter(namesakes.iter().filter(|one| holds(one)));
        let is_in = |one: &Sighting, namespace: &str| one.location.namespace == namespace;
        let related = with(&|one| self.is_related(one));
        let mut ranks = vec![with(&|one| is_in(one, self.first()) && self.is_sure_of(one))];
        if self.required.is_none() {
            let beside = with(&|one| self.namespaces.contains(&one.location.namespace));
            let at_hand = with(&|one| self.namespaces.is_empty() && is_in(one, own));
            let usual = |is_related| with(&|one| is_in(one, USUAL) && self.is_related(one) == is_related);
            ranks.extend([usual(true), beside, at_hand, related.clone(), usual(false)]);
        }
        if let Some([only]) = ranks.iter().find(|rank| !rank.is_empty()).map(Vec::as_slice) {
            return Ok(Some(only.location.clone()));
        }
        let others = if self.required.is_some() || !related.is_empty() { related } else { with(&|_| true) };
        let Some(Sighting { location: location @ InventoryRef { name, .. }, .. }) = others.first() else {
            return Ok(None);
        };
        let places = abridge(others.iter().map(|one| &one.location.namespace), 10);
        let (message, hint) = match (&self.required, others.len()) {
            (Some(required), _) => (
                format!("the stack {name} has its state in {places}, and --state-namespace names {required}"),
                "leave out --state-namespace, or choose another --name for another stack",
            ),
            (None, 1) => {
                return Err(
                    may_be_another(location, &format!("nothing in {}", abridge(&self.namespaces, 3))).bad_input()
                );
            }
            (None, _) => (
                format!("several stacks are named {name}, with their state in {places}"),
                "name one with --state-namespace",
            ),
        };
        Err(Finding::error(message).hint(hint).bad_input())
    }
}

fn may_be_another(InventoryRef { name, namespace }: &InventoryRef, has: &str) -> Finding {
    Finding::error(format!("a stack named {name} has its state in {namespace}, and {has}"))
        .hint(format!("if that is this stack, pass --state-namespace {namespace}; if not, choose another --name"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::{Entry, Inventory, encode};
    use crate::manifest::Id;

    /// `-n NAME`, `key NAME` and `flag NAME`, between commas.
    fn leads(words: &str) -> Leads {
        let all =
            |start: &'static str| words.split(", ").filter_map(move |word| word.strip_prefix(start)).map(String::from);
        let (required, preferred) = (all("flag ").next(), all("key ").next());
        Leads { required, preferred, namespaces: all("-n ").collect(), ..Leads::default() }
    }

    fn parent(state: &str, objects: &str) -> Value {
        let objects = [(Id::core("Service", objects, "web"), Entry::default())].into();
        encode(&InventoryRef::new("app", state).unwrap(), &Inventory { objects, ..Inventory::default() }).0
    }

    #[test]
    fn a_stack_is_found_wherever_its_state_is_and_a_namesake_is_never_taken_for_it() {
        // Each stack is STATE:OBJECTS.
        for (stacks, words, outcome) in [
            ("", "-n a", "new"),
            ("a:a", "", "a"),
            ("ops:a", "-n a", "ops"),
            ("kube-system:a", "key ops, -n b", "kube-system"),
            ("kube-system:a a:a", "-n a", "kube-system"),
            ("kube-system:b a:a", "-n a", "a"),
            ("kube-system:b", "-n a", "kube-system"),
            ("kube-system:a ops:a", "key ops", "ops"),
            ("a:a b:b", "-n b", "b"),
            ("a:a own:own", "", "own"),
            ("a:a b:b", "", "several stacks are named app, with their state in a, b"),
            ("a:a", "-n b", "a stack named app has its state in a, and nothing in b"),
            ("a:a", "flag b, -n b", "new"),
            ("a:a b:b", "flag b", "b"),
            ("kube-system:a", "flag b", "the stack app has its state in kube-system, and --state-namespace names b"),
        ] {
            let seen =
                |stack: &str| stack.split_once(':').and_then(|(state, objects)| Sighting::of(&parent(state, objects)));
            let picked = match leads(words).pick(&Vec::from_iter(stacks.split(' ').filter_map(seen)), "own") {
                Ok(found) => found.map_or("new".into(), |location| location.namespace),
                Err(failure) => failure.findings[0].message.clone(),
            };
            assert_eq!(picked, outcome, "{stacks} with {words}");
        }
    }

    #[test]
    fn a_new_state_goes_where_it_is_told_or_else_to_the_first_place_that_takes_it() {
        assert_eq!(leads("key ops, -n a").places("own"), ["ops"]);
        assert_eq!(leads("-n a").places("default"), ["kube-system", "a", "default"]);
        assert_eq!(leads("-n a, -n b").places("own"), ["kube-system", "own", "default", "a", "b"]);
    }

    #[test]
    fn a_copy_in_another_namespace_is_no_inventory() {
        let mut copy = parent("a", "a");
        copy["metadata"]["namespace"] = "backup".into();
        assert!(Sighting::of(&copy).is_none());
    }
}
