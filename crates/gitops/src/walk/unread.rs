//! What the merge changes and the review does not show.

use std::collections::BTreeSet;

use objects::change::NotChecked;

use super::node::Node;
use crate::repo::{Place, Repository, Side};

pub fn all(repo: &Repository, nodes: &[Node]) -> Vec<NotChecked> {
    let head = repo.top(Side::Head);
    let (mut read, mut pinned) = (BTreeSet::new(), BTreeSet::new());
    let mut gaps = Vec::new();
    for (node, version) in nodes.iter().filter_map(|node| Some((node, node.on(Side::Head)?))) {
        read.extend(version.definition.source.file());
        for file in version.inputs() {
            if node.is_held_back || file.is_as_in(&head) { &mut read } else { &mut pinned }.insert(file.original());
        }
        if node.is_affected() {
            gaps.extend(version.rendered().and_then(|rendering| rendering.not_checked.clone()));
        }
    }
    let mut changed = repo.changed();
    changed.retain(|file| !read.contains(file.original()));
    let (held, mut stray): (Vec<_>, Vec<_>) = changed.into_iter().partition(|file| pinned.contains(file.original()));
    stray.retain(is_manifest);
    gaps.extend(gap(&held, "the apps that read them follow another revision, which this merge does not move"));
    gaps.extend(gap(&stray, "no app that was found reads them"));
    gaps
}

/// Flux's sources are read wherever they stand.
fn is_manifest(file: &Place) -> bool {
    let text = file.text();
    file.is_yaml()
        && text.contains("apiVersion:")
        && text.contains("metadata:")
        && !text.contains("apiVersion: source.")
}

fn gap(files: &[Place], reason: &str) -> Option<NotChecked> {
    let more = if files.len() > 3 { format!(" and {} more", files.len() - 3) } else { String::new() };
    let names: Vec<_> = files.iter().take(3).map(|file| file.path.as_str()).collect();
    (!names.is_empty()).then(|| NotChecked { check: names.join(", ") + &more, reason: reason.to_owned() })
}
