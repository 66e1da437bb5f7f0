//! What can be asked of a cluster without changing it.

use std::fmt;

use crate::api::{Projection, Selector, Write};
use crate::manifest::Id;
use crate::manifest::discovery::Resource;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Query {
    Get(Get),
    List(List),
    DryRun(DryRun, Write),
    Access(Access),
    /// The inventory of another stack, by its ApplySet id.
    Inventory(String),
}

/// It has no body, and so no secret.
impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Get(get) => write!(out, "get {}", get.id),
            Self::List(List { resource, selector, .. }) => {
                let namespace = if selector.namespace.is_empty() {
                    "everywhere".into()
                } else {
                    format!("in {}", selector.namespace)
                };
                write!(
                    out,
                    "list {} {namespace}{}",
                    resource.api.kind,
                    if selector.labels.is_empty() { "" } else { ", by label" }
                )
            }
            Self::DryRun(DryRun::Apply(_), write) => write!(out, "try to apply {}", write.id),
            Self::DryRun(DryRun::Adoption(_), write) => write!(out, "try to adopt {}", write.id),
            Self::DryRun(DryRun::Successor(_), write) => write!(out, "try to create {}", write.id),
            Self::DryRun(DryRun::Patch(_) | DryRun::Rewrite(..), write) => write!(out, "try to patch {}", write.id),
            Self::Access(access) => write!(out, "may {} {}", access.verb, access.plural),
            Self::Inventory(set_id) => write!(out, "find the stack of {set_id}"),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Get {
    pub resource: Resource,
    pub id: Id,
    pub projection: Projection,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct List {
    pub resource: Resource,
    pub selector: Selector,
    pub projection: Projection,
}

/// Names a dry run within one plan, so that its answer is found without building its body again.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum DryRun {
    Apply(Id),
    /// The object without the fields that adoption drops.
    Adoption(Id),
    /// The patch that takes the place of an apply, without these fields.
    Rewrite(Id, Vec<String>),
    /// The creation of what replaces an object.
    Successor(Id),
    /// A live patch, by its position in the stack.
    Patch(usize),
}

/// Whether the user may do this. Any part may be `*`, and an empty namespace or name means all of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access {
    pub verb: &'static str,
    pub group: String,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

/// The queries that a judgement cannot go on without. It is neither an absence nor a failed read.
pub struct NotAsked(pub Vec<Query>);

pub type Asking<T> = std::result::Result<T, NotAsked>;

/// Every value, or every query at once, so that independent ones are sent side by side.
pub fn all<T>(parts: impl IntoIterator<Item = Asking<T>>) -> Asking<Vec<T>> {
    let (mut values, mut queries) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Ok(value) => values.push(value),
            Err(NotAsked(more)) => queries.extend(more),
        }
    }
    if queries.is_empty() { Ok(values) } else { Err(NotAsked(queries)) }
}

/// As [`all`], for two values of different types.
pub fn both<A, B>(one: Asking<A>, other: Asking<B>) -> Asking<(A, B)> {
    match (one, other) {
        (Ok(one), Ok(other)) => Ok((one, other)),
        (one, other) => Err(NotAsked([one.err(), other.err()].into_iter().flatten().flat_map(|open| open.0).collect())),
    }
}
