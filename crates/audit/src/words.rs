//! Small pieces of messages.

use std::fmt::Display;

use objects::ObjectKey;
use objects::api::Time;
use sha2::{Digest, Sha256};

pub const DAY: i64 = 86_400;

/// `1 pod`, `2 pods`.
pub fn count<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}

/// `a`, `a and b`, `a, b, c and 2 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > 4 {
        let more = items.split_off(3).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

pub fn seconds_between(then: Time, now: Time) -> i64 {
    (now.as_second() - then.as_second()).max(0)
}

/// `40 seconds`, `3 hours`, `12 days`.
pub fn span(seconds: i64) -> String {
    match seconds {
        ..120 => count(seconds, "second"),
        120..7200 => count(seconds / 60, "minute"),
        7200..172_800 => count(seconds / 3600, "hour"),
        _ => count(seconds / DAY, "day"),
    }
}

/// `Role shop/reader`, `ClusterRole view`.
pub fn in_full(key: &ObjectKey) -> String {
    format!("{} {}{}{}", key.kind, key.namespace, if key.namespace.is_empty() { "" } else { "/" }, key.name)
}

/// The first `bytes` of a SHA-256 over the parts, in hex.
pub fn digest(parts: &[&str], bytes: usize) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    hash[..bytes].iter().map(|byte| format!("{byte:02x}")).collect()
}
