//! Finds a rendered field in its chart template. Helm reports no lines, so this goes by the keys.

use crate::source::Step;
use crate::{FieldPath, Location};

#[derive(Debug, Clone)]
pub struct Template {
    pub file: String,
    pub text: String,
}

impl Template {
    /// The deepest key of `path` that the template spells out, in the object of this kind. It stops at a list's later
    /// items, which a loop or a condition may have made.
    pub fn locate(&self, kind: &str, path: &FieldPath) -> Location {
        let lines: Vec<_> = self.text.lines().collect();
        let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
        let kind_line = lines.iter().position(|line| line.trim_end().strip_prefix("kind: ") == Some(kind));
        let (mut at, mut depth) = (kind_line.unwrap_or(0), None);
        for step in path.0.iter().take_while(|step| !matches!(step, Step::Index(1..))) {
            let Step::Key(key) = step else { continue };
            let is_yaml = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with(['{', '#']);
            let below = lines.iter().enumerate().skip(at + 1).filter(|(_, line)| is_yaml(line));
            let inside: Vec<_> = below.take_while(|(_, line)| **line != "---" && Some(indent(line)) > depth).collect();
            let child_depth = inside.iter().map(|(_, line)| indent(line)).min();
            let is_key =
                |line: &str| line[indent(line)..].strip_prefix(key.as_str()).is_some_and(|rest| rest.starts_with(':'));
            match inside.iter().find(|(_, line)| Some(indent(line)) == child_depth && is_key(line)) {
                Some((number, _)) => (at, depth) = (*number, child_depth),
                None => break,
            }
        }
        Location { file: self.file.clone(), line: at as u32 + 1, column: depth.unwrap_or(0) as u32 + 1 }
    }
}
