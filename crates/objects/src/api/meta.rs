//! Object metadata and the scalar types that several kinds share.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::{Labels, views};
use crate::{Name, Uid, name};

pub type Time = jiff::Timestamp;

views! {
    /// `N` is how the name is held: a pod owns its own, and the rest are interned.
    pub struct Meta<N = Name> {
        pub name: N,
        pub namespace: Name,
        pub uid: Uid,
        pub generation: i64,
        pub labels: Labels,
        /// Only those that some answer reads (see `is_consulted`); the full JSON has the rest.
        #[serde(deserialize_with = "consulted_annotations")]
        pub annotations: Labels,
        pub creation_timestamp: Option<Time>,
        pub deletion_timestamp: Option<Time>,
        #[serde(rename = "ownerReferences", deserialize_with = "controlling_owner")]
        pub controller: Option<OwnerReference>,
    }

    #[derive(Copy)]
    pub struct OwnerReference {
        pub api_version: Name,
        pub kind: Name,
        pub name: Name,
        pub uid: Uid,
        pub controller: bool,
    }

    #[derive(Copy)]
    pub struct Condition {
        #[serde(rename = "type")]
        pub kind: Name,
        pub status: Name,
        pub reason: Name,
        pub last_transition_time: Option<Time>,
    }

    /// An object of which only the presence matters.
    pub struct Present {}
}

pub const ARGO_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";

/// Annotations are large and mostly free text, so a pod's are dropped unless they have a meaning here.
fn is_consulted(key: &str) -> bool {
    const PREFIXES: [&str; 14] = [
        ARGO_ANNOTATION,
        "plimsoll.dev/",
        "controller.kubernetes.io/",
        "deployment.kubernetes.io/",
        "kubernetes.io/config.mirror",
        "meta.helm.sh/",
        "pv.kubernetes.io/",
        "volume.kubernetes.io/",
        "volume.beta.kubernetes.io/",
        "storage.alpha.kubernetes.io/",
        "storageclass.kubernetes.io/",
        "storageclass.beta.kubernetes.io/",
        "scheduler.alpha.kubernetes.io/",
        "karpenter.sh/do-not-disrupt",
    ];
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// The other keys are not interned: some name a pod or a container's run.
struct ConsultedKey(Option<Name>);

impl<'de> Deserialize<'de> for ConsultedKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Key;

        impl Visitor<'_> for Key {
            type Value = ConsultedKey;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, key: &str) -> Result<ConsultedKey, E> {
                Ok(ConsultedKey(is_consulted(key).then(|| name(key))))
            }
        }

        deserializer.deserialize_str(Key)
    }
}

fn consulted_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    struct Consulted;

    impl<'de> Visitor<'de> for Consulted {
        type Value = Labels;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Labels, A::Error> {
            let mut kept = Labels::default();
            while let Some(ConsultedKey(key)) = entries.next_key()? {
                if let Some(key) = key {
                    kept.insert(key, entries.next_value()?);
                } else {
                    entries.next_value::<de::IgnoredAny>()?;
                }
            }
            Ok(kept)
        }
    }

    deserializer.deserialize_map(Consulted)
}

fn controlling_owner<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<OwnerReference>, D::Error> {
    let owners = smallvec::SmallVec::<[OwnerReference; 1]>::deserialize(deserializer)?;
    Ok(owners.into_iter().find(|owner| owner.controller))
}

impl OwnerReference {
    pub fn key(&self, namespace: Name) -> crate::ObjectKey {
        let group = name(crate::key::group_of(&self.api_version));
        crate::ObjectKey { group, kind: self.kind, namespace, name: self.name }
    }
}

/// `2` or `25%`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum IntOrPercent {
    Int(u32),
    Percent(u32),
}

impl IntOrPercent {
    pub fn rounded_up(self, total: u32) -> u32 {
        self.scaled(total, 99)
    }

    pub fn rounded_down(self, total: u32) -> u32 {
        self.scaled(total, 0)
    }

    fn scaled(self, total: u32, bias: u64) -> u32 {
        match self {
            Self::Int(count) => count,
            Self::Percent(share) => {
                u32::try_from((u64::from(share) * u64::from(total) + bias) / 100).unwrap_or(u32::MAX)
            }
        }
    }
}

impl std::str::FromStr for IntOrPercent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(share) => share.parse().map(Self::Percent),
            None => text.parse().map(Self::Int),
        }
        .map_err(|_| format!("{text:?} is neither a count nor a percentage such as 25%"))
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

impl<'de> Deserialize<'de> for IntOrPercent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}
