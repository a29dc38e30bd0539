//! What helm is asked to do: install, upgrade or roll back, and with which flags.

use super::record::{History, Record};
use super::templates::Rendered;
use crate::apply::{Applier, Merge};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Install,
    Upgrade,
    Rollback,
}

impl Kind {
    pub(super) fn events(self) -> [&'static str; 2] {
        match self {
            Self::Install => ["pre-install", "post-install"],
            Self::Upgrade => ["pre-upgrade", "post-upgrade"],
            Self::Rollback => ["pre-rollback", "post-rollback"],
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Operation<'a> {
    pub kind: Kind,
    /// The revision that helm would store: its manifest, its hooks and its apply method.
    pub target: &'a Record,
    /// `None` when the release's records are not known.
    pub history: Option<&'a History>,
    /// The chart's `crds/`.
    pub crds: &'a str,
    /// `None` for a manifest that is taken from a record.
    pub rendered: Option<&'a Rendered>,
    pub create_namespace: bool,
    pub no_hooks: bool,
    pub take_ownership: bool,
    pub force_replace: bool,
    pub force_conflicts: bool,
    /// Its name in `managedFields`.
    pub manager: &'static str,
}

impl<'a> Operation<'a> {
    /// With none of helm's flags.
    pub fn new(kind: Kind, target: &'a Record, history: Option<&'a History>) -> Self {
        Self {
            kind,
            target,
            history,
            crds: "",
            rendered: None,
            create_namespace: false,
            no_hooks: false,
            take_ownership: false,
            force_replace: false,
            force_conflicts: false,
            manager: Applier::HELM.manager,
        }
    }

    /// The revision whose manifest helm compares with.
    pub(super) fn base(&self) -> Option<&Record> {
        match self.kind {
            Kind::Install => None,
            Kind::Upgrade => self.history?.base(),
            Kind::Rollback => self.history?.latest(),
        }
    }

    /// For hooks, which the flags that force do not reach.
    pub(super) fn unforced_applier(&self) -> Applier {
        let applier = if self.target.server_side { Applier::HELM_SERVER_SIDE } else { Applier::HELM };
        Applier { manager: self.manager, ..applier }
    }

    pub(super) fn applier(&self) -> Applier {
        let mut applier = self.unforced_applier();
        if self.force_replace {
            applier.merge = Merge::Replace;
        } else if let Merge::ServerSide { force } = &mut applier.merge {
            *force = self.force_conflicts;
        }
        applier
    }
}
