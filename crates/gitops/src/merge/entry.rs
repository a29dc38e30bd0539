//! An app of one cluster, with its objects in their namespaces.

use std::collections::BTreeSet;

use objects::apply::json::text;
use objects::apply::{self, ApiServer};
use objects::release::mark_as_owned;
use objects::release::record::{History, Hook};
use objects::{Document, FieldPath, ObjectKey, Snapshot};
use serde_json::Value;

use crate::apps::AppKind;
use crate::recipe::Chart;
use crate::repo::{Place, Side};
use crate::sync::{self, State};
use crate::trace::Clues;
use crate::walk::{Node, Version};

pub struct Entry<'a> {
    pub at: usize,
    pub node: &'a Node,
    /// Of every cluster.
    pub all: &'a [Node],
    pub differs: bool,
    /// By [`Side`]; empty where it has no rendering.
    pub documents: [Vec<Document>; 2],
    /// Its latest, located in the repository.
    pub definition: Document,
    chart_names: [String; 2],
    pub history: Option<History>,
    clues: Option<std::sync::Arc<Clues>>,
}

fn clues(nodes: &[Node], at: usize, [base, head]: &[Place; 2]) -> std::sync::Arc<Clues> {
    let line: Vec<_> = std::iter::successors(Some(at), |node| nodes[*node].latest().parent)
        .take(16)
        .map(|node| nodes[node].latest())
        .collect();
    let defined_in = |version: &&Version| {
        head.file(version.definition.source.file()?).map(|_| version.definition.source.locate(&FieldPath::default()))?
    };
    let inputs = |version: &Version| {
        version
            .recipe
            .as_ref()
            .map_or_else(|_| version.files.clone(), |recipe| recipe.deciding_files().into_iter().cloned().collect())
    };
    let above = line[1..].iter().flat_map(|version| inputs(version));
    let own = inputs(line[0]);
    let definitions = line.iter().filter_map(|version| head.file(version.definition.source.file()?));
    Clues::new(own, above.chain(definitions).collect(), base.clone(), line.iter().find_map(defined_in))
}

/// What it was on another cluster counts for nothing on this one.
fn here(node: &Node, side: Side) -> Option<&Version> {
    node.on(side).filter(|_| side == Side::Head || node.moves_from().is_none())
}

impl<'a> Entry<'a> {
    pub fn new(nodes: &'a [Node], at: usize, tops: &[Place; 2], snapshot: &Snapshot, server: &dyn ApiServer) -> Self {
        let node = &nodes[at];
        let placed = |side| {
            let version = here(node, side).filter(|_| !node.kind.only_lists())?;
            let named: Vec<_> = version.rendered()?.documents.iter().cloned().map(Document::named).collect();
            Some(apply::in_namespace(&named, snapshot, server, node.kind.namespace(&version.definition.value)))
        };
        let [old, mut new] = Side::BOTH.map(|side| placed(side).unwrap_or_default());
        let (differs, mut definition) = (node.differs(), node.latest().definition.clone());
        let own = differs.then(|| clues(nodes, at, tops));
        if let Some(own) = &own {
            for document in &mut new {
                let before = old.iter().find(|other| ObjectKey::of(&other.value) == ObjectKey::of(&document.value));
                own.attach(document, before.map(|before| &before.value));
            }
            if let Some(parent) = node.latest().parent {
                clues(nodes, parent, tops)
                    .attach(&mut definition, node.on(Side::Base).map(|version| &version.definition.value));
            }
        }
        let chart_name = |side| {
            Some(match &node.on(side)?.recipe.as_ref().ok()?.helm()?.chart {
                Chart::Local { folder, .. } => text(&crate::render::charts::about(folder).ok()?["name"]).to_owned(),
                Chart::Remote(remote) => remote.name.rsplit('/').next()?.split('@').next()?.to_owned(),
            })
        };
        let chart_names =
            Side::BOTH.map(|side| if differs { chart_name(side).unwrap_or_default() } else { String::new() });
        Self {
            at,
            node,
            all: nodes,
            differs,
            documents: [old, new],
            definition,
            chart_names,
            history: None,
            clues: own,
        }
    }

    pub fn state(&self, side: Side) -> Option<State<'_>> {
        let version = here(self.node, side)?;
        let definition = if side == Side::Head { &self.definition } else { &version.definition };
        Some(State {
            definition,
            documents: &self.documents[side as usize],
            rendering: version.rendered()?,
            chart_name: &self.chart_names[side as usize],
        })
    }

    pub fn keys(&self, side: Side) -> BTreeSet<ObjectKey> {
        self.documents[side as usize].iter().map(|document| ObjectKey::of(&document.value)).collect()
    }

    /// The first line that the merge changes, of those that it is rendered from.
    pub fn first_edit(&self) -> Option<objects::Location> {
        self.clues.as_ref()?.first_edit()
    }

    pub fn is_release(&self) -> bool {
        matches!(self.node.kind, AppKind::HelmRelease | AppKind::Release)
    }

    /// As the cluster would have them once the base is applied. Of hooks, only those that do not end stay.
    pub fn applied(&self) -> Vec<Value> {
        let Some(base) = self.state(Side::Base) else { return Vec::new() };
        let record = sync::release::record(&base.definition.value);
        let mut all = Vec::new();
        for mut object in base.documents.iter().map(|document| document.value.clone()) {
            let is_hook = sync::hook_phases(&object).is_some() || Hook::of(&object, "", "").is_some();
            if self.is_release() && !is_hook && !base.rendering.crds.contains(&ObjectKey::of(&object)) {
                mark_as_owned(&mut object, &record);
            }
            let is_cleared = objects::workload::Kind::of_object(&object).is_some()
                || object["metadata"]["annotations"].to_string().contains("ucceeded");
            all.extend((!is_hook || !is_cleared).then_some(object));
        }
        all
    }
}
