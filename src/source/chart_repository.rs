//! How to reach a chart repository over HTTP, with what `helm repo add` was given for it.

use std::path::PathBuf;

use serde_json::Value;
use url::Url;

use crate::manifest::Json;
use crate::tools::http::Tls;

pub struct Repository {
    /// With its login, and a path that ends in a slash.
    base: Url,
    pub tls: Tls,
    /// `--pass-credentials`: the login is also for the hosts that the index names.
    passes_login: bool,
}

impl Repository {
    /// `known` are the entries of Helm's `repositories.yaml`.
    pub fn new(written: &str, known: &[Value]) -> Result<Self, url::ParseError> {
        let parse = |text: &str| -> Result<Url, url::ParseError> {
            let mut url = Url::parse(text)?;
            url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
            Ok(url)
        };
        let mut base = parse(written)?;
        let known = known.iter().find(|known| parse(known["url"].text()).as_ref() == Ok(&base)).unwrap_or(&Value::Null);
        let escaped = |key: &str| known[key].text().replace('%', "%25");
        if !(escaped("username") + &escaped("password")).is_empty() {
            let _ = (base.set_username(&escaped("username")), base.set_password(Some(&escaped("password"))));
        }
        let file = |key: &str| Some(known[key].text()).filter(|path| !path.is_empty()).map(PathBuf::from);
        let tls = Tls {
            authorities: file("caFile"),
            origin: base.origin().ascii_serialization(),
            identity: file("certFile").zip(file("keyFile")).map(Into::into),
            skips_verifying: known["insecure_skip_tls_verify"] == true,
        };
        Ok(Self { base, tls, passes_login: known["pass_credentials_all"] == true })
    }

    /// The address of a link, such as `index.yaml` or one in the index, which could name any host.
    pub fn resolve(&self, link: &str) -> Option<Url> {
        let (base, mut url) = (&self.base, self.base.join(link).ok()?);
        let is_own = url.origin() == base.origin();
        if is_own && Url::parse(link).is_err() && base.query().is_some() {
            url.set_query(base.query());
        }
        let is_passed = self.passes_login && [base.scheme(), "https"].contains(&url.scheme());
        if (is_own || is_passed) && (base.username(), base.password()) != ("", None) {
            let _ = (url.set_username(base.username()), url.set_password(base.password()));
        }
        Some(url)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Repository;

    #[test]
    fn the_login_and_the_query_go_to_no_other_host_unless_helm_was_told_to_pass_the_login() {
        for (passes, link, expected) in [
            (false, "index.yaml", "https://me:a%2541@own.test/charts/index.yaml?sig=b"),
            (false, "../web.tgz", "https://me:a%2541@own.test/web.tgz?sig=b"),
            (false, "https://own.test/web.tgz?own=c", "https://me:a%2541@own.test/web.tgz?own=c"),
            (false, "https://own.test:8443/web.tgz", "https://own.test:8443/web.tgz"),
            (false, "//other.test/web.tgz", "https://other.test/web.tgz"),
            (true, "//other.test/web.tgz", "https://me:a%2541@other.test/web.tgz"),
            (true, "http://other.test/web.tgz", "http://other.test/web.tgz"),
            (true, "oci://other.test/web:1.0.0", "oci://other.test/web:1.0.0"),
        ] {
            let url = "https://own.test/charts/?sig=b";
            let known = [json!({"url": url, "username": "me", "password": "a%41", "pass_credentials_all": passes})];
            let repository = Repository::new("https://own.test/charts?sig=b", &known).unwrap();
            assert_eq!(repository.resolve(link).unwrap().as_str(), expected);
        }
    }
}
