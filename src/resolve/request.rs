//! What `lock` is asked to do.

use crate::render::Project;
use crate::stack::Rendered;

pub struct Promotion<'a> {
    pub from: &'a Project,
    /// All if it is empty.
    pub bundles: &'a [String],
}

pub struct LockRequest<'a> {
    /// The bundles whose pins move: all if it is empty, none if it is None.
    pub moving: Option<&'a [String]>,
    pub promotion: Option<Promotion<'a>>,
    pub skips_images: bool,
    /// It is shown the objects that findings will be about, so that their secrets stay hidden.
    pub declare: &'a dyn Fn(&Rendered),
}

impl LockRequest<'_> {
    pub(super) fn moves(&self, bundle: &str) -> bool {
        self.moving.is_some_and(|names| names.is_empty() || names.iter().any(|name| name == bundle))
    }
}
