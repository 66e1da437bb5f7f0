//! Finds secret values in text, in time linear in the text. To learn a value takes time linear in that value.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::OnceLock;

use strum::VariantNames;

use super::spelling::{self, SHORTEST_ANYWHERE};
use super::url;
use crate::diagnostic::Check;

pub const HIDDEN: &str = "(hidden)";
/// A longer spelling is sought in pieces of this size, which bounds the work at each position of the text.
/// Shorter pieces of a file would match other files.
const PIECE: usize = 60;
/// A shorter value, such as `10`, is taken for a secret only where it is quoted or assigned.
const SHORTEST_ALONE: usize = 4;
/// Words that lockstep's own output is built from.
const VOCABULARY: &str = "true false null default kube-system hidden before after details summary code text diff";

/// How much it proves to find a piece.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Evidence {
    /// It may as well be ordinary YAML, like a line of a file that a Secret holds.
    Part,
    Value,
}

#[derive(Default)]
pub struct Redactor {
    /// The digests of the values.
    learnt: HashSet<u64>,
    pieces: HashMap<u64, Evidence>,
    /// For each pair of bytes, a bit for each length of the pieces that start with it. Empty until there is a piece.
    lengths: Vec<u64>,
    /// One a line.
    names: String,
    /// The pieces that are part of a name.
    public: OnceLock<HashSet<u64>>,
}

fn digest(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}

fn slot(first: u8, second: u8) -> usize {
    u16::from_be_bytes([first, second]).into()
}

impl Redactor {
    pub fn learn(&mut self, values: impl IntoIterator<Item = String>) {
        for value in values {
            let length = value.trim().len();
            if length > 1 && self.learnt.insert(digest(value.as_bytes())) {
                let evidence = if length < SHORTEST_ALONE { Evidence::Part } else { Evidence::Value };
                spelling::whole(&value).iter().for_each(|spelling| self.index(spelling.as_bytes(), evidence));
                spelling::parts(&value).for_each(|part| self.index(part.as_bytes(), Evidence::Part));
                self.public.take();
            }
        }
    }

    /// A value that is part of a name, such as the user `postgres`, is public. To hide it would only garble the name.
    pub fn spare(&mut self, names: impl IntoIterator<Item = String>) {
        self.names.extend(HashSet::<String>::from_iter(names).into_iter().map(|name| name + "\n"));
        self.public.take();
    }

    fn index(&mut self, spelling: &[u8], evidence: Evidence) {
        self.lengths.resize(1 << 16, 0);
        let last = &spelling[spelling.len().saturating_sub(PIECE)..];
        let is_indentation = |piece: &[u8]| piece.iter().filter(|byte| byte.is_ascii_whitespace()).count() > PIECE / 2;
        for piece in spelling.chunks_exact(PIECE).chain([last]).filter(|piece| !is_indentation(piece)) {
            let [first, second, ..] = *piece else { continue };
            self.lengths[slot(first, second)] |= 1 << piece.len();
            let known = self.pieces.entry(digest(piece)).or_insert(evidence);
            *known = if evidence > *known { evidence } else { *known };
        }
    }

    /// A message without any value, any line of one, or the password of any URL.
    pub fn message(&self, text: &str) -> String {
        let mut found = Vec::from_iter(self.find(text, Evidence::Part).chain(url::passwords(text)));
        found.sort_by_key(|range| range.start);
        without(text, found)
    }

    /// Any text without the values. Unlike [`Redactor::message`], it leaves a manifest's ordinary lines alone.
    pub fn document(&self, text: &str) -> String {
        without(text, self.find(text, Evidence::Value))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.find(text, Evidence::Value).next().is_some()
    }

    fn find(&self, text: &str, least: Evidence) -> impl Iterator<Item = Range<usize>> {
        let public = || {
            let texts = [self.names.as_str(), VOCABULARY].into_iter().chain(Check::VARIANTS.iter().copied());
            texts.flat_map(|text| self.matches(text.as_bytes(), Evidence::Part)).map(|(_, piece)| piece).collect()
        };
        self.matches(text.as_bytes(), least)
            .filter(move |(_, piece)| !self.public.get_or_init(public).contains(piece))
            .map(|(range, _)| text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end))
    }

    /// Each piece that occurs, by its start. They may overlap.
    fn matches(&self, text: &[u8], least: Evidence) -> impl Iterator<Item = (Range<usize>, u64)> {
        let starts = if self.lengths.is_empty() { 0 } else { text.len().saturating_sub(1) };
        let candidates = (0..starts).flat_map(move |start| {
            let lengths = self.lengths[slot(text[start], text[start + 1])];
            let longest = (u64::BITS - lengths.leading_zeros()) as usize;
            (lengths.trailing_zeros() as usize..longest)
                .filter(move |length| lengths >> length & 1 == 1 && start + length <= text.len())
                .map(move |length| start..start + length)
        });
        candidates
            .filter(move |range| stands_out(text, range, least))
            .map(|range| (range.clone(), digest(&text[range])))
            .filter(move |(_, piece)| self.pieces.get(piece).is_some_and(|evidence| *evidence >= least))
    }
}

/// A short value such as `root` is a word of prose too, of which a manifest's descriptions have plenty.
fn stands_out(text: &[u8], range: &Range<usize>, least: Evidence) -> bool {
    let (before, after) = (&text[..range.start], text.get(range.end));
    let is_alone = ![before.last(), after].into_iter().flatten().any(u8::is_ascii_alphanumeric);
    let is_assigned = before.last().is_some_and(|mark| b"\"'`=:".contains(mark));
    let is_whole_value = (before.is_empty() || before.ends_with(b": ")) && after.is_none_or(|next| *next == b'\n');
    match range.len() {
        SHORTEST_ANYWHERE.. => true,
        SHORTEST_ALONE.. => is_alone && (least == Evidence::Part || is_assigned || is_whole_value),
        _ => is_alone && is_assigned,
    }
}

/// `found` is sorted by start.
fn without(text: &str, found: impl IntoIterator<Item = Range<usize>>) -> String {
    let (mut shown, mut end) = (String::new(), None);
    for range in found {
        if end.is_none_or(|end| range.start > end) {
            shown += &text[end.unwrap_or(0)..range.start];
            shown += HIDDEN;
        }
        end = end.max(Some(range.end));
    }
    shown + &text[end.unwrap_or(0)..]
}
