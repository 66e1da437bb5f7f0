//! `lockstep schema`

use crate::stack::file;

/// The JSON Schema of the stack file, as the text of a file.
pub fn run() -> String {
    format!("{:#}\n", file::schema())
}
