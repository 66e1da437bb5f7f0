//! The proxy that kubectl would use for a server.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// `named` is the kubeconfig's `proxy-url`, which holds whatever the variables say. One with no scheme speaks HTTP.
pub fn choose(
    server: &Uri,
    named: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    let read = |name: &str| {
        [name.to_owned(), name.to_lowercase()].iter().find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or("").trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(usual_port);
    let is_direct = host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || read("NO_PROXY")
            .unwrap_or_default()
            .to_lowercase()
            .split(',')
            .any(|entry| covers(entry.trim(), &host, port));
    let source = if named.is_some() { "proxy-url" } else { name };
    let Some(url) = named.or_else(|| read(name).filter(|_| !is_direct)) else { return Ok(None) };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    // The URL may hold a password.
    let proxy = url.parse::<Uri>().map_err(|error| format!("{source} is no URL: {error}"))?;
    match proxy.scheme_str() {
        Some("http" | "https" | "socks5" | "socks5h") => Ok(Some(proxy)),
        _ => Err(format!("{source} must be an http, https or socks5 URL")),
    }
}

/// Whether an entry of `NO_PROXY` covers a server. One that cannot be read covers none.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((name, wanted)) if wanted.parse() == Ok(port) => name,
        Some(_) => return false,
        None => entry,
    };
    match (name, name.trim_matches(['[', ']']).parse::<IpAddr>()) {
        ("", _) => false,
        ("*", _) => true,
        (_, Ok(wanted)) => address == Some(wanted),
        _ => match name.strip_prefix("*.").or(name.strip_prefix('.')) {
            Some(parent) => host.ends_with(&format!(".{parent}")),
            None => host == name || host.ends_with(&format!(".{name}")),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Result<Option<Uri>, String> {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        choose(&server.parse().unwrap(), None, variable)
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, list, is_direct) in [
            ("api.corp.example", "corp.example", true),
            ("corp.example", "other, CORP.example,", true),
            ("notcorp.example", "corp.example", false),
            ("api.corp.example", ".corp.example", true),
            ("corp.example", "*.corp.example", false),
            ("api.corp.example:6443", "corp.example:6443", true),
            ("api.corp.example", "corp.example:6443", false),
            ("api.corp.example", ",,not a name/,", false),
            ("api.corp.example", "other,*", true),
            ("10.1.2.3:6443", "10.0.0.0/8", true),
            ("11.1.2.3:6443", "10.0.0.0/8", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("[fd00::1]:6443", "fd00::1", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("[fd00::1]:6443", "fd00::/8", true),
            ("127.0.0.2", "", true),
        ] {
            let proxy = chosen(&format!("https://{server}"), &[("https_proxy", "proxy:3128"), ("no_proxy", list)]);
            assert_eq!(proxy.unwrap().is_none(), is_direct, "{server} with {list}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_a_bad_one_is_not_quoted() {
        assert_eq!(chosen("http://api.example", &[("HTTPS_PROXY", "proxy")]), Ok(None));
        assert_eq!(chosen("http://api.example", &[("HTTP_PROXY", "proxy:1")]), Ok("http://proxy:1".parse().ok()));
        for url in ["http://me:s3cret word@proxy", "ftp://me:s3cret@proxy"] {
            let cause = chosen("https://api.example", &[("HTTPS_PROXY", url)]).unwrap_err();
            assert!(cause.starts_with("HTTPS_PROXY") && !cause.contains("s3cret"), "{cause}");
        }
    }
}
