//! `lockstep catalog`

use crate::diagnostic::{Failure, Result};
use crate::stack::catalog;
use crate::stack::file::Entry;

pub struct Catalog {
    pub entries: Vec<Entry>,
    /// The bundle file as it is written, if one bundle was asked for.
    pub definition: Option<&'static str>,
}

pub fn run(wanted: Option<&str>) -> Result<Catalog> {
    let definition = |name| catalog::text(name).ok_or_else(|| catalog::unknown(name).bad_input());
    let definition = wanted.map(definition).transpose()?;
    let names = catalog::names().filter(|name| wanted.is_none_or(|wanted| wanted == *name));
    Ok(Catalog { entries: Failure::collect(names.filter_map(catalog::entry))?, definition })
}
