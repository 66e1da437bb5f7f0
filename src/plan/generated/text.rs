//! A text, such as a configuration file, in which a chart makes only some parts at random.

/// `fresh` with each random line as `live` has it. `second` is another rendering, which shows the lines that are random.
/// None if something else has changed, and a random line cannot be found in `live` for certain.
pub fn merge(fresh: &str, second: &str, live: &str) -> Option<String> {
    let [fresh, second, old] = [fresh, second, live].map(lines);
    if fresh.len() != second.len() || fresh == second {
        return Some(live.into());
    }
    let frames: Vec<Option<Frame<'_>>> =
        fresh.iter().zip(&second).map(|(one, other)| (one != other).then(|| Frame::of(one, other))).collect();
    let fits = |((frame, fresh), old): ((&Option<Frame<'_>>, &&str), &&str)| {
        frame.as_ref().map_or(fresh == old, |frame| frame.holds(old))
    };
    let is_all_random = frames.iter().all(|frame| frame.as_ref().is_some_and(Frame::is_empty));
    if is_all_random || (old.len() == fresh.len() && frames.iter().zip(&fresh).zip(&old).all(fits)) {
        return Some(live.into());
    }
    let mut merged = String::new();
    for (line, frame) in fresh.iter().zip(&frames) {
        let Some(frame) = frame else {
            merged += line;
            continue;
        };
        // Of two lines alike, such as two users' passwords, the order may have changed.
        let is_unique = frames.iter().flatten().filter(|other| *other == frame).count() == 1;
        let found: Vec<&&str> = old.iter().filter(|old| frame.holds(old)).collect();
        let ([old], true) = (found.as_slice(), is_unique && !frame.before.is_empty()) else { return None };
        merged += old.strip_suffix('\n').unwrap_or(old);
        merged += if line.ends_with('\n') { "\n" } else { "" };
    }
    Some(merged)
}

/// A certificate or a key counts as one line, since its own may be alike by chance.
fn lines(text: &str) -> Vec<&str> {
    let (mut lines, mut start, mut end, mut is_in_block): (Vec<&str>, usize, usize, bool) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        end += line.len();
        is_in_block = (is_in_block || line.contains("-----BEGIN ")) && !line.contains("-----END ");
        if !is_in_block || end == text.len() {
            lines.push(&text[std::mem::replace(&mut start, end)..end]);
        }
    }
    lines
}

/// What stands before and after the random part of a line.
#[derive(PartialEq)]
struct Frame<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Frame<'a> {
    /// Random text and dates may begin or end alike, so each side is cut back to a mark that sets a value off.
    fn of(one: &'a str, other: &str) -> Self {
        if let Some((before, _)) = one.split_once("-----BEGIN ") {
            return Self { before: if before.is_empty() { "" } else { &one[..before.len() + 10] }, after: "" };
        }
        let (one, other) = (one.trim_end(), other.trim_end());
        let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
            pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
        };
        let before = &one[..shared(&mut one.chars().zip(other.chars()))];
        let after = &one[one.len() - shared(&mut one.chars().rev().zip(other.chars().rev()))..];
        let is_value = |mark: char| !" \t=:\"'@&;,<>".contains(mark);
        let is_no_date =
            |side: &&str| side.len() > 2 && side.contains(|mark: char| mark.is_alphabetic() || mark == '@');
        let is_setting = |side: &&str| is_no_date(side) && !side.starts_with(|mark: char| mark.is_ascii_digit());
        Self {
            before: Some(before.trim_end_matches(is_value)).filter(is_setting).unwrap_or(""),
            after: Some(after.trim_start_matches(is_value)).filter(is_setting).unwrap_or(""),
        }
    }

    fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    fn holds(&self, line: &str) -> bool {
        line.starts_with(self.before) && line.trim_end().ends_with(self.after)
    }
}

#[cfg(test)]
mod tests {
    use super::merge;

    /// Renders `{}` as three different random values.
    fn merged(template: &str, before: &str) -> Option<String> {
        merge(&template.replace("{}", "aXX"), &template.replace("{}", "aYY"), &before.replace("{}", "live"))
    }

    #[test]
    fn settings_follow_the_chart_and_random_lines_stay() {
        assert_eq!(
            merged("level = debug\nkey = {}\n", "level = info\nkey = {}\n").unwrap(),
            "level = debug\nkey = live\n"
        );
        assert_eq!(merged("key: é{}\nnew: 1", "key: {}").unwrap(), "key: live\nnew: 1");
        let key = "key = -----BEGIN KEY-----\nsame\n{}\n-----END KEY-----\n";
        assert_eq!(
            merged(&format!("a: 2\n{key}"), &format!("a: 1\n{key}")),
            Some(format!("a: 2\n{key}").replace("{}", "live"))
        );
    }

    #[test]
    fn what_has_not_changed_stays_to_the_byte() {
        for (template, live) in [("{}", "by hand\n"), ("{}", "two\nlines"), ("pw: {}\nb\npw: {}", "pw: 1\nb\npw: 2\n")]
        {
            assert_eq!(merged(template, live).as_deref(), Some(live));
        }
        let old = "2025-01-01T00:00:00Z";
        assert_eq!(merge("2026-12-25T01:02:03Z", "2026-12-25T01:02:04Z", old).as_deref(), Some(old));
    }

    #[test]
    fn a_random_line_is_never_guessed() {
        for (template, before) in [
            ("level=debug key={}", "level=info key={}"),
            ("level: debug\n{}\n", "level: info\n{}\n"),
            ("u:{}@10.0.0.2:5432", "u:{}@10.0.0.1:5432"),
            ("bob\npw: {}\nguest\npw: {}\n", "admin\npw: {}\nbob\npw: {}\n"),
            ("level: debug\n-----BEGIN A\n{}\n-----END A\n", "level: info\n-----BEGIN A\n{}\n-----END A\n"),
        ] {
            assert_eq!(merged(template, before), None, "{template}");
        }
    }
}
