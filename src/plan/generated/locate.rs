//! Finds the random parts of a text in an earlier version of it. Nothing is guessed.

use std::ops::Range;

use super::parts::{is_salted, words};

/// How many words before a part may tell where it is.
const MOST_CONTEXT: usize = 16;
/// A shorter word could have a random part's length and letters by chance.
const SHORTEST_TELLING: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Live(String),
    /// The earlier text has nothing like it.
    New,
    Uncertain,
}

/// The live value of each part, if `live` differs from `fresh` in nothing else.
pub fn in_same_text(fresh: &str, spans: &[Range<usize>], live: &str) -> Option<Vec<Found>> {
    let (mut found, mut rest, mut start) = (Vec::new(), live, 0);
    for span in spans {
        rest = rest.strip_prefix(fresh.get(start..span.start)?)?;
        let value = value_at(rest, fresh, span)?;
        found.push(Found::Live(value.into()));
        (rest, start) = (&rest[value.len()..], span.end);
    }
    (rest.trim_end() == fresh[start..].trim_end()).then_some(found)
}

/// By the words before each part; or else by its form, if one word alone has that.
pub fn in_changed_text(fresh: &str, spans: &[Range<usize>], live: &str) -> Vec<Found> {
    let starts = std::iter::once(0).chain(spans.iter().map(|span| span.end));
    let mut found =
        Vec::from_iter(spans.iter().zip(starts).map(|(span, start)| after_context(fresh, start, span, live)));
    let taken = found.iter().filter_map(|one| if let Found::Live(value) = one { Some(value) } else { None });
    let rest = taken.fold(live.to_owned(), |rest, value| rest.replace(value, " "));
    let open = found.iter().filter(|one| **one == Found::New).count();
    for (one, span) in found.iter_mut().zip(spans).filter(|(one, _)| **one == Found::New) {
        let part = &fresh[span.clone()];
        let cases = |text: &str| (text.contains(char::is_uppercase), text.contains(char::is_lowercase));
        let is_joined = fresh[..span.start].ends_with(char::is_alphanumeric)
            || fresh[span.end..].starts_with(char::is_alphanumeric);
        let mut alike = match words(part).count() {
            1 if part.starts_with("-----") => Vec::from_iter(words(&rest).filter(|word| word.starts_with("-----"))),
            1 if is_joined => Vec::from_iter(words(&rest).filter(|word| word.len() >= part.len())),
            1 => Vec::from_iter(words(&rest).filter(|word| word.len() == part.len())),
            _ => Vec::from_iter(rest.split_whitespace().filter(|chunk| chunk.len() >= part.len())),
        };
        alike.retain(|word| !fresh.contains(word));
        let is_telling = open == 1 && !is_joined && part.len() >= SHORTEST_TELLING && words(part).count() == 1;
        *one = match alike[..] {
            [] => Found::New,
            [only] if is_telling && cases(only) == cases(part) => Found::Live(only.into()),
            _ => Found::Uncertain,
        };
    }
    found
}

/// `start` is where the fixed text before the part begins.
fn after_context(fresh: &str, start: usize, span: &Range<usize>, live: &str) -> Found {
    let value = |rest: &str| value_at(rest, fresh, span).map_or(Found::Uncertain, |value| Found::Live(value.into()));
    if span.start == 0 {
        return value_at(live, fresh, span).filter(|one| one.len() == span.len()).map_or(Found::New, |_| value(live));
    }
    let before = Vec::from_iter(words(fresh.get(start..span.start).unwrap_or_default()));
    for skipped in before.len().saturating_sub(MOST_CONTEXT)..before.len() {
        let context = before[skipped..].concat();
        let ends = |text: &str| {
            let is_word_start = |at: &usize| {
                !context.starts_with(char::is_alphanumeric)
                    || !text[..*at].ends_with(|mark: char| mark.is_alphanumeric() || "_-.".contains(mark))
            };
            let starts = text.match_indices(&context).map(|(at, _)| at).filter(is_word_start);
            Vec::from_iter(starts.map(|at| at + context.len()))
        };
        // Of two places alike, such as two users' passwords, the order may have changed.
        if !context.contains(char::is_alphanumeric) || ends(fresh) != [span.start] {
            break;
        }
        match ends(live)[..] {
            [] => {}
            [end] => return value(&live[end..]),
            _ => return Found::Uncertain,
        }
    }
    Found::New
}

/// The start of `rest`, as far as it stands for this part of `fresh`.
fn value_at<'a>(rest: &'a str, fresh: &str, span: &Range<usize>) -> Option<&'a str> {
    let (part, next) = (&fresh[span.clone()], fresh[span.end..].chars().next().unwrap_or('\n'));
    let first = words(rest).next()?;
    if words(part).count() == 1 && (is_salted(part) || part.contains('-')) {
        return (first.len() > 1 && !first.chars().all(char::is_alphanumeric)).then_some(first);
    }
    let up_to_next = rest.split([next, '\n']).next()?;
    let is_plain = |text: &str| !text.contains(|mark: char| " \t\n;,&\"'=:@".contains(mark) && !part.contains(mark));
    let as_long = rest.get(..part.len()).filter(|value| {
        let following = rest[value.len()..].chars().next().unwrap_or('\n');
        !value.contains('\n') && (following == next || (is_plain(value) && " \t\n;,&\"':@".contains(following)))
    });
    as_long.or(Some(up_to_next).filter(|value| !value.is_empty() && is_plain(value) && !next.is_alphanumeric()))
}
