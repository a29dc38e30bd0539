//! Workloads by their pods' labels, so that a selector tries a few of them and not a whole namespace.

use objects::Name;
use objects::api::{LabelSelector, Operator};
use rustc_hash::FxHashMap;

use super::Workload;

#[derive(Default)]
pub struct LabelIndex {
    by_namespace: FxHashMap<Name, Vec<usize>>,
    by_label: FxHashMap<(Name, Name, Name), Vec<usize>>,
}

impl LabelIndex {
    pub fn of(workloads: &[Workload<'_>]) -> Self {
        let mut index = Self::default();
        for (at, workload) in workloads.iter().enumerate() {
            let namespace = workload.key.namespace;
            index.by_namespace.entry(namespace).or_default().push(at);
            for (key, value) in workload.labels().iter() {
                index.by_label.entry((namespace, key, value)).or_default().push(at);
            }
        }
        index
    }

    /// At least all those that the selector matches.
    pub fn candidates(&self, namespace: Name, selector: &LabelSelector) -> &[usize] {
        let single = selector.match_expressions.iter().filter(|r| r.operator == Operator::In && r.values.len() == 1);
        let wanted = selector.match_labels.iter().chain(single.map(|r| (r.key, r.values[0])));
        let lists = wanted.map(|(key, value)| self.by_label.get(&(namespace, key, value)));
        let lists = lists.chain([self.by_namespace.get(&namespace)]).map(|list| list.map_or(&[][..], Vec::as_slice));
        lists.min_by_key(|list| list.len()).unwrap_or_default()
    }
}
