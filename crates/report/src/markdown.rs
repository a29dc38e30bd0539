//! Markdown in which users' text stays text.

/// One line that renders as written, and mentions nobody.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in crate::text::inert(text).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' => escaped.extend(['\\', c]),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@&#8203;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A block whose fence is longer than any inside it.
pub fn code_block(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let lines: String = text.lines().map(|line| crate::text::inert(line) + "\n").collect();
    format!("{fence}{language}\n{lines}{fence}\n")
}

/// A table; the cells are escaped here.
pub fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect())).collect();
    line(header.iter().map(|title| escape(title)).collect()) + &line(vec!["---".to_owned(); header.len()]) + &body
}
