//! What a plan is for, and what it may do.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Missing permissions only warn, so that read-only credentials will do.
    Preview,
    Install,
}

#[derive(Clone)]
pub struct Options {
    pub purpose: Purpose,
    /// False if the stack had to be guessed, in which case nothing is pruned.
    pub is_named: bool,
    pub only: Vec<String>,
    pub adopt: bool,
    pub delete_data: bool,
}
