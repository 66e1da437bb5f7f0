//! A text, such as a configuration file, in which a chart makes only some parts at random.

/// `fresh` with each random line as `live` has it. `twin` is another rendering, which shows the lines that are random.
/// None if one of them cannot be found in `live` for certain.
pub fn merge(fresh: &str, twin: &str, live: &str) -> Option<String> {
    let [fresh, twin, old]: [Vec<&str>; 3] = [fresh, twin, live].map(|text| text.split_inclusive('\n').collect());
    // Lines of a certificate or key may be alike by chance.
    if fresh.len() != twin.len() || fresh == twin || fresh.iter().any(|line| line.contains("-----BEGIN ")) {
        return Some(live.into());
    }
    let frames: Vec<Option<Frame<'_>>> =
        fresh.iter().zip(&twin).map(|(one, other)| (one != other).then(|| Frame::of(one, other))).collect();
    let is_steady = |line: &str| fresh.iter().zip(&frames).any(|(steady, frame)| frame.is_none() && *steady == line);
    let mut merged = String::new();
    for (position, frame) in frames.iter().enumerate() {
        if frame.is_none() {
            merged += fresh[position];
            continue;
        }
        let fits = |line: &&&str| frame.as_ref().is_some_and(|frame| frame.holds(line)) && !is_steady(line);
        let found: Vec<&&str> = old.iter().filter(fits).collect();
        let alike = |frames: &[Option<Frame<'_>>]| frames.iter().filter(|other| *other == frame).count();
        let line: &str = found.get(alike(&frames[..position])).filter(|_| found.len() == alike(&frames))?;
        merged += line.strip_suffix('\n').unwrap_or(line);
        merged += if fresh[position].ends_with('\n') { "\n" } else { "" };
    }
    Some(merged)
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
        let (one, other): (&str, &str) = (one.trim_end(), other.trim_end());
        let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
            pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
        };
        let before: &str = &one[..shared(&mut one.chars().zip(other.chars()))];
        let after: &str = &one[one.len() - shared(&mut one.chars().rev().zip(other.chars().rev()))..];
        let is_value = |mark: char| !" \t=:\"'@&;,<>".contains(mark);
        let has_word = |side: &&str| side.split(|mark: char| !mark.is_alphabetic()).any(|word| word.len() >= 2);
        Self {
            before: Some(before.trim_end_matches(is_value)).filter(has_word).unwrap_or(""),
            after: Some(after.trim_start_matches(is_value)).filter(has_word).unwrap_or(""),
        }
    }

    fn holds(&self, line: &str) -> bool {
        line.starts_with(self.before) && line.trim_end().ends_with(self.after)
    }
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn settings_follow_the_chart_and_random_lines_stay() {
        let text = |level: &str, keys: [&str; 2]| format!("level = {level}\nkey = {}\nkey = {}\n", keys[0], keys[1]);
        let merged = merge(&text("debug", ["aXX", "b"]), &text("debug", ["aYY", "d"]), &text("info", ["one", "two"]));
        assert_eq!(merged, Some(text("debug", ["one", "two"])));
        assert_eq!(merge("a1", "a2", "zz").as_deref(), Some("zz"));
        assert_eq!(merge("2026-12-25 01:02:03", "2026-12-25 15:02:04", "2025-01-01 00:00:00").unwrap().len(), 19);
        assert_eq!(merge("key: é1\nnew: 1", "key: é2\nnew: 1", "key: old").as_deref(), Some("key: old\nnew: 1"));
    }

    #[test]
    fn a_random_line_is_never_guessed() {
        assert_eq!(merge("level=debug key=aa", "level=debug key=bb", "level=info key=cc"), None);
        assert_eq!(merge("level: debug\naa\n", "level: debug\nbb\n", "level: info\ncc\n"), None);
        assert_eq!(merge("u:aa@new-host", "u:bb@new-host", "u:cc@old-host"), None);
    }
}
