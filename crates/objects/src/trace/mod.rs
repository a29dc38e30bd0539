//! Traces of load, from CSV as Grafana and spreadsheets export it.
//!
//! What can be read two ways is settled by the rest of the file or by an option, never by a guess.

mod cell;
mod number;
mod pods;
mod table;
mod time;
mod total;

use std::collections::BTreeMap;

use crate::InputError;
use cell::Cell;
pub use number::Decimal;
use pods::{is_total, names_pods};
use table::Table;
pub use time::DateOrder;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    /// Since the Unix epoch.
    pub millis: i64,
    pub value: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub time_column: Option<String>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<Decimal>,
}

/// A CSV with its times read. A column's values are read when it is asked for, so unused ones may hold anything.
#[derive(Debug)]
pub struct Trace {
    file: String,
    columns: Vec<Column>,
    pods: Vec<String>,
    decimal: Option<Decimal>,
    separator: u8,
    /// Whether each row has every column's value.
    is_wide: bool,
    /// What was passed over, for the user to hear of.
    pub notes: Vec<String>,
}

#[derive(Debug)]
struct Column {
    title: String,
    readings: Vec<Reading>,
}

#[derive(Debug)]
struct Reading {
    millis: i64,
    /// Which pod it is of, where each has its own rows.
    pod: usize,
    cell: Cell,
}

/// `*` stands for any text.
fn matches(pattern: &str, title: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == title };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = title.strip_prefix(start).and_then(|title| title.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

/// Letters and digits only, in lower case.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `cpu (cores)` gives `cpu` and `cores`.
fn split_unit(title: &str) -> (&str, &str) {
    let bracketed = title.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
    let percent = || title.contains('%').then_some((title, "%"));
    bracketed.or_else(percent).map_or((title, ""), |(name, unit)| (name.trim(), unit.trim()))
}

/// What is wrong with one cell.
struct Fault<'a> {
    cell: &'a Cell,
    cause: String,
}

impl Fault<'_> {
    fn within(self, file: &str) -> InputError {
        let shown: String = self.cell.text.chars().take(60).collect();
        InputError::new(file, format!("{shown:?} {}", self.cause)).at(self.cell.line, self.cell.column)
    }
}

impl Trace {
    pub fn parse(file: &str, bytes: &[u8], options: &Options) -> Result<Self, InputError> {
        let text = crate::manifest::decode(file, bytes)?;
        let Table { mut titles, time_unit, times, rows, separator, mut notes } =
            Table::read(file, &text, options.time_column.as_deref())?;
        let millis = time::read(&times, &time_unit, options.date_order).map_err(|fault| fault.within(file))?;
        let position = |name: &str| titles.iter().position(|title| plain(title) == name);
        // One row for each series and time.
        let long = ["series", "metric", "name"].into_iter().find_map(position).zip(position("value"));
        // A `name` that most rows lack is a remark, such as a release's name.
        let is_remark = |at: usize| {
            plain(&titles[at]) == "name" && rows.iter().filter(|row| row[at].text.is_empty()).count() * 2 > rows.len()
        };
        let is_label =
            |at: &usize| names_pods(&titles[*at]) && long.is_none_or(|(series, _)| series != *at) && !is_remark(*at);
        let labels: Vec<usize> = (0..titles.len()).filter(is_label).collect();
        let (pods, owners) = pods::of_rows(&rows, &labels).map_err(|fault| fault.within(file))?;
        if let [first, .., last] = &pods[..] {
            notes.push(format!("the rows of {} pods are added up, from {first:?} to {last:?}", pods.len()));
        }
        labels.iter().for_each(|at| titles[*at].clear());
        let series_of = |row: usize| (owners[row], long.map_or("", |(series, _)| rows[row][series].text.as_str()));
        let series: Vec<_> = (0..rows.len()).map(|row| (series_of(row), millis[row])).collect();
        pods::check_others(&titles, &rows, &series).map_err(|fault| fault.within(file))?;

        let mut columns: Vec<Column> = Vec::new();
        let rows = rows.into_iter().zip(millis.into_iter().zip(owners));
        if let Some((series, value)) = long {
            let mut by_title = BTreeMap::<String, Vec<_>>::new();
            for (row, (millis, pod)) in rows {
                let reading = Reading { millis, pod, cell: row[value].clone() };
                by_title.entry(row[series].text.clone()).or_default().push(reading);
            }
            columns.extend(by_title.into_iter().map(|(title, readings)| Column { title, readings }));
        } else {
            columns.extend(titles.into_iter().map(|title| Column { title, readings: Vec::new() }));
            for (row, (millis, pod)) in rows {
                for (column, cell) in columns.iter_mut().zip(row) {
                    column.readings.push(Reading { millis, pod, cell });
                }
            }
        }
        columns.retain(|column| !column.title.is_empty());
        let is_wide = long.is_none() && pods.len() <= 1;
        Ok(Self { file: file.to_owned(), columns, pods, decimal: options.decimal, separator, is_wide, notes })
    }

    pub fn titles(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.title.as_str())
    }

    /// The column with this title, or failing that the one that differs only in case, punctuation or a unit in brackets.
    /// A name with `*` in it finds every column that it fits.
    pub fn find(&self, name: &str) -> Result<Vec<usize>, InputError> {
        if name.contains('*') && self.titles().all(|title| title != name) {
            let fits = |at: &usize| matches(&name.to_lowercase(), &self.columns[*at].title.to_lowercase());
            return Ok((0..self.columns.len()).filter(fits).collect());
        }
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|title| title == name, &|title| plain(title) == plain(name), &|title| {
                plain(split_unit(title).0) == plain(name)
            }];
        for test in tests {
            let matching: Vec<_> = self.titles().enumerate().filter(|(_, title)| test(title)).collect();
            match matching[..] {
                [] => {}
                [(at, _)] => return Ok(vec![at]),
                [(_, first), (_, second), ..] => {
                    let cause = format!(
                        "the columns {first:?} and {second:?} both match {name:?}; rename one, or add them up with --column 'METRIC={first}*'"
                    );
                    return Err(InputError::new(&self.file, cause));
                }
            }
        }
        Ok(Vec::new())
    }

    /// For a column whose title has something in brackets that is no known unit.
    pub fn doubt(&self, column: usize) -> Option<String> {
        let title = &self.columns[column].title;
        let unit = Some(split_unit(title).1).filter(|unit| number::scale(unit).is_none())?;
        Some(format!("{unit:?} in the title {title:?} is no known unit, so its numbers are taken as they stand"))
    }

    /// The total of these columns over all pods, in order of time. `warn` hears of a pod that it lacks for a while.
    pub fn samples(&self, columns: &[usize], warn: impl FnOnce(String)) -> Result<Vec<Sample>, InputError> {
        let columns: Vec<&Column> = columns.iter().map(|at| &self.columns[*at]).collect();
        // Each pod's column may be called a total, as a counter is.
        let (totals, others): (Vec<&Column>, Vec<_>) = columns.iter().partition(|column| is_total(&column.title));
        if let (Some(Column { title, .. }), false) = (totals.first(), others.is_empty()) {
            let cause = format!("the column {title:?} is a total already; name it alone, or leave it out");
            return Err(InputError::new(&self.file, cause));
        }
        let is_sum = columns.len() > 1 || self.pods.len() > 1;
        let (mut names, mut parts) = (Vec::new(), Vec::new());
        for column in &columns {
            // Alone, it leaves a gap that the replay reports.
            if is_sum
                && let Some(Reading { cell, .. }) = column.readings.iter().find(|at| number::is_infinite(&at.cell.text))
            {
                return Err(
                    Fault { cell, cause: "is infinite, so it cannot be added up".to_owned() }.within(&self.file)
                );
            }
            for (pod, part) in self.by_pod(column).map_err(|fault| fault.within(&self.file))? {
                names.push(if self.pods.len() > 1 { &self.pods[pod] } else { &column.title });
                parts.push(part);
            }
        }
        match parts.len() {
            0 => {
                let title = columns.first().map_or("", |column| &column.title);
                Err(InputError::new(&self.file, format!("the column {title:?} has no values")))
            }
            1 => Ok(parts.remove(0)),
            _ => {
                let (totals, holes) = total::sum(&parts, self.is_wide);
                if let Some(first) = holes.iter().min_by_key(|hole| hole.millis) {
                    let time = jiff::Timestamp::from_millisecond(first.millis).unwrap_or_default();
                    let more = if holes.len() > 1 {
                        format!(" (the first of {} such gaps)", holes.len())
                    } else {
                        String::new()
                    };
                    warn(format!(
                        "{:?} has a gap of {} s from {time:.0}{more}; if the pod was running, the total is too low there",
                        names[first.part],
                        first.length / 1000
                    ));
                }
                Ok(totals)
            }
        }
    }

    /// Each pod's values in order of time, without the empty ones.
    fn by_pod<'a>(&'a self, Column { title, readings }: &'a Column) -> Result<Vec<(usize, Vec<Sample>)>, Fault<'a>> {
        let own = readings.iter().map(|reading| &reading.cell);
        let all = self.columns.iter().flat_map(|column| &column.readings).map(|reading| &reading.cell);
        let decimal = self.decimal.map_or_else(|| number::decimal_of(own, all, self.separator), Ok)?;
        let mut pods = BTreeMap::<usize, Vec<_>>::new();
        for Reading { millis, pod, cell } in readings {
            let value =
                number::read(&cell.text, split_unit(title).1, decimal).map_err(|cause| Fault { cell, cause })?;
            pods.entry(*pod).or_default().extend(value.map(|value| (Sample { millis: *millis, value }, cell)));
        }
        pods.retain(|_, read| !read.is_empty());
        pods.into_iter().map(|(pod, read)| Ok((pod, in_order(title, read)?))).collect()
    }
}

/// One pod's samples, or the total's. Two for what is in effect one time are an error.
fn in_order<'a>(title: &str, mut read: Vec<(Sample, &'a Cell)>) -> Result<Vec<Sample>, Fault<'a>> {
    const CURE: &str = "if each row is one pod's, say whose in a column titled `pod`, and they are added up";
    read.sort_by_key(|(sample, _)| sample.millis);
    read.dedup_by_key(|(sample, _)| *sample);
    let (samples, cells): (Vec<Sample>, Vec<&Cell>) = read.into_iter().unzip();
    if let Some(at) = samples.windows(2).position(|pair| pair[0].millis == pair[1].millis) {
        let cause = format!(
            "is a second value of {title:?} for the time on line {}; export times with seconds, and in UTC so that no \
             hour repeats; {CURE}",
            cells[at].line
        );
        return Err(Fault { cell: cells[at + 1], cause });
    }
    if let Some(at) = total::burst(&samples) {
        let (gap, line) = (samples[at].millis - samples[at - 1].millis, cells[at - 1].line);
        let cause =
            format!("comes {gap} ms after the value of {title:?} on line {line}, so they are not totals; {CURE}");
        return Err(Fault { cell: cells[at], cause });
    }
    Ok(samples)
}
