//! git lists a remote's refs from the user's folder, and fetches into a repository in the cache. The settings that
//! hold only in that folder, such as those of its repository or of an `includeIf`, are handed on to the fetch.

use std::collections::BTreeMap;

use tokio::process::Command;

/// Those that decide how a remote is reached.
const KEYS: &str = r"^((url|http|credential|ssh|protocol)\.|core\.(sshcommand|askpass|gitproxy)$)";
/// The arguments that list them.
pub const LIST: [&str; 4] = ["config", "--null", "--get-regexp", KEYS];
/// Each value of these adds to the others. Of any other key, the last counts.
const ADDITIVE: [&str; 5] = [".extraheader", ".helper", ".insteadof", ".gitproxy", ".curloptresolve"];

pub type Settings = Vec<(String, String)>;

fn parse(listing: &str) -> impl Iterator<Item = (&str, &str)> {
    listing.split_terminator('\0').map(|setting| setting.split_once('\n').unwrap_or((setting, "true")))
}

/// What must be added to the settings `there`, for them to act like those `here`.
pub fn lacking(here: &str, there: &str) -> Settings {
    let (last_here, last_there) = (BTreeMap::from_iter(parse(here)), BTreeMap::from_iter(parse(there)));
    let mut unmatched = Vec::from_iter(parse(there));
    let is_lacking = |setting: &(&str, &str)| match ADDITIVE.iter().any(|end| setting.0.ends_with(end)) {
        true => unmatched.iter().position(|known| known == setting).map(|at| unmatched.remove(at)).is_none(),
        false => last_here.get(setting.0) != last_there.get(setting.0),
    };
    parse(here).filter(is_lacking).map(|(key, value)| (key.into(), value.into())).collect()
}

/// Through the environment, after any that are there, since anyone on the machine can read arguments.
pub fn give(command: &mut Command, settings: &Settings) {
    let first = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse::<u16>().ok()).unwrap_or(0);
    for (number, (key, value)) in (usize::from(first)..).zip(settings) {
        command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        command.env("GIT_CONFIG_COUNT", (number + 1).to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::lacking;

    #[test]
    fn nothing_is_given_twice_and_the_last_value_still_wins() {
        let there = "http.extraheader\nA: b\0http.proxy\nhome\0core.sshcommand\nssh\0";
        let here = "http.extraheader\nA: b\0http.proxy\nwork\0http.proxy\nhome\0core.sshcommand\nssh\0\
            core.sshcommand\nssh -i work\0http.extraheader\nC: d\0http.sslverify\0";
        let given = Vec::from_iter(lacking(here, there).into_iter().map(|(key, value)| format!("{key}={value}")));
        assert_eq!(
            given,
            ["core.sshcommand=ssh", "core.sshcommand=ssh -i work", "http.extraheader=C: d", "http.sslverify=true"]
        );
    }
}
