//! Parsers for the values of options that `hpa` and `volumes` share.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// `0s`, `90s`, `36h`, `7d`, `2w`.
pub fn span(text: &str) -> Result<Duration, String> {
    let span = if text == "0" { Ok(Span::new()) } else { text.parse::<Span>() };
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.ok_or_else(|| "expected a duration such as 30s, 15m, 36h or 7d".to_owned())
}

/// A duration in whole seconds.
pub fn seconds(text: &str) -> Result<u32, String> {
    let whole = Some(span(text)?).filter(|span| span.subsec_nanos() == 0);
    whole.and_then(|span| span.as_secs().try_into().ok()).ok_or_else(|| "expected whole seconds".to_owned())
}

pub fn positive_seconds(text: &str) -> Result<u32, String> {
    Some(seconds(text)?).filter(|seconds| *seconds > 0).ok_or_else(|| "must be at least 1s".to_owned())
}

/// `NAME=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, value)| !name.trim().is_empty() && !value.trim().is_empty());
    let (name, value) = parts.ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// `30%` or `0.3`.
pub fn share(text: &str) -> Result<f64, String> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    share
        .ok()
        .filter(|share| (0.0..1.0).contains(share))
        .ok_or_else(|| "expected a share below 100%, such as 10%".to_owned())
}
