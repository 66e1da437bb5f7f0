//! The parts of a page that name things: code, tables and command lines.

use std::sync::LazyLock;

use regex::Regex;

pub struct Page {
    pub name: String,
    /// Each fenced block, with its language.
    pub blocks: Vec<(String, String)>,
    /// What stands between backticks.
    pub spans: Vec<String>,
    /// The spans in the first column of each table, with that column's heading.
    pub listed: Vec<(String, String)>,
}

fn spans(text: &str) -> impl Iterator<Item = String> {
    text.split('`').skip(1).step_by(2).map(|span| span.split_whitespace().collect::<Vec<&str>>().join(" "))
}

impl Page {
    pub fn new(name: &str, markdown: &str) -> Self {
        let mut page = Self { name: name.into(), blocks: Vec::new(), spans: Vec::new(), listed: Vec::new() };
        for (position, part) in markdown.split("```").enumerate() {
            if position % 2 == 1 {
                let (language, code) = part.split_once('\n').unwrap_or_default();
                page.blocks.push((language.into(), code.replace("\\\n", " ")));
                continue;
            }
            page.spans.extend(spans(part));
            for paragraph in part.split("\n\n") {
                let mut column = paragraph.lines().filter_map(|row| row.strip_prefix('|')?.split(" | ").next());
                let heading = column.next().unwrap_or_default().trim();
                page.listed.extend(column.flat_map(spans).map(|span| (heading.into(), span)));
            }
        }
        page
    }

    /// Each span, and each line of a block.
    pub fn code(&self) -> impl Iterator<Item = &str> {
        self.spans.iter().map(String::as_str).chain(self.blocks.iter().flat_map(|(_, code)| code.lines()))
    }

    pub fn listed_under<'a>(&'a self, heading: &'a str) -> impl Iterator<Item = &'a str> {
        self.listed.iter().filter(move |(above, _)| above == heading).map(|(_, span)| span.as_str())
    }
}

/// The arguments of each lockstep command in a line of shell, or in a hint such as `run: lockstep lock`.
pub fn invocations(line: &str) -> Vec<Vec<&str>> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:(?:^\s*-?|[$|;(:`]|&&| --|kubectl)\s*(?:\S*/)?lockstep|cargo run(?: --\w+)* --) ").unwrap()
    });
    static END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" (?:#|\|\|?|\d?>>?|<|&&)(?: |$)|[;)`]|, ").unwrap());
    let arguments = |start: regex::Match<'_>| END.split(&line[start.end()..]).next().unwrap_or("").split_whitespace();
    START.find_iter(line).map(|start| arguments(start).collect()).collect()
}
