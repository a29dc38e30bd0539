//! What merging does to one cluster.

mod among;
mod depends;
mod entry;
mod order;
mod run;

use std::collections::BTreeSet;

use entry::Entry;
use live::api::ApiError;
use live::helm::Release;
use live::predict::{self, Server};
use objects::change::Change;
use objects::release::record::History;
use objects::{Document, ObjectKey, Snapshot};
use outcomes::review::App;

use crate::cluster::Cluster;
use crate::repo::{Repository, Side};
use crate::walk::Survey;
use crate::{stand_in, sync};

pub struct Merge {
    pub change: Change,
    /// What was read of the cluster, with the base's objects standing in for the rest.
    pub snapshot: Snapshot,
    pub apps: Vec<App>,
    /// The objects of the apps that differ, less those of one that did not render at the base.
    pub before: Vec<Document>,
    pub after: Vec<Document>,
}

impl Merge {
    /// `name` is one of [`Survey::clusters`].
    pub fn of(
        survey: &Survey,
        repo: &Repository,
        name: &str,
        cluster: Cluster,
        dry_run: bool,
    ) -> Result<Self, ApiError> {
        let Cluster { snapshot, client, .. } = cluster;
        let (server, tops) = (Server::new(client.as_ref(), dry_run), Side::BOTH.map(|side| repo.top(side)));
        let here = (0..survey.nodes.len()).filter(|at| survey.nodes[*at].cluster == name);
        let mut entries: Vec<_> = here.map(|at| Entry::new(&survey.nodes, at, &tops, &snapshot, &server)).collect();
        for entry in entries.iter_mut().filter(|entry| entry.differs && entry.is_release()) {
            let (namespace, release) = sync::release::storage(&entry.definition.value);
            entry.history = match &client {
                Some(client) => Release::new(&release, namespace).and_then(|release| release.history(client)).ok(),
                None => History::from_snapshot(&snapshot, namespace, &release).ok().flatten(),
            };
        }
        let differing = || entries.iter().filter(|entry| entry.differs);
        let is_known_before =
            |entry: &&Entry<'_>| entry.node.on(Side::Base).is_none_or(|base| base.failure().is_none());
        let [before, after] = [0, 1].map(|side| {
            differing().filter(is_known_before).flat_map(|entry| entry.documents[side].clone()).collect::<Vec<_>>()
        });
        let written: Vec<_> = differing().flat_map(|entry| entry.documents[1].clone()).collect();
        let listed = differing()
            .filter_map(|entry| snapshot.get(&entry.node.key))
            .flat_map(|live| sync::inventory(&live.value()).collect::<Vec<_>>());
        let earlier: BTreeSet<_> = entries
            .iter()
            .flat_map(|entry| entry.keys(Side::Base).into_iter().filter(|_| entry.differs || entry.is_release()))
            .chain(listed)
            .collect();
        let snapshot = predict::read_needed(client.as_ref(), snapshot, &written, earlier)?;
        // A namespace that is new in Git may well be in the cluster, and hold what its apps need.
        let new = differing()
            .filter(is_known_before)
            .flat_map(|entry| entry.keys(Side::Head))
            .filter(|key: &ObjectKey| key.kind != "Namespace");
        let snapshot = stand_in::add(
            snapshot,
            &entries.iter().flat_map(Entry::applied).collect::<Vec<_>>(),
            &new.collect::<Vec<_>>(),
        );
        let (mut change, apps) = server.run(|| run::run(&entries, &snapshot, &server))?;
        server.try_pods(&mut change);
        Ok(Self { change, snapshot, apps, before, after })
    }
}
