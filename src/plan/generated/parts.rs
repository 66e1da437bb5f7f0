//! Which parts of a text are random, as two renderings show.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffTag};

/// Between two random parts, so few characters may be alike by chance.
const CHANCE: usize = 2;
/// A word that starts or ends alike for this long has a setting in it.
const SHORTEST_AFFIX: usize = 4;

/// A certificate or a key, a bcrypt hash, and a time. Each is one word, whatever two of them have in common.
static WORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]{5,}(?:Z| ?[+-][0-9:]+(?: [A-Z]+)?(?: m=\+[0-9.]+)?)?)?";
    let block = r"-----BEGIN [A-Z0-9 ]+-----.*?-----END [A-Z0-9 ]+-----";
    Regex::new(&format!(r"(?s){block}|\$2[aby]\$[0-9]{{2}}\$[./A-Za-z0-9]{{53}}|{time}|[A-Za-z0-9]+|.")).ok()
});

/// All of the text, with each other character as a word of its own.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    WORD.iter().flat_map(move |word| word.find_iter(text)).map(|word| word.as_str())
}

pub fn is_salted(part: &str) -> bool {
    part.len() == 60 && part.starts_with("$2")
}

/// SHA-1, SHA-256 or SHA-512, in hexadecimal.
pub fn is_digest(part: &str) -> bool {
    [40, 64, 128].contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether two renderings differ as two readings of a clock do.
pub fn is_time(one: &str, other: &str) -> bool {
    let is_time = |text: &str| text.chars().all(|mark| mark.is_ascii_digit() || " +-./:=ACFRTUZm".contains(mark));
    is_time(one) && is_time(other) && (one.contains(['-', ':', '/']) || one.get(..4) == other.get(..4))
}

/// Each part's place in `one` and in `other`.
pub fn differing(one: &str, other: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let [ones, others] = [one, other].map(|text| Vec::from_iter(words(text)));
    let offsets = |words: &[&str]| {
        let ends = words.iter().scan(0, |end, word| {
            *end += word.len();
            Some(*end)
        });
        Vec::from_iter(std::iter::once(0).chain(ends))
    };
    let (in_one, in_other) = (offsets(&ones), offsets(&others));
    let mut parts = Vec::<(Range<usize>, Range<usize>)>::new();
    for change in similar::capture_diff_slices(Algorithm::Myers, &ones, &others) {
        let (tag, old, new) = change.as_tag_tuple();
        let (old, new) = (in_one[old.start]..in_one[old.end], in_other[new.start]..in_other[new.end]);
        let is_chance = |gap: &str| gap.len() <= CHANCE && !gap.contains('\n');
        let stands_alone = |span: &Range<usize>| is_salted(&one[span.clone()]) || is_digest(&one[span.clone()]);
        match parts.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some(last)
                if one.get(last.0.end..old.start).is_some_and(is_chance)
                    && !stands_alone(&old)
                    && !stands_alone(&last.0) =>
            {
                (last.0.end, last.1.end) = (old.end, new.end);
            }
            _ => parts.push((old, new)),
        }
    }
    for (own, others) in &mut parts {
        for (span, text) in [(own, one), (others, other)] {
            let padding = (4 - span.len() % 4) % 4;
            span.end += if padding < 3 && text[span.end..].starts_with(&"=="[..padding]) { padding } else { 0 };
        }
    }
    parts
}

/// Whether nothing but these parts matters in the text.
pub fn is_all(text: &str, parts: &[(Range<usize>, Range<usize>)]) -> bool {
    let mut start = 0;
    let mut gaps = parts.iter().map(|(span, _)| text.get(std::mem::replace(&mut start, span.end)..span.start));
    let are_blank = gaps.all(|gap| gap.is_none_or(|gap| gap.trim().is_empty()));
    match parts {
        [] => true,
        [(span, _)] if is_salted(&text[span.clone()]) => span.len() == text.len(),
        [(span, _)] if span.start <= 1 && text.len() - span.end <= CHANCE => true,
        [.., (last, _)] => are_blank && text[last.end..].trim().is_empty(),
    }
}

/// The part of a word that is random, without any fixed text that is joined to it.
pub fn core(span: Range<usize>, one: &str, other: &str) -> Range<usize> {
    let shared = |pairs: &mut dyn Iterator<Item = (u8, u8)>| {
        let alike = Vec::from_iter(pairs.take_while(|(one, other)| one == other && one.is_ascii_alphanumeric()));
        let is_setting = alike.len() >= SHORTEST_AFFIX && !alike.iter().all(|(byte, _)| byte.is_ascii_digit());
        if is_setting { alike.len() } else { 0 }
    };
    let before = shared(&mut one.bytes().zip(other.bytes()));
    let after = shared(&mut one.bytes().rev().zip(other.bytes().rev()));
    if before + after < one.len() && !is_salted(one) { span.start + before..span.end - after } else { span }
}
