//! Keeps secrets out of text: known values, and the credentials in a URL.

mod objects;
mod redactor;
mod spelling;
#[cfg(test)]
mod tests;
mod url;

pub use objects::{names_of, secret_values, values_at};
pub use redactor::{HIDDEN, Redactor};
pub use spelling::may_hold_credential;
pub use url::{has_password, other_parameters, text, url};
