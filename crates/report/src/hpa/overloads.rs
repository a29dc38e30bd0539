//! When a replay is overloaded. On a plot of a week a few minutes are a hairline, so each gets a mark and its time.

use std::cmp::Reverse;
use std::ops::Range;

use hpa::Load;

use super::words::span;
use crate::text::count;

const LEAST_WIDTH: f64 = 8.0;
/// The room that a label takes.
const LABEL_WIDTH: f64 = 150.0;
const MOST_MARKS: usize = 200;
const MOST_LISTED: usize = 10;

#[derive(Default)]
pub(super) struct Overloads {
    pub marks: Vec<Mark>,
    /// The longest, in a sentence; empty when there is none.
    pub listed: String,
}

pub(super) struct Mark {
    pub x: f64,
    pub width: f64,
    pub about: String,
    /// Where `about` is written, if there is room for it.
    pub label_at: Option<f64>,
}

impl Overloads {
    /// For a plot that is `across` wide.
    pub fn of(load: &Load, across: f64, is_over: impl Fn(usize) -> bool) -> Self {
        let mut all: Vec<Range<usize>> = Vec::new();
        for sync in (0..load.syncs).filter(|sync| is_over(*sync)) {
            match all.last_mut() {
                Some(last) if last.end == sync => last.end += 1,
                _ => all.push(sync..sync + 1),
            }
        }
        all.sort_by_key(|syncs| Reverse(syncs.len()));
        let x = |sync: usize| sync as f64 / load.syncs as f64 * across;
        let mut marks: Vec<Mark> = Vec::new();
        for syncs in all.iter().take(MOST_MARKS) {
            let middle = f64::midpoint(x(syncs.start), x(syncs.end)).round();
            let width = (x(syncs.end) - x(syncs.start)).max(LEAST_WIDTH).round();
            let at = middle.clamp(LABEL_WIDTH / 4.0, across - LABEL_WIDTH / 4.0);
            let has_room = marks.iter().filter_map(|mark| mark.label_at).all(|other| (other - at).abs() >= LABEL_WIDTH);
            marks.push(Mark {
                x: middle - width / 2.0,
                width,
                about: when(load, syncs),
                label_at: has_room.then_some(at),
            });
        }
        let longest = marks.iter().take(MOST_LISTED).map(|mark| mark.about.as_str()).collect::<Vec<_>>().join("; ");
        let listed = match all.len() {
            0 => String::new(),
            1 => format!("Overloaded once (UTC): {longest}."),
            times => format!(
                "Overloaded {}, the longest first (UTC): {longest}{}",
                count(times, "time"),
                if times > MOST_LISTED { "; …" } else { "." }
            ),
        };
        Self { marks, listed }
    }
}

/// `Jan 5 14:32 for 3m`.
fn when(load: &Load, syncs: &Range<usize>) -> String {
    let start =
        jiff::Timestamp::from_second(load.start.as_second() + load.seconds(syncs.start) as i64).unwrap_or(load.start);
    format!("{} for {}", start.strftime("%b %-d %H:%M"), span(load.seconds(syncs.len())))
}
