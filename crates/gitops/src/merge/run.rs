//! Writes every app that differs, in order, as one change.

use std::collections::BTreeMap;

use objects::apply::json::text;
use objects::apply::{ApiServer, Writer};
use objects::change::{Change, NotChecked, Rejection};
use objects::{ObjectKey, Snapshot};
use outcomes::review::App;
use twin::plan::EditKind;

use super::among::Among;
use super::depends;
use super::entry::Entry;
use super::order::{self, Links};
use crate::apps::AppKind;
use crate::failure::Failure;
use crate::repo::Side;
use crate::sync::{self, Sync};

struct Run<'a> {
    entries: &'a [Entry<'a>],
    links: Vec<Links>,
    writer: Writer<'a>,
    change: Change,
    /// By entry: the app, the steps that it comes after, and those that end it.
    done: BTreeMap<usize, (App, Vec<usize>, Vec<usize>)>,
}

pub fn run(entries: &[Entry<'_>], snapshot: &Snapshot, server: &dyn ApiServer) -> (Change, Vec<App>) {
    let mut run = Run {
        entries,
        links: order::links(entries),
        writer: Writer::new(snapshot, server),
        change: Change::default(),
        done: BTreeMap::new(),
    };
    // An app that deploys to another cluster is followed there.
    run.change.followed = entries.iter().take(1).flat_map(|entry| entry.all).map(|node| node.key).collect();
    for at in order::sorted(&run.links) {
        run.add(at);
    }
    run.change.not_checked.sort();
    run.change.not_checked.dedup();
    let is_listed = |at: &usize, app: &App| {
        !entries[*at].node.kind.only_lists()
            || !app.unknowns.is_empty()
            || run.change.rejections.iter().any(|rejection| rejection.object == Some(app.key))
    };
    let apps = run.done.iter().filter(|(at, (app, ..))| is_listed(at, app)).map(|(_, (app, ..))| app.clone()).collect();
    (run.change, apps)
}

impl Run<'_> {
    fn ends(&self, at: usize) -> Vec<usize> {
        // A Kustomization that waits is ready only when the apps that it renders are.
        let waits = self.entries[at].definition.value["spec"]["wait"] == true;
        let all = [at].into_iter().chain(self.links[at].children.iter().copied().filter(|_| waits));
        all.filter_map(|one| self.done.get(&one)).flat_map(|(.., ends)| ends.clone()).collect()
    }

    fn start(&self, at: usize) -> Vec<usize> {
        let (links, key) = (&self.links[at], self.entries[at].node.key);
        let mut after: Vec<_> = links.needs.iter().flat_map(|need| self.ends(*need)).collect();
        after.extend(
            links.takes_from.iter().filter_map(|other| self.done.get(other)).flat_map(|(.., ends)| ends.clone()),
        );
        for (parent, own_start, _) in links.parents.iter().filter_map(|parent| self.done.get(parent)) {
            // It starts as its parent applies it, or at once if that leaves it as it is.
            let alters_it = |edit: &objects::change::Edit| {
                edit.key == key
                    && edit.before.as_ref().map(|live| &live["spec"]) != edit.after.as_ref().map(|new| &new["spec"])
            };
            let step = self.change.steps[parent.steps.clone()].iter().find(|step| step.edits.iter().any(alters_it));
            after.extend(
                step.map_or(if self.entries[at].node.kind.is_own() { own_start } else { &[][..] }, |step| &step.after),
            );
        }
        after.sort_unstable();
        after.dedup();
        after
    }

    /// Whether what rendered its definition at the base deletes that.
    fn is_pruned(&self, at: usize) -> bool {
        let node = self.entries[at].node;
        let parent =
            node.on(Side::Base).and_then(|base| self.entries.iter().find(|entry| Some(entry.at) == base.parent));
        let is_gone = node.on(Side::Head).is_none();
        match parent.map(|parent| (parent.node.kind, parent)) {
            None => is_gone,
            Some((AppKind::Helmfile, _)) => false,
            Some((AppKind::ApplicationSet, set)) => {
                let is_kept = set.node.on(Side::Head).is_none()
                    && self.done.values().any(|(app, ..)| app.key == set.node.key && app.edit != EditKind::Deleted);
                is_gone
                    && !is_kept
                    && !matches!(
                        text(&set.definition.value["spec"]["syncPolicy"]["applicationsSync"]),
                        "create-only" | "create-update"
                    )
            }
            Some(_) => self.change.edits().any(|edit| edit.key == node.key && edit.after.is_none()),
        }
    }

    fn add(&mut self, at: usize) {
        let entry = &self.entries[at];
        let node = entry.node;
        let (after, is_pruned) = (self.start(at), entry.differs && self.is_pruned(at));
        let mut app = App {
            tool: node.kind.tool(&entry.definition.value),
            key: node.key,
            edit: EditKind::Unchanged,
            unknowns: Vec::new(),
            steps: 0..0,
            objects: &entry.keys(Side::Base) | &entry.keys(Side::Head),
            on_failure: None,
        };
        let mut sync = Sync {
            writer: &mut self.writer,
            key: node.key,
            base: entry.state(Side::Base),
            history: entry.history.as_ref(),
            change: Change::default(),
            ends: Vec::new(),
            on_failure: None,
        };
        if entry.differs {
            app.edit = write(&mut sync, entry, is_pruned, &mut app.unknowns);
        } else if let Some(failure) = node.latest().failure() {
            app.unknowns.push(failure.reason());
        } else if let Some(state) = entry.state(Side::Head).filter(|_| app.tool == objects::config::Tool::Helmfile) {
            sync.change.notes = sync::release::hand_edits(sync.writer, state);
        }
        let Sync { change: mut own, on_failure, .. } = sync;
        // What holds a stand-in for a value may be refused for that alone.
        let holds_stand_in = |key: Option<ObjectKey>| {
            entry.documents[1].iter().any(|document| {
                Some(ObjectKey::of(&document.value)) == key
                    && sync::has_hidden(&document.value)
                    && document.value["kind"] != "Secret"
            })
        };
        for rejection in own.rejections.extract_if(.., |rejection| holds_stand_in(rejection.object)) {
            app.unknowns.push(format!(
                "it holds a value that is encrypted or was not read, and with a stand-in for that: {}",
                rejection.message
            ));
        }
        own.rejections.iter_mut().for_each(|rejection| _ = rejection.object.get_or_insert(node.key));
        own.notes.iter_mut().for_each(|note| _ = note.object.get_or_insert(node.key));
        let earlier: Vec<_> = self.done.values().map(|(app, ..)| app).collect();
        let among = Among { entries: self.entries, at, snapshot: self.writer.snapshot, change: &self.change, earlier };
        own.notes.extend(among.warnings(&own));
        depends::check(self.entries, &self.links, at, self.writer.snapshot, &mut own, &mut app.unknowns);
        app.objects.extend(own.edits().map(|edit| edit.key));
        let first = self.change.steps.len();
        let ends = self.change.append(own, &after);
        (app.steps, app.on_failure) = (first..self.change.steps.len(), on_failure);
        self.done.insert(at, (app, after, ends));
    }
}

fn write(sync: &mut Sync<'_, '_>, entry: &Entry<'_>, is_pruned: bool, unknowns: &mut Vec<String>) -> EditKind {
    let node = entry.node;
    let is_uninstalled = entry.definition.value["spec"]["installed"] == false;
    let head = node.on(Side::Head).filter(|_| !is_uninstalled);
    if is_pruned || is_uninstalled {
        match (sync.base.take(), node.on(Side::Base).and_then(|base| base.failure())) {
            (Some(base), _) => {
                sync.base = Some(base);
                sync::delete(sync, node.kind, base);
                (sync.base, sync.history) = (None, None);
            }
            (None, Some(failure)) => unknowns.push(format!("what goes with it: {}", failure.reason())),
            (None, None) => return EditKind::Unchanged,
        }
    }
    let Some(head) = head else {
        if node.kind == AppKind::Release && !is_uninstalled {
            sync.warn(
                "kept",
                &entry.definition,
                "",
                "it is no longer in the helmfile, but stays installed; `installed: false` uninstalls it",
            );
        }
        return if is_pruned || is_uninstalled { EditKind::Deleted } else { EditKind::Unchanged };
    };
    let base = node.on(Side::Base);
    let was_broken = base.is_some_and(|base| base.failure().is_some());
    match (entry.state(Side::Head), head.failure()) {
        (Some(state), _) => {
            sync::apply(sync, node.kind, state);
            sync.change.not_checked.extend(was_broken.then(|| NotChecked {
                check: format!("what {} had before", node.key),
                reason: "it does not render at the base".to_owned(),
            }));
            sync.change.not_checked.extend(head.recipe.iter().flat_map(|recipe| recipe.caveats.clone()));
        }
        (None, Some(Failure::Broken(why, place))) if !was_broken => {
            let location = place.clone().or_else(|| entry.first_edit());
            sync.change.rejections.push(Rejection {
                object: Some(node.key),
                message: format!("it does not render: {why}"),
                location,
            });
        }
        (None, failure) => unknowns.extend(failure.map(Failure::reason)),
    }
    if let Some(old) = node.moves_from() {
        let message = format!(
            "it moves from the cluster {old}, where its objects stay and nothing looks after them; here its claims start empty"
        );
        sync.warn("kept", &entry.definition, "spec.destination", message);
    }
    if node.is_held_back {
        let message = "its chart's files change and its version does not, so Flux keeps the old chart; raise the version, or set reconcileStrategy: Revision";
        sync.warn("will-not-sync", &entry.definition, "spec.chart", message);
    }
    if base.is_none() { EditKind::Created } else { EditKind::Changed }
}
