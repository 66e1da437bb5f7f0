//! Keeps secrets out of text: known values, and the credentials in a URL.

mod url;
mod values;

pub use url::{text, url};
pub use values::{HIDDEN, Redactor, secret_values};
