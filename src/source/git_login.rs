//! Hands git the login of an HTTP address through its environment, since anyone on the machine can read arguments.

use percent_encoding::percent_decode_str;
use tokio::process::Command;
use url::{Position, Url};

const USER: &str = "LOCKSTEP_GIT_USER";
const PASSWORD: &str = "LOCKSTEP_GIT_PASSWORD";

/// Sets git up to log in to the address's own host, and gives the address without the login.
pub fn take(command: &mut Command, address: &str) -> String {
    let has_login = |url: &Url| url.scheme().starts_with("http") && (url.username(), url.password()) != ("", None);
    let Some(url) = Url::parse(address).ok().filter(has_login) else { return address.into() };
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    command.env(USER, decoded(url.username())).env(PASSWORD, decoded(url.password().unwrap_or("")));
    let origin = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
    match url.password() {
        // The user's own helpers would answer first, or store the password.
        Some(_) => command.arg("-c").arg(format!("credential.{origin}.helper=")),
        // It is a token, or the name by which those helpers find the password.
        None => command.arg(format!("--config-env=credential.{origin}.username={USER}")),
    };
    let answer = format!(r#"printf 'username=%s\npassword=%s\n' "${USER}" "${PASSWORD}""#);
    command.arg("-c").arg(format!("credential.{origin}.helper=!f() {{ [ \"$1\" != get ] || {answer}; }}; f"));
    origin + &url[Position::BeforePath..]
}
