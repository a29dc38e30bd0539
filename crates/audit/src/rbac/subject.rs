//! Who a binding names.

use std::fmt;

use objects::{Name, name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    User(Name),
    Group(Name),
    ServiceAccount { namespace: Name, name: Name },
}

impl Subject {
    /// A ServiceAccount can be named by its user name too.
    pub fn user(username: &str) -> Self {
        match username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
            Some((namespace, account)) => Self::ServiceAccount { namespace: name(namespace), name: name(account) },
            None => Self::User(name(username)),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::User(_) => "User",
            Self::Group(_) => "Group",
            Self::ServiceAccount { .. } => "ServiceAccount",
        }
    }

    pub fn name(&self) -> Name {
        let (Self::User(name) | Self::Group(name) | Self::ServiceAccount { name, .. }) = self;
        *name
    }

    /// The namespace of a ServiceAccount, or of the group of all those in one namespace.
    pub fn namespace(&self) -> Option<Name> {
        match self {
            Self::ServiceAccount { namespace, .. } => Some(*namespace),
            Self::Group(group) => group.strip_prefix("system:serviceaccounts:").map(name),
            Self::User(_) => None,
        }
    }

    /// The groups that the API server adds when it authenticates this subject, or any member of it.
    pub fn implied_groups(&self) -> Vec<Name> {
        match (self, self.namespace()) {
            (Self::User(user), _) if user == "system:anonymous" => vec![name("system:unauthenticated")],
            (Self::Group(group), _) if group == "system:unauthenticated" => Vec::new(),
            (_, Some(namespace)) => {
                [&format!("system:serviceaccounts:{namespace}"), "system:serviceaccounts", "system:authenticated"]
                    .map(name)
                    .into()
            }
            _ => vec![name("system:authenticated")],
        }
    }
}

/// `User ada`, `ServiceAccount shop/api`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ServiceAccount { namespace, name } => write!(f, "ServiceAccount {namespace}/{name}"),
            _ => write!(f, "{} {}", self.kind(), self.name()),
        }
    }
}

/// Reads `user:NAME`, `group:NAME`, `serviceaccount:NAMESPACE/NAME` (or `sa:`), or a user name.
impl std::str::FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (prefix, rest) = text.split_once([':', '/']).unwrap_or_default();
        let subject = match prefix.to_lowercase().as_str() {
            "user" => Some(Self::user(rest)),
            "group" => Some(Self::Group(name(rest))),
            "sa" | "serviceaccount" => rest
                .split_once(['/', ':'])
                .map(|(namespace, account)| Self::ServiceAccount { namespace: name(namespace), name: name(account) }),
            _ => Some(Self::user(text)),
        };
        subject
            .filter(|subject| !subject.name().is_empty())
            .ok_or_else(|| "expected user:NAME, group:NAME or serviceaccount:NAMESPACE/NAME".to_owned())
    }
}
