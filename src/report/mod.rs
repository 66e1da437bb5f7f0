//! Everything that reaches the terminal: results on stdout, progress and findings on stderr.

pub mod add;
mod annotations;
pub mod catalog;
pub mod check;
pub mod closing;
mod escape;
pub mod finding;
pub mod graph_diagram;
pub mod html;
pub mod images;
pub mod init;
pub mod lock;
pub mod manifests;
pub mod order;
pub mod plan;
pub mod plan_markdown;
pub mod plan_text;
pub mod progress;
pub mod status;
pub mod summary;
pub mod tools;

use std::io::{ErrorKind, Write};

use serde::Serialize;

use crate::diagnostic::{Finding, Result};
pub use escape::printable;

/// Writes a result to stdout. A reader that has gone away is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Finding::error(format!("cannot write to stdout: {error}")).failed())
        }
        _ => Ok(()),
    }
}

/// Writes a JSON document to stdout: the fields of `body`, after `"format": 1`.
pub fn print_json(body: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        format: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let text = serde_json::to_string_pretty(&Document { format: 1, body })
        .map_err(|error| Finding::error(format!("cannot write JSON: {error}")).failed())?;
    print(&(text + "\n"))
}

/// Writes a line to stderr. A closed stderr must not stop an install halfway.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{text}");
}
