//! What a plain YAML scalar means to kubectl, which follows YAML 1.1: `on` is true and `0644` is 420.

use serde_json::Value;

pub fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ if is_not_finite(text) => return Err(format!("{text} is a number that JSON cannot hold; quote it")),
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let bare = if text.starts_with('.') { text.to_owned() } else { text.replace('_', "") };
    integer(&bare).or_else(|| float(bare.parse().ok()?))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { i64::try_from(-i128::from(size)).ok().map(Value::from) } else { Some(size.into()) }
}

/// kubectl sends `1.0` and `1e3` as integers.
pub fn float(number: f64) -> Option<Value> {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        return Some((number as i64).into());
    }
    serde_json::Number::from_f64(number).map(Value::Number)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn resolves_as_kubectl_does() {
        let cases = json!({
            "on": true, "Off": false, "y": true, "yEs": "yEs", "~": null, "0644": 420, "0o17": 15, "0x1F": 31,
            "-0b11": -3, "1_000": 1000, "08": 8, "1e3": 1000, "1.0": 1, "1.10": 1.1, ".5": 0.5, "+1": 1,
            "1234e567": "1234e567", "1.2.3": "1.2.3", "12:30": "12:30", "2026-01-06": "2026-01-06", "=": "=",
            "-": "-", "-inf": "-inf", "+nan": "+nan", "0x": "0x", "500m": "500m", "++1": "++1",
        });
        for (text, expected) in cases.as_object().unwrap() {
            assert_eq!(&super::plain(text).unwrap(), expected, "{text}");
        }
    }
}
