//! The same report as a page with no script, where plots take the terminal chart's place.

use anstyle::Style;
use askama::Template;

use super::plot::{Plot, WIDTH};
use crate::html::BASE_STYLE;
use crate::sheet::{Part, Sheet};

const STYLE: &str = include_str!("page.css");

#[derive(Template)]
#[template(path = "hpa.html")]
struct Page<'a> {
    command: &'a str,
    parts: &'a [Part],
    plots: &'a [Plot],
}

pub(super) fn render(command: &str, sheet: &Sheet, plots: &[Plot]) -> String {
    Page { command, parts: &sheet.0, plots }.to_string()
}

/// Each cell of a row, after its column's title.
fn titled<'a>(rows: &'a [Vec<(Style, String)>], cells: &'a [(Style, String)]) -> Vec<(&'a str, &'a str)> {
    let title = |column: usize| rows[0].get(column).map_or("", |(_, title)| title.as_str());
    cells.iter().enumerate().map(|(column, (_, cell))| (title(column), cell.as_str())).collect()
}
