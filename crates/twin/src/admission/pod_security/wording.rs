//! The pieces that the API server's messages are made of.

/// `"a", "b"`, with nothing escaped.
pub fn quoted(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("\"{}\"", item.as_ref())).collect::<Vec<_>>().join(", ")
}

pub fn plural(noun: &str, count: usize) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}

/// `volume "a"` or `volumes "a", "b"`.
pub fn named<S: AsRef<str>>(noun: &str, names: impl IntoIterator<Item = S, IntoIter: ExactSizeIterator>) -> String {
    let names = names.into_iter();
    format!("{} {}", plural(noun, names.len()), quoted(names))
}

pub fn uses(subjects: usize) -> &'static str {
    if subjects == 1 { "uses" } else { "use" }
}
