//! The rules on what a module may name. Each gives its violations as `file:line: what is wrong`.

use std::collections::{BTreeMap, BTreeSet};

use super::parse::{Form, Mention, Module, Segments};
use super::resolve::{Crate, Resolved, Target};

const PURE_ROWS: &[&[&str]] = &[
    &["diagnostic", "event"],
    &["manifest"],
    &["redact"],
    &["stack", "lockfile", "inventory"],
    &["api"],
    &["ssa", "snapshot"],
    &["graph", "readiness", "check", "diff", "loss", "interop"],
    &["plan"],
];

/// Each has a row of its own, after the pure ones.
const WITH_IO: &[&str] =
    &["tools", "source", "cluster", "sandbox", "render", "resolve", "observe", "apply", "workflow", "report", "cli"];

/// The only ones that may write to the terminal.
const TERMINAL: &[&str] = &["report", "cli"];

/// A module, an earlier one that it may not name all the same, and why.
const KEPT_APART: &[(&str, &str, &str)] = &[
    ("render", "cluster", "a lock renders the same for every cluster"),
    ("resolve", "cluster", "a lock renders the same for every cluster"),
    ("cluster", "plan", "requests decide nothing"),
    ("sandbox", "cluster", "the sandbox keeps its own client"),
    ("apply", "render", "what is applied is what was planned"),
];

const PRINT_MACROS: &[&str] = &["print", "println", "eprint", "eprintln", "dbg"];

const OUTPUT: &[&str] = &[
    "std::io::stdout",
    "std::io::stderr",
    "std::io::Stdout",
    "std::io::Stderr",
    "tokio::io::stdout",
    "tokio::io::stderr",
    "console::Term",
    "indicatif",
];

const IO_AND_CLOCKS: &[&str] = &[
    "std::env",
    "std::fs",
    "std::io::stdin",
    "std::io::Stdin",
    "std::net",
    "std::os::unix::fs",
    "std::os::unix::net",
    "std::path::absolute",
    "std::process",
    "std::thread::sleep",
    "std::time::Instant::now",
    "std::time::SystemTime::now",
    "jiff::Timestamp::now",
    "jiff::Zoned::now",
    "glob::glob",
    "glob::glob_with",
    "hyper",
    "kube",
    "reqwest",
    "rustix",
    "tempfile",
    "tokio",
];

/// Methods of paths that touch the disk, and of points in time that read the clock.
const IO_METHODS: &[(&str, &[&str])] = &[
    ("std::path", &["exists", "try_exists", "is_file", "is_dir", "is_symlink", "metadata", "symlink_metadata"]),
    ("std::path", &["canonicalize", "read_dir", "read_link"]),
    ("std::time", &["elapsed"]),
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    file: String,
    line: usize,
    message: String,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}: {}", self.file, self.line, self.message)
    }
}

pub type Violations = BTreeSet<Violation>;

fn violation(module: &Module, line: usize, message: String) -> Violation {
    Violation { file: module.file.clone(), line, message }
}

/// One thing that a module names.
struct Reference<'a> {
    /// The top-level module that it is written in.
    from: &'a str,
    module: &'a Module,
    mention: &'a Mention,
    resolved: Resolved,
}

impl Reference<'_> {
    fn violation(&self, message: String) -> Violation {
        violation(self.module, self.mention.line, message)
    }

    /// The module that defines it, and those on the way there.
    fn modules(&self) -> impl Iterator<Item = &Segments> {
        let last = match &self.resolved.target {
            Target::Module(module) | Target::Item(module, _) => Some(module),
            Target::External(_) => None,
        };
        self.resolved.through.iter().chain(last)
    }

    /// The other top-level modules that it depends on.
    fn tops(&self) -> impl Iterator<Item = &str> {
        self.modules().filter_map(|module| module.first()).map(String::as_str).filter(|top| *top != self.from)
    }

    /// Which of these paths in other crates it is, or is within.
    fn within<'p>(&self, prefixes: &[&'p str]) -> Option<&'p str> {
        let Target::External(path) = &self.resolved.target else { return None };
        // One word in code is a field or a variable, whatever crate shares its name.
        let is_word = path.len() == 1 && self.mention.form == Form::Code;
        let path = format!("{}::", path.join("::"));
        prefixes.iter().copied().find(|prefix| !is_word && path.starts_with(&format!("{prefix}::")))
    }

    fn output(&self) -> Option<String> {
        let name = self.mention.path.last()?;
        let is_print = self.mention.form == Form::Macro && PRINT_MACROS.contains(&name.as_str());
        is_print.then(|| format!("{name}!")).or(self.within(OUTPUT).map(String::from))
    }
}

/// Every module but `main.rs`, with the name of its top-level module.
fn modules(source: &Crate) -> impl Iterator<Item = (&str, &Segments, &Module)> {
    source.modules.iter().filter_map(|(path, module)| Some((path.first()?.as_str(), path, module)))
}

fn references(source: &Crate) -> Vec<Reference<'_>> {
    let mut all = Vec::new();
    for (from, path, module) in modules(source) {
        for mention in &module.mentions {
            all.extend(source.resolve(path, mention).into_iter().map(|resolved| Reference {
                from,
                module,
                mention,
                resolved,
            }));
        }
    }
    all
}

fn row(top: &str) -> Option<usize> {
    let with_io = || WITH_IO.iter().position(|name| *name == top).map(|position| PURE_ROWS.len() + position);
    PURE_ROWS.iter().position(|row| row.contains(&top)).or_else(with_io)
}

fn is_pure(top: &str) -> bool {
    row(top).is_some_and(|row| row < PURE_ROWS.len())
}

/// Every top-level module has a row, and names only earlier rows and its own, without a cycle.
pub fn layers(source: &Crate) -> Violations {
    let unknown = modules(source).filter(|(top, path, _)| path.len() == 1 && row(top).is_none());
    let mut found =
        Violations::from_iter(unknown.map(|(top, _, module)| violation(module, 1, format!("`{top}` is in no row"))));
    let references = references(source);
    // Any other cycle has a step to a later row, which is reported as that.
    let mut within_rows = BTreeMap::new();
    for reference in &references {
        for to in reference.tops() {
            let from = reference.from;
            match row(from).zip(row(to)) {
                Some((own, other)) if own < other => {
                    found.insert(reference.violation(format!("`{from}` names `{to}`, which is in a later row")));
                }
                Some((own, other)) if own == other => {
                    within_rows.entry((from, to)).or_insert(reference);
                }
                _ => {}
            }
        }
    }
    for ((from, to), reference) in &within_rows {
        let mut reached = BTreeSet::from([to]);
        while let Some((_, next)) =
            within_rows.keys().find(|(one, next)| reached.contains(one) && !reached.contains(next))
        {
            reached.insert(next);
        }
        if reached.contains(from) {
            found.insert(reference.violation(format!("`{from}` names `{to}`, which leads back to it")));
        }
    }
    found
}

/// The pure modules have no `async`, no I/O and no clock.
pub fn purity(source: &Crate) -> Violations {
    let mut found = Violations::new();
    let references = references(source);
    for reference in references.iter().filter(|reference| is_pure(reference.from)) {
        let method = IO_METHODS.iter().find_map(|(home, names)| match &reference.resolved.target {
            Target::External(path) if path.len() > 3 && reference.within(&[home]).is_some() => {
                path.last().cloned().filter(|name| names.contains(&name.as_str()))
            }
            _ => None,
        });
        if let Some(what) = reference.output().or(reference.within(IO_AND_CLOCKS).map(String::from)).or(method) {
            found.insert(reference.violation(format!("`{}` is pure, and names `{what}`", reference.from)));
        }
    }
    let pure = Vec::from_iter(modules(source).filter(|(top, ..)| is_pure(top)));
    let own_methods =
        BTreeSet::from_iter(pure.iter().flat_map(|(.., module)| &module.methods).map(|method| &method.name));
    for (top, _, module) in &pure {
        found.extend(
            module.async_lines.iter().map(|line| violation(module, *line, format!("`{top}` is pure, and has `async`"))),
        );
        let names = |home: &str| {
            references
                .iter()
                .any(|reference| reference.module.file == module.file && reference.within(&[home]).is_some())
        };
        for call in module.calls.iter().filter(|call| call.arguments == 0) {
            // Types are not known here. A method that a pure type has too counts only in a file that names the other.
            let is_io = IO_METHODS.iter().any(|(home, methods)| {
                methods.contains(&call.method.as_str()) && (!own_methods.contains(&call.method) || names(home))
            });
            if is_io {
                found.insert(violation(module, call.line, format!("`{top}` is pure, and calls `.{}()`", call.method)));
            }
        }
    }
    found
}

/// Some modules keep away from an earlier row, and `cli` does no work of its own.
pub fn boundaries(source: &Crate) -> Violations {
    let mut found = Violations::new();
    for reference in references(source) {
        for to in reference.tops() {
            let from = reference.from;
            let listed = KEPT_APART.iter().find(|(one, other, _)| (*one, *other) == (from, to)).map(|(.., why)| *why);
            let is_shortcut = from == "cli" && WITH_IO.contains(&to) && !["workflow", "report"].contains(&to);
            if let Some(why) = listed.or(is_shortcut.then_some("its I/O goes through `workflow` and `report`")) {
                found.insert(reference.violation(format!("`{from}` may not name `{to}`: {why}")));
            }
        }
    }
    found
}

/// Only `report` and `cli` print.
pub fn printing(source: &Crate) -> Violations {
    let prints = |reference: &Reference<'_>| {
        let what = reference.output()?;
        Some(reference.violation(format!("`{}` may not print, and names `{what}`", reference.from)))
    };
    references(source).iter().filter(|reference| !TERMINAL.contains(&reference.from)).filter_map(prints).collect()
}

/// Outside `cluster`, only `apply` names anything in `cluster::write`.
pub fn writes(source: &Crate) -> Violations {
    let is_write = |module: &Segments| module.starts_with(&["cluster".into(), "write".into()]);
    let is_barred = |top: &str| !["apply", "cluster"].contains(&top);
    let message =
        |top: &str, what: &str| format!("`{top}` uses `{what}` of `cluster::write`, which is for `apply` alone");
    // What `cluster::write` adds to a type from elsewhere can be called without any path to it.
    let writing = || modules(source).filter(|(_, path, _)| is_write(path)).map(|(.., module)| module);
    let added = writing().flat_map(|module| &module.methods);
    let added = Vec::from_iter(added.filter(|method| !writing().any(|module| module.items.contains(&method.owner))));

    let mut found = Violations::new();
    let mut users_of_cluster = BTreeSet::new();
    for reference in references(source).into_iter().filter(|reference| is_barred(reference.from)) {
        let is_added = |path: &Segments| added.iter().any(|method| *path == [&*method.owner, &*method.name]);
        if reference.modules().any(is_write)
            || matches!(&reference.resolved.target, Target::Item(_, path) if is_added(path))
        {
            found.insert(reference.violation(message(reference.from, reference.mention.path.last().unwrap())));
        }
        if reference.tops().any(|top| top == "cluster") {
            users_of_cluster.insert(reference.from);
        }
    }
    for (top, _, module) in modules(source).filter(|(top, ..)| users_of_cluster.contains(top)) {
        for call in &module.calls {
            if added.iter().any(|method| (&method.name, method.arguments) == (&call.method, call.arguments)) {
                found.insert(violation(module, call.line, message(top, &call.method)));
            }
        }
    }
    found
}

/// No two files take items from each other. To declare a module or to re-export an item is not to take it.
pub fn mutual_imports(source: &Crate) -> Violations {
    let mut first = BTreeMap::new();
    for reference in references(source).into_iter().filter(|reference| reference.mention.form != Form::Reexport) {
        if let Target::Item(module, _) = &reference.resolved.target {
            first.entry((&reference.module.file, &source.modules[module].file)).or_insert(reference);
        }
    }
    let mutual = |((from, to), reference): (&(&String, &String), &Reference<'_>)| {
        let back = first.get(&(*to, *from)).filter(|_| from < to)?;
        let [takes, gives] = [reference, back].map(|reference| reference.mention.path.join("::"));
        Some(
            reference
                .violation(format!("imports `{takes}`, while {to}:{} imports `{gives}` from it", back.mention.line)),
        )
    };
    first.iter().filter_map(mutual).collect()
}
