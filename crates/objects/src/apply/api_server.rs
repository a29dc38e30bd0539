//! What a live API server can be asked while a change is worked out. Its word overrules the model's.

use serde_json::Value;

use crate::ObjectKey;

pub trait ApiServer {
    fn serves(&self, api_version: &str, kind: &str) -> Served;
    /// Runs validation and admission, and stores nothing.
    fn dry_run(&self, request: &Request<'_>) -> Answer;
    /// Whether a webhook or a policy may look at a write to this object, and so refuse one that changes nothing.
    fn reviews_updates(&self, _: &ObjectKey) -> bool {
        false
    }
    /// Whether it is asked with the credentials that will apply the change.
    fn is_deployer(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Served {
    Namespaced,
    ClusterWide,
    No,
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub enum Request<'a> {
    /// `strict` refuses unknown fields.
    Create {
        object: &'a Value,
        strict: bool,
    },
    MergePatch {
        object: &'a Value,
        patch: &'a Value,
        strict: bool,
    },
    /// Server-side apply.
    Apply {
        object: &'a Value,
        manager: &'a str,
        force: bool,
    },
}

#[derive(Debug, Clone)]
pub enum Answer {
    Stored {
        object: Value,
        warnings: Vec<String>,
    },
    /// By validation, a schema, a policy, a webhook or another field manager.
    Refused(String),
    /// A quota has no room for it now.
    OverQuota(String),
    /// A node port or a cluster IP is taken now.
    Taken(String),
    /// A role or a binding grants what these credentials lack.
    NotHeld(String),
    /// The dry run says nothing about the object, for this reason.
    Inconclusive(String),
    NotAsked,
}

/// For a snapshot.
pub struct Offline;

impl ApiServer for Offline {
    fn serves(&self, _: &str, _: &str) -> Served {
        Served::Unknown
    }

    fn dry_run(&self, _: &Request<'_>) -> Answer {
        Answer::NotAsked
    }
}
