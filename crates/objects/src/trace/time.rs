//! A column of times: epoch numbers, spreadsheet days, or dates in any usual spelling. One with no zone is in
//! the zone that the title gives, or UTC.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};

use super::{Cell, Fault};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// 1970 and 2100 as spreadsheets count days.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 25_569.0..73_051.0;
/// Korean, Japanese and Chinese spreadsheets put these before the hour.
const HALVES_OF_A_DAY: [(&str, &str); 6] =
    [("오전", "am"), ("오후", "pm"), ("午前", "am"), ("午後", "pm"), ("上午", "am"), ("下午", "pm")];
pub(super) const NOT_A_TIME: &str =
    "is not a date and time, such as 2026-01-05T09:00:00Z or 2026-01-05 10:00 +0100, nor a Unix time";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

impl std::str::FromStr for DateOrder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            "ymd" => Ok(Self::YearFirst),
            _ => Err("expected dmy, mdy or ymd".to_owned()),
        }
    }
}

/// A date whose three numbers may still be in any order.
struct Written {
    parts: [i16; 3],
    /// Known when the year comes first in four digits, or the month is a word.
    order: Option<DateOrder>,
    clock: Time,
    offset: Option<Offset>,
}

fn number(text: &str) -> Option<f64> {
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit());
    text.replacen(',', ".", 1).parse().ok().filter(|number: &f64| is_numeric && number.is_finite())
}

pub(super) fn is_time(text: &str) -> bool {
    number(text).is_some() || Written::parse(text).is_some() || is_clock(text)
}

/// A time of day with no date.
pub(super) fn is_clock(text: &str) -> bool {
    split_clock(text).is_some_and(|(date, clock)| date.is_empty() && clock_and_offset(clock).is_some())
}

fn split_clock(text: &str) -> Option<(&str, &str)> {
    let hour = text[..text.find(':')?].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    Some(text.split_at(hour))
}

fn clock_and_offset(text: &str) -> Option<(Time, Option<Offset>)> {
    let (digits, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len()));
    let fields: Vec<&str> = digits.split(':').collect();
    let (hour, minute, second): (i8, i8, f64) = match fields[..] {
        [hour, minute] => (hour.parse().ok()?, minute.parse().ok()?, 0.0),
        [hour, minute, second] => (hour.parse().ok()?, minute.parse().ok()?, number(second)?),
        _ => return None,
    };
    let rest: String = rest.chars().filter(|c| !c.is_whitespace() && *c != '.').collect::<String>().to_lowercase();
    let (hour, zone) = match (rest.strip_prefix("am"), rest.strip_prefix("pm")) {
        (Some(zone), _) if (1..=12).contains(&hour) => (hour % 12, zone),
        (_, Some(zone)) if (1..=12).contains(&hour) => (hour % 12 + 12, zone),
        _ => (hour, rest.as_str()),
    };
    let clock = Time::new(hour, minute, second as i8, (second.fract() * 1e3).round().min(999.0) as i32 * 1_000_000);
    Some((clock.ok()?, if zone.is_empty() { None } else { Some(offset(zone)?) }))
}

/// Takes lower case with no spaces.
fn offset(zone: &str) -> Option<Offset> {
    let zone = ["z", "utc", "gmt"].into_iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let Some(amount) = zone.strip_prefix(['+', '-']) else { return zone.is_empty().then_some(Offset::UTC) };
    // A name after a numeric offset adds nothing to it.
    let amount = amount.split(|c: char| !c.is_ascii_digit() && c != ':').next()?.replace(':', "");
    let (hours, minutes) = if amount.len() > 2 { amount.split_at(amount.len() - 2) } else { (&amount[..], "0") };
    let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + minutes.parse::<i32>().ok()? * 60;
    Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds }).ok()
}

impl Written {
    fn parse(text: &str) -> Option<Self> {
        let half = HALVES_OF_A_DAY.iter().find(|(word, _)| !text.is_ascii() && text.contains(word));
        let moved = half.map(|(word, half)| format!("{} {half}", text.replace(word, " ")));
        let text = moved.as_deref().unwrap_or(text);
        let (date, (clock, offset)) = match split_clock(text) {
            Some((date, clock)) => (date, clock_and_offset(clock)?),
            None => (text, (Time::midnight(), None)),
        };
        let date = date.strip_suffix(['T', 't']).unwrap_or(date).to_lowercase();
        let named =
            |names: &[&str], word: &str| names.iter().position(|name| word.len() >= 3 && name.starts_with(word));
        let words = date.split(|c: char| !c.is_alphanumeric());
        let words: Vec<&str> =
            words.filter(|word| !["", "at"].contains(word) && named(&WEEKDAYS, word).is_none()).collect();
        let words: [&str; 3] = words.try_into().ok()?;
        let part = |word: &str| named(&MONTHS, word).map_or_else(|| word.parse().ok(), |month| Some(month as i16 + 1));
        let order = match words.map(|word| named(&MONTHS, word).is_some()) {
            [true, false, false] => Some(DateOrder::MonthFirst),
            [false, _, false] if words[0].len() == 4 => Some(DateOrder::YearFirst),
            [false, true, false] => Some(DateOrder::DayFirst),
            [false, false, false] => None,
            _ => return None,
        };
        Some(Self { parts: [part(words[0])?, part(words[1])?, part(words[2])?], order, clock, offset })
    }

    fn millis(&self, order: DateOrder, zone: Offset) -> Option<i64> {
        let [first, second, third] = self.parts;
        let (year, month, day) = match self.order.unwrap_or(order) {
            DateOrder::DayFirst => (third, second, first),
            DateOrder::MonthFirst => (third, first, second),
            DateOrder::YearFirst => (first, second, third),
        };
        let date = Date::new(if year < 100 { year + 2000 } else { year }, month.try_into().ok()?, day.try_into().ok()?);
        let time = TimeZone::fixed(self.offset.unwrap_or(zone)).to_timestamp(date.ok()?.to_datetime(self.clock));
        Some(time.ok()?.as_millisecond())
    }
}

/// Each cell as milliseconds since the epoch. `unit` is what the title has in brackets: a unit or a zone.
pub(super) fn read<'a>(cells: &'a [Cell], unit: &str, order: Option<DateOrder>) -> Result<Vec<i64>, Fault<'a>> {
    let zone = offset(&unit.replace(' ', "")).unwrap_or(Offset::UTC);
    if cells.first().is_some_and(|cell| number(&cell.text).is_some()) {
        let compact: Option<Vec<i64>> = cells.iter().map(|cell| compact(&cell.text, zone)).collect();
        return compact.map_or_else(|| read_numbers(cells, unit, zone), Ok);
    }
    let parse = |cell: &'a Cell| {
        let text = cell.text.as_str();
        let cause = if is_clock(text) { "has no date" } else { NOT_A_TIME };
        Written::parse(text).ok_or_else(|| Fault { cell, cause: cause.to_owned() })
    };
    let written: Vec<Written> = cells.iter().map(parse).collect::<Result<_, _>>()?;
    let in_order = |order| -> Result<Vec<i64>, usize> {
        written.iter().enumerate().map(|(at, date)| date.millis(order, zone).ok_or(at)).collect()
    };
    let orders = match order {
        Some(order) => vec![order],
        None if written.iter().all(|date| date.order.is_some()) => vec![DateOrder::YearFirst],
        None => vec![DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst],
    };
    let readings: Vec<_> = orders.into_iter().map(in_order).collect();
    let mut possible = readings.iter().flatten();
    let Some(first) = possible.next() else {
        let furthest = readings.iter().filter_map(|reading| reading.as_ref().err()).max().copied().unwrap_or(0);
        let cause = "is not a date, or not in the order of the dates above it".to_owned();
        return Err(Fault { cell: &cells[furthest], cause });
    };
    match possible.find_map(|other| first.iter().zip(other).position(|(a, b)| a != b)) {
        None => Ok(first.clone()),
        Some(at) => {
            let cause = "is ambiguous; say which way it is written with --date-order dmy, mdy or ymd".to_owned();
            Err(Fault { cell: &cells[at], cause })
        }
    }
}

/// `20260105090000`, which as a Unix time would be centuries off.
fn compact(text: &str, zone: Offset) -> Option<i64> {
    let format = if text.len() == 12 { "%Y%m%d%H%M" } else { "%Y%m%d%H%M%S" };
    let text = Some(text).filter(|text| text.starts_with("20") && matches!(text.len(), 12 | 14))?;
    Some(zone.to_timestamp(DateTime::strptime(format, text).ok()?).ok()?.as_millisecond())
}

fn millis_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" => 1e-6,
        "us" | "µs" => 1e-3,
        "ms" | "millis" | "milliseconds" => 1.0,
        "m" | "min" | "mins" | "minutes" => 6e4,
        "h" | "hr" | "hrs" | "hours" => 3.6e6,
        "d" | "days" => 8.64e7,
        _ => return None,
    })
}

fn read_numbers<'a>(cells: &'a [Cell], unit: &str, zone: Offset) -> Result<Vec<i64>, Fault<'a>> {
    let parse = |cell: &'a Cell| {
        let text = cell.text.as_str();
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, ""));
        let exponent: usize = exponent.parse().unwrap_or(0);
        let cause = match number(text) {
            Some(number) if exponent < 9 || digits.len() > 10 => return Ok(number),
            Some(_) => "has lost digits; format the column as a whole number and export it again",
            None => "is not a number, as the times above it are",
        };
        Err(Fault { cell, cause: cause.to_owned() })
    };
    let numbers: Vec<f64> = cells.iter().map(parse).collect::<Result<_, _>>()?;
    let is_fine = numbers.windows(2).any(|pair| (pair[0] - pair[1]).abs() < 0.5 && pair[0] != pair[1]);
    let in_days = is_fine
        && millis_in(unit).is_none_or(|_| unit.starts_with('d'))
        && numbers.iter().all(|number| SPREADSHEET_DAYS.contains(number));
    // Any date between 1973 and 5138 has a different number of digits in each unit.
    let millis = |number: f64| match number {
        _ if in_days => ((number - SPREADSHEET_DAYS.start) * 86_400.0 - f64::from(zone.seconds())).round() * 1e3,
        _ if let Some(factor) = millis_in(unit) => number * factor,
        ..1e11 => number * 1e3,
        ..1e14 => number,
        ..1e17 => number / 1e3,
        _ => number / 1e6,
    };
    let checked = |(number, cell): (f64, _)| {
        let millis = millis(number).round() as i64;
        jiff::Timestamp::from_millisecond(millis)
            .map(|_| millis)
            .map_err(|_| Fault { cell, cause: NOT_A_TIME.to_owned() })
    };
    numbers.iter().copied().zip(cells).map(checked).collect()
}
