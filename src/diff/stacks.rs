//! The same stack as two locks render it.

use super::Change;
use crate::manifest::Object;
use crate::stack::Stack;

/// An object as each stack has it. At least one does.
pub struct Pair<'a> {
    pub old: Option<&'a Object>,
    pub new: Option<&'a Object>,
}

/// The objects of `new`, by their index, and then those that only `old` has.
pub fn pairs<'a>(old: &'a Stack, new: &'a Stack) -> Vec<Pair<'a>> {
    let staying = new.objects.iter().map(|(_, object)| Pair { old: old.objects.get(&object.id), new: Some(object) });
    let leaving = old.objects.iter().filter(|(_, object)| new.objects.find(&object.id).is_none());
    staying.chain(leaving.map(|(_, object)| Pair { old: Some(object), new: None })).collect()
}

impl Pair<'_> {
    /// None if they are the same, but for what a chart makes at random.
    pub fn change(&self) -> Option<Change> {
        if self.old.zip(self.new).is_some_and(|(old, new)| old.same_content(new)) {
            return None;
        }
        let steady = |object: &Object| {
            let mut value = object.full();
            for pointer in &object.generated {
                value.pointer_mut(pointer).into_iter().for_each(|random| *random = "(generated)".into());
            }
            value
        };
        let change = Change { before: self.old.map(steady), after: self.new.map(steady) };
        (change.before != change.after).then_some(change)
    }
}
