//! Columns for a terminal.

use super::printable;

pub fn text<const COLUMNS: usize>(headings: [&str; COLUMNS], rows: impl Iterator<Item = [String; COLUMNS]>) -> String {
    let cells = |row: [String; COLUMNS]| row.map(|cell| printable(&cell).replace('\n', " "));
    let rows = Vec::from_iter([headings.map(String::from)].into_iter().chain(rows).map(cells));
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let padded = String::from_iter(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")));
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}
