//! Names the usual causes of a syntax error in text that was pasted from a page, a chat or a merge.

/// A hint for a syntax error at `line`. The parser often stops a line or two after the cause.
pub fn hint(text: &str, line: usize) -> Option<&'static str> {
    let near: Vec<&str> = text.lines().take(line).skip(line.saturating_sub(3)).collect();
    near.into_iter().rev().find_map(|line| {
        let content = line.trim_start_matches(' ');
        if line.starts_with("```") {
            Some("remove the lines of ``` that came with it from Markdown")
        } else if line.starts_with("<<<<<<<") || line.starts_with("=======") || line.starts_with(">>>>>>>") {
            Some("the file holds merge conflict markers: resolve the conflict")
        } else if content.starts_with("//") {
            Some("neither YAML nor JSON has // comments: remove this one, or start it with #")
        } else if content.starts_with('\t') {
            Some("indent with spaces, not tabs")
        } else if content.starts_with('\u{A0}') || line.contains(":\u{A0}") || line.contains("-\u{A0}") {
            Some("this line or one just above has a no-break space (U+00A0): replace it with a plain space")
        } else {
            None
        }
    })
}
