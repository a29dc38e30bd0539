//! Label selectors and node selectors.

use std::fmt;

use serde::Deserialize;

use super::{Labels, views};
use crate::{Name, name};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub enum Operator {
    #[default]
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

views! {
    #[derive(PartialOrd, Ord)]
    pub struct Requirement {
        pub key: Name,
        pub operator: Operator,
        pub values: Vec<Name>,
    }

    /// An empty one matches everything; where the field is optional, an absent one matches nothing.
    pub struct LabelSelector {
        pub match_labels: Labels,
        pub match_expressions: Vec<Requirement>,
    }

    /// Any one term must match.
    pub struct NodeSelector {
        pub node_selector_terms: Vec<NodeSelectorTerm>,
    }

    pub struct NodeSelectorTerm {
        pub match_expressions: Vec<Requirement>,
        pub match_fields: Vec<Requirement>,
    }
}

impl Requirement {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(self.key))
    }

    /// Whether the key's value, or its absence, satisfies this.
    pub fn accepts(&self, value: Option<Name>) -> bool {
        let listed = value.is_some_and(|value| self.values.contains(&value));
        let compared = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => compared().is_some_and(std::cmp::Ordering::is_gt),
            Operator::Lt => compared().is_some_and(std::cmp::Ordering::is_lt),
        }
    }
}

impl LabelSelector {
    pub fn of(labels: Labels) -> Self {
        Self { match_labels: labels, match_expressions: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    /// Every condition in one form, sorted and without repeats, so that selectors that mean the same compare equal.
    pub fn requirements(&self) -> Vec<Requirement> {
        let equal = |(key, value)| Requirement { key, operator: Operator::In, values: vec![value] };
        let mut all: Vec<_> = self.match_labels.iter().map(equal).chain(self.match_expressions.clone()).collect();
        all.sort();
        all.dedup();
        all
    }
}

impl NodeSelector {
    pub fn matches(&self, node_name: Name, labels: &Labels) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(node_name, labels))
    }
}

impl NodeSelectorTerm {
    /// An empty term matches no node.
    pub fn matches(&self, node_name: Name, labels: &Labels) -> bool {
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
            && self.match_fields.iter().all(|requirement| requirement.accepts(Some(node_name)))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (self.key, self.values.iter().map(Name::as_str).collect::<Vec<_>>().join(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.requirements().iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}

/// Reads kubectl's `-l` syntax.
impl std::str::FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut inside_set = false;
        let clauses = text.split(|c| {
            inside_set = (inside_set || c == '(') && c != ')';
            c == ',' && !inside_set
        });
        let read = |clause: &str| {
            read_clause(clause.trim())
                .ok_or_else(|| format!("{clause:?} is not a label selector such as app=web or tier in (a,b)"))
        };
        let match_expressions = clauses.filter(|_| !text.trim().is_empty()).map(read).collect::<Result<_, _>>()?;
        Ok(Self { match_labels: Labels::default(), match_expressions })
    }
}

fn read_clause(clause: &str) -> Option<Requirement> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let (negated, clause) = clause.strip_prefix('!').map_or((false, clause), |rest| (true, rest.trim_start()));
    let (key, rest) = clause.split_at(clause.find(|c| !is_word(c)).unwrap_or(clause.len()));
    let rest = rest.trim();
    let set = |word| rest.strip_prefix(word)?.trim_start().strip_prefix('(')?.strip_suffix(')');
    let (operator, values): (_, Vec<_>) = if rest.is_empty() {
        (if negated { Operator::DoesNotExist } else { Operator::Exists }, Vec::new())
    } else if let Some((operator, list)) =
        set("in").map(|list| (Operator::In, list)).or(set("notin").map(|list| (Operator::NotIn, list)))
    {
        (operator, list.split(',').map(str::trim).collect())
    } else {
        let signs = [
            ("!=", Operator::NotIn),
            ("==", Operator::In),
            ("=", Operator::In),
            (">", Operator::Gt),
            ("<", Operator::Lt),
        ];
        signs.into_iter().find_map(|(sign, operator)| Some((operator, vec![rest.strip_prefix(sign)?.trim()])))?
    };
    let well_formed =
        !key.is_empty() && (!negated || rest.is_empty()) && values.iter().all(|value| value.chars().all(is_word));
    well_formed.then(|| Requirement { key: name(key), operator, values: values.into_iter().map(name).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_applies_kubectl_syntax() {
        let labels: Labels = [(name("app"), name("web")), (name("gen"), name("5"))].into_iter().collect();
        for (text, matches) in [
            ("", true),
            ("app=web", true),
            ("app == web, gen>4", true),
            ("app!=web", false),
            ("app in (db, web),!tier", true),
            ("tier notin (a)", true),
            ("tier", false),
        ] {
            assert_eq!(text.parse::<LabelSelector>().unwrap().matches(&labels), matches, "{text}");
        }
        for text in ["=web", "app in (a", "app=web,", "!app=web", "a=b c"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
