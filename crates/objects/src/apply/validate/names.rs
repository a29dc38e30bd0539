//! The forms that names, keys and label values must have.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Label,
    /// A label that starts with a letter.
    ServiceName,
    Subdomain,
    /// A label's or annotation's key.
    Qualified,
    LabelValue,
    PortName,
    DataKey,
}

impl Format {
    pub fn objection(self, word: &str) -> Option<String> {
        let is_lower = |word: &str| is_made_of(word, b"-") && !word.bytes().any(|byte| byte.is_ascii_uppercase());
        let is_subdomain = |word: &str| word.split('.').all(is_lower);
        let (prefix, rest) = word.split_once('/').map_or((None, word), |(prefix, rest)| (Some(prefix), rest));
        let (longest, holds, rule) = match self {
            Self::Label => (63, is_lower(word), "must consist of lower case alphanumeric characters or '-'"),
            Self::ServiceName => (
                63,
                is_lower(word) && word.starts_with(char::is_alphabetic),
                "must start with a letter and consist of lower case alphanumeric characters or '-'",
            ),
            Self::Subdomain => {
                (253, is_subdomain(word), "must consist of lower case alphanumeric characters, '-' or '.'")
            }
            Self::Qualified => (
                63,
                is_made_of(rest, b"-_.") && prefix.is_none_or(|prefix| prefix.len() <= 253 && is_subdomain(prefix)),
                "must be an optional DNS subdomain and '/', then alphanumeric characters, '-', '_' or '.'",
            ),
            Self::LabelValue => (
                63,
                word.is_empty() || is_made_of(word, b"-_."),
                "must be empty or consist of alphanumeric characters, '-', '_' or '.'",
            ),
            Self::PortName => (
                15,
                is_lower(word) && word.contains(char::is_alphabetic) && !word.contains("--"),
                "must have a letter, and consist of lower case alphanumeric characters or single hyphens",
            ),
            Self::DataKey => {
                let holds = is_made_of(&format!("a{word}a"), b"-_.") && !matches!(word, "" | ".") && word.len() <= 253;
                let rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'";
                return (!holds || word.starts_with("..")).then(|| rule.to_owned());
            }
        };
        match if self == Self::Qualified { rest } else { word } {
            counted if counted.len() > longest => Some(format!("must be no more than {longest} characters")),
            _ => (!holds).then(|| format!("{rule}, and must start and end with an alphanumeric character")),
        }
    }
}

/// Letters and digits, with `inner` allowed anywhere but at the ends.
fn is_made_of(word: &str, inner: &[u8]) -> bool {
    let bytes = word.as_bytes();
    [bytes.first(), bytes.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(byte))
}
