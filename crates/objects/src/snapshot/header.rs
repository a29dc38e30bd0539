//! The `plimsoll` key of a snapshot: what was read, and so where absence means something.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ObjectKey;
use crate::api::Time;

/// The snapshot format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 2;

/// The last minor version of Kubernetes whose differences the model follows.
pub const NEWEST_MINOR: u32 = 37;

/// Kinds are spelt `Pod`, `Deployment.apps`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: u32,
    /// The API server's version, such as `v1.34.3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken: Option<Time>,
    /// Read in full, or known not to be served.
    pub kinds: BTreeSet<String>,
    /// Read in these namespaces only.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub partial: BTreeMap<String, BTreeSet<String>>,
    /// Asked for one by one, as `namespace/name`, or as `*/name` in every namespace.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub named: BTreeMap<String, BTreeSet<String>>,
    /// Refused to the reader, everywhere or outside `partial`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub forbidden: BTreeSet<String>,
    /// Present when literal values were replaced by hashes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub salt: Option<String>,
    /// The minor and patch version to answer for in place of the cluster's own.
    #[serde(skip)]
    pub assumed: Option<(u32, u32)>,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            format: FORMAT,
            kubernetes: None,
            taken: None,
            kinds: BTreeSet::new(),
            partial: BTreeMap::new(),
            named: BTreeMap::new(),
            forbidden: BTreeSet::new(),
            salt: None,
            assumed: None,
        }
    }
}

impl Header {
    pub fn has_all(&self, kind: &str) -> bool {
        self.kinds.contains(kind)
    }

    pub fn has_all_in(&self, kind: &str, namespace: &str) -> bool {
        self.has_all(kind) || self.partial.get(kind).is_some_and(|namespaces| namespaces.contains(namespace))
    }

    /// Whether an object of this name would be in the snapshot, in whatever namespace it is.
    pub fn would_have_anywhere(&self, kind: &str, name: &str) -> bool {
        self.has_all(kind) || self.named.get(kind).is_some_and(|set| set.contains(&format!("*/{name}")))
    }

    /// Whether the object would be in the snapshot if it existed.
    pub fn would_have(&self, key: &ObjectKey) -> bool {
        let kind = key.qualified_kind();
        self.has_all_in(&kind, &key.namespace)
            || self.named.get(kind.as_str()).is_some_and(|set| set.contains(&format!("{}/{}", key.namespace, key.name)))
    }

    /// Major version 1's minor and patch numbers; the reference version when the snapshot does not say.
    pub fn version(&self) -> (u32, u32) {
        let number = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let stated = self.kubernetes.as_deref().and_then(|version| {
            let mut parts = version.split('.').skip(1);
            Some((number(parts.next()?)?, parts.next().and_then(number).unwrap_or(0)))
        });
        self.assumed.or(stated).unwrap_or((34, 3))
    }
}
