//! Kubernetes quantities (`250m`, `1.5Gi`, `6e9`) as exact integers.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

const NANO: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Far above any real amount, and low enough that sums of quantities cannot overflow.
const MAX_NANOS: i128 = 10i128.pow(32);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// Compares by amount; the notation only decides how it prints.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity; write a number with an optional suffix, such as 250m, 2 or 512Mi")]
pub struct BadQuantity(pub String);

impl Quantity {
    pub fn from_milli(milli: i64) -> Self {
        Self { nanos: i128::from(milli) * 1_000_000, notation: Notation::Decimal }
    }

    pub fn from_units(units: i64) -> Self {
        Self { nanos: i128::from(units) * NANO, notation: Notation::Decimal }
    }

    /// Thousandths, rounded away from zero.
    pub fn milli(self) -> i64 {
        self.scaled(1_000_000)
    }

    /// Whole units, rounded away from zero.
    pub fn units(self) -> i64 {
        self.scaled(NANO)
    }

    pub fn as_f64(self) -> f64 {
        self.nanos as f64 / NANO as f64
    }

    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }

    /// Rounded up to thousandths, as the API server stores resource lists.
    #[must_use]
    pub fn rounded_to_milli(self) -> Self {
        Self { nanos: divide_away_from_zero(self.nanos, 1_000_000) * 1_000_000, ..self }
    }

    #[must_use]
    pub fn times(self, factor: i64) -> Self {
        Self { nanos: self.nanos.saturating_mul(factor.into()).clamp(-MAX_NANOS, MAX_NANOS), ..self }
    }

    fn scaled(self, unit: i128) -> i64 {
        divide_away_from_zero(self.nanos, unit).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

fn divide_away_from_zero(amount: i128, unit: i128) -> i128 {
    amount / unit + (amount % unit).signum()
}

impl std::ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self { nanos: (self.nanos + other.nanos).clamp(-MAX_NANOS, MAX_NANOS), notation }
    }
}

impl std::ops::Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self { nanos: -other.nanos, ..other }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl std::hash::Hash for Quantity {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}

/// The notation, and the powers of ten and of two, that a suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, i64, u32)> {
    if let Some(step) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, step as i64 * 3 - 9, 0));
    }
    if let Some(step) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, 0, step as u32 * 10));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((Notation::Exponent, exponent.into(), 0))
}

impl FromStr for Quantity {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let bad = || BadQuantity(text.chars().take(60).collect());
        let trimmed = text.trim();
        let unsigned = trimmed.strip_prefix(['-', '+']).unwrap_or(trimmed);
        let number_end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(number_end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return Err(bad());
        }
        let (notation, tens, twos) = read_suffix(suffix).ok_or_else(bad)?;

        // Digits past the twentieth only decide whether to round up.
        let (mut digits, mut power, mut inexact) = (0i128, tens + 9 - fraction.len() as i64, false);
        for digit in whole.bytes().chain(fraction.bytes()).map(|byte| i128::from(byte - b'0')) {
            if digits < 10i128.pow(19) {
                digits = digits * 10 + digit;
            } else {
                power += 1;
                inexact |= digit != 0;
            }
        }
        let digits = (digits + i128::from(inexact)) << twos;
        let scale = u32::try_from(power.unsigned_abs()).ok().and_then(|power| 10i128.checked_pow(power));
        let mut nanos = match scale {
            _ if digits == 0 => 0,
            Some(scale) if power < 0 => divide_away_from_zero(digits, scale),
            Some(scale) => digits.saturating_mul(scale).min(MAX_NANOS),
            None if power < 0 => 1,
            None => MAX_NANOS,
        };
        if notation == Notation::Binary {
            nanos = nanos.min(i128::from(i64::MAX) * NANO);
        }
        let nanos = nanos.min(MAX_NANOS);
        Ok(Self { nanos: if trimmed.starts_with('-') { -nanos } else { nanos }, notation })
    }
}

/// The API server's canonical spelling: no fraction, and the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut amount: i128, base: i128, steps: usize| {
            let mut step = 0;
            while step + 1 < steps && amount % base == 0 {
                amount /= base;
                step += 1;
            }
            (amount, step)
        };
        if self.nanos == 0 {
            return f.write_str("0");
        }
        if self.notation == Notation::Binary && self.nanos % NANO == 0 && self.nanos.abs() >= 1024 * NANO {
            let (amount, step) = reduce(self.nanos / NANO, 1024, BINARY_SUFFIXES.len());
            return write!(f, "{amount}{}", BINARY_SUFFIXES[step]);
        }
        let (amount, step) = reduce(self.nanos, 1000, DECIMAL_SUFFIXES.len());
        match (self.notation, step as i32 * 3 - 9) {
            (Notation::Exponent, exponent) if exponent != 0 => write!(f, "{amount}e{exponent}"),
            _ => write!(f, "{amount}{}", DECIMAL_SUFFIXES[step]),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyScalar;

        impl Visitor<'_> for AnyScalar {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 250m, 2 or 512Mi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(AnyScalar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn amounts_round_up() {
        for (text, milli, units) in [
            ("250m", 250, 1),
            ("0.25", 250, 1),
            ("1.5Gi", 1_610_612_736_000, 1_610_612_736),
            ("6e9", 6_000_000_000_000, 6_000_000_000),
            ("1n", 1, 1),
            ("1e-400", 1, 1),
            ("-1500m", -1500, -2),
            (".5", 500, 1),
            ("1e400", i64::MAX, i64::MAX),
        ] {
            assert_eq!((parse(text).milli(), parse(text).units()), (milli, units), "{text}");
        }
    }

    #[test]
    fn prints_as_the_api_server_stores() {
        for (text, canonical) in [
            ("1000m", "1"),
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("2000", "2k"),
            ("60e8", "6e9"),
            ("0Mi", "0"),
        ] {
            assert_eq!(parse(text).to_string(), canonical);
        }
    }

    #[test]
    fn refuses_what_is_not_a_quantity() {
        for text in ["", "Mi", "1GB", "1.2.3", "1 Gi", "1e", "five", "1K"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
