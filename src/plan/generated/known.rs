//! The value that stands for each random one throughout a bundle, in any form that a chart commonly gives it.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};

use super::cipher::Ciphertext;
use super::parts::is_digest;
use super::text::encoded;
use crate::inventory::Hash;

/// A shorter random value could be part of another text by chance.
const SHORTEST_WITHIN_TEXT: usize = 8;
/// Each try of a password takes a tenth of a second at Helm's cost, and twice as long with each step above.
const MOST_TRIES: usize = 48;
const MOST_COST: u32 = 12;
static DIGESTS: [&Algorithm; 3] = [&SHA256, &SHA1_FOR_LEGACY_USE_ONLY, &SHA512];
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Each maps what the chart made this time to what is sent.
#[derive(Default)]
pub struct Known {
    values: BTreeMap<String, String>,
    spellings: BTreeMap<String, String>,
    digests: BTreeMap<String, String>,
}

impl Known {
    /// The first to be learnt for a value counts.
    pub fn learn(&mut self, fresh: &str, kept: &str) {
        let (fresh, kept) = (fresh.trim(), kept.trim());
        if fresh.is_empty() || self.values.contains_key(fresh) || self.spellings.contains_key(fresh) {
            return;
        }
        self.values.insert(fresh.into(), kept.into());
        let in_query = |text: &str| utf8_percent_encode(text, IN_QUERY).to_string();
        for spell in [str::to_owned, encoded, str::to_lowercase, str::to_uppercase, in_query] {
            self.spellings.entry(spell(fresh)).or_insert_with(|| spell(kept));
        }
        for algorithm in DIGESTS {
            for spell in [str::to_owned, encoded] {
                self.digests.insert(hex_digest(algorithm, &spell(fresh)), hex_digest(algorithm, &spell(kept)));
            }
        }
    }

    /// For a hash of a known value, which may be cut short.
    pub fn digest(&self, fresh: &str) -> Option<String> {
        let (whole, kept) = self.digests.range(fresh.to_owned()..).next()?;
        (fresh.len() >= SHORTEST_WITHIN_TEXT && whole.starts_with(fresh)).then(|| kept[..fresh.len()].into())
    }

    /// For a hash of a known value with one of `passwords` before or after it.
    pub fn salted_digest(&self, fresh: &str, passwords: &[String]) -> Option<String> {
        let algorithm =
            DIGESTS.into_iter().find(|algorithm| is_digest(fresh) && algorithm.output_len() * 2 == fresh.len())?;
        let hashes = |salt: &str, password: &str| {
            let joined = ["", ":"]
                .into_iter()
                .flat_map(|between| [[salt, password].join(between), [password, salt].join(between)]);
            Vec::from_iter(joined.map(|text| hex_digest(algorithm, &text)))
        };
        let mut pairs = self.values.iter().flat_map(|salt| passwords.iter().map(move |password| (salt, password)));
        pairs.find_map(|((salt, kept), password)| {
            let position = hashes(salt, password).iter().position(|hash| hash == fresh)?;
            Some(hashes(kept, password).swap_remove(position))
        })
    }

    /// For a text that is encrypted with a known value or one of `passwords`: the live one if it still says the same,
    /// or else one that does.
    pub fn encrypted(&self, fresh: &str, live: Option<&str>, passwords: &[String]) -> Option<String> {
        let ciphertext = Ciphertext::read(fresh)?;
        let mut keys = self.values.iter().chain(passwords.iter().map(|password| (password, password)));
        let (text, key) = keys.find_map(|(key, kept)| Some((ciphertext.decrypt(key)?, kept)))?;
        let text = self.copy(&text).unwrap_or(text);
        let holds = |live: &&str| Ciphertext::read(live).and_then(|live| live.decrypt(key)).as_ref() == Some(&text);
        Some(live.filter(holds).map_or_else(|| ciphertext.replaced(key, &text), String::from))
    }

    /// For a text that is a known value, or holds one.
    pub fn copy(&self, fresh: &str) -> Option<String> {
        if let Some(kept) = self.spellings.get(fresh) {
            return Some(kept.clone());
        }
        let all = self.spellings.iter().chain(&self.digests);
        let mut held = all.filter(|(one, _)| one.len() >= SHORTEST_WITHIN_TEXT && fresh.contains(*one)).peekable();
        held.peek()?;
        Some(held.fold(fresh.to_owned(), |text, (one, kept)| text.replace(one, kept)))
    }

    /// For a bcrypt hash of a known value or of one of `passwords`: the live one if it still holds, or else one that
    /// does. None if it is of something else.
    pub fn salted(&self, fresh: &str, live: Option<&str>, passwords: &[String]) -> Option<String> {
        if live == Some(fresh) && self.values.iter().all(|(one, kept)| one == kept) {
            return Some(fresh.into());
        }
        let cost = |hash: &str| hash.get(4..6)?.parse().ok().filter(|cost| *cost <= MOST_COST);
        let holds =
            |password: &str, hash: &str| cost(hash).is_some() && bcrypt::verify(password, hash).unwrap_or(false);
        let given = passwords.iter().map(|password| (password, password));
        let candidates = self.values.iter().chain(given).filter(|(one, _)| one.len() <= 72 && *one != fresh);
        let (password, kept) = candidates.take(MOST_TRIES).find(|(one, _)| holds(one, fresh))?;
        if let Some(live) = live.filter(|live| holds(kept, live)) {
            return Some(live.into());
        }
        if password == kept {
            return Some(fresh.into());
        }
        let salt = hex::decode(Hash::of(fresh.as_bytes()).as_str()).ok()?.try_into().ok()?;
        Some(bcrypt::hash_with_salt(kept, cost(fresh)?, salt).ok()?.format_for_version(bcrypt::Version::TwoA))
    }
}

fn hex_digest(algorithm: &'static Algorithm, text: &str) -> String {
    hex::encode(digest(algorithm, text.as_bytes()))
}
