//! A text, such as a URL or a configuration file, in which a chart makes some parts at random.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::locate::{self, Found};
use super::parts;

/// A shorter word could be base64 for a text by chance.
const SHORTEST_ENCODED: usize = 8;

pub struct Text {
    fresh: String,
    parts: Vec<Part>,
    /// The live text, if it differs only in the random parts.
    unchanged: Option<String>,
}

pub struct Part {
    span: Range<usize>,
    pub fresh: String,
    pub live: Found,
    pub is_time: bool,
    /// What it holds, if it is base64.
    decoded: Option<Text>,
}

pub fn encoded(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

pub fn decoded(text: &str) -> Option<String> {
    let text = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
    (!text.contains(|mark: char| mark.is_control() && !mark.is_whitespace())).then_some(text)
}

impl Text {
    /// `second` is another rendering, which shows the parts that are random.
    pub fn new(fresh: &str, second: &str, live: Option<&str>) -> Self {
        let is_encoded =
            |one: &str, other: &str| one.len() >= SHORTEST_ENCODED && decoded(one).and(decoded(other)).is_some();
        let is_base64 = |text: &str| BASE64_STANDARD.decode(text).is_ok();
        // Two binary values may start alike, as two keys in DER do. A path is shorter.
        let is_opaque = is_base64(fresh)
            && is_base64(second)
            && fresh.contains(['+', '/', '='])
            && (fresh.len() > 128
                || (fresh.get(..3) != second.get(..3)
                    && fresh.trim_end_matches('=').bytes().rev().take(3).ne(second
                        .trim_end_matches('=')
                        .bytes()
                        .rev()
                        .take(3))));
        let mut spans =
            if is_opaque || is_encoded(fresh, second) { Vec::new() } else { parts::differing(fresh, second) };
        if parts::is_all(fresh, &spans) {
            spans = vec![(0..fresh.len(), 0..second.len())];
        }
        let (spans, others): (Vec<_>, Vec<_>) = (spans.into_iter())
            .map(|(span, others)| {
                let (one, other) = (&fresh[span.clone()], &second[others]);
                let is_word = !is_opaque && !is_encoded(one, other) && one != other;
                (if is_word { parts::core(span, one, other) } else { span }, other)
            })
            .unzip();
        let is_whole = spans.iter().all(|span| span.len() == fresh.len());
        let same = live.and_then(|live| match is_whole {
            true => Some(vec![Found::Live(live.into())]),
            false if live == fresh => {
                Some(Vec::from_iter(spans.iter().map(|span| Found::Live(fresh[span.clone()].into()))))
            }
            false => locate::in_same_text(fresh, &spans, live),
        });
        let unchanged = live.filter(|_| same.is_some()).map(String::from);
        let found = same.unwrap_or_else(|| match live {
            Some(live) => locate::in_changed_text(fresh, &spans, live),
            None => vec![Found::New; spans.len()],
        });
        let part = |((span, other), live): ((Range<usize>, &str), Found)| {
            let one = &fresh[span.clone()];
            let inner = match &live {
                Found::Live(live) => decoded(live).map(Some),
                Found::New => Some(None),
                Found::Uncertain => None,
            };
            let texts = decoded(one).zip(decoded(other)).zip(inner).filter(|_| one.len() >= SHORTEST_ENCODED);
            let decoded = texts.map(|((one, other), live)| Self::new(&one, &other, live.as_deref()));
            Part { fresh: one.into(), is_time: parts::is_time(one, other), span, live, decoded }
        };
        Self { fresh: fresh.into(), parts: spans.into_iter().zip(others).zip(found).map(part).collect(), unchanged }
    }

    /// The random values in it, however they are encoded.
    pub fn values(&self) -> Vec<&Part> {
        self.parts.iter().flat_map(|part| part.decoded.as_ref().map_or_else(|| vec![part], Self::values)).collect()
    }

    /// Whether it is one random value, and nothing else.
    pub fn is_whole(&self) -> bool {
        matches!(&self.parts[..], [part] if part.fresh == self.fresh && part.decoded.as_ref().is_none_or(Self::is_whole))
    }

    /// Whether the live text differs in random values alone.
    pub fn has_same_settings(&self) -> bool {
        self.unchanged.is_some() && self.parts.iter().flat_map(|part| &part.decoded).all(Self::has_same_settings)
    }

    /// With the value that `choose` gives for each. None if it gives none for one.
    pub fn with(&self, choose: &mut dyn FnMut(&Part) -> Option<String>) -> Option<String> {
        let (mut text, mut start, mut is_live) = (String::new(), 0, true);
        for part in &self.parts {
            let value = match &part.decoded {
                Some(inner) => encoded(&inner.with(choose)?),
                None => choose(part)?,
            };
            is_live &= matches!(&part.live, Found::Live(live) if *live == value);
            text += self.fresh.get(std::mem::replace(&mut start, part.span.end)..part.span.start)?;
            text += &value;
        }
        Some(self.unchanged.clone().filter(|_| is_live).unwrap_or_else(|| text + &self.fresh[start..]))
    }
}
