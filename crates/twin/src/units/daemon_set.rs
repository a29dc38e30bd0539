//! DaemonSets: the nodes that should have a pod, and those that may keep one.

use objects::api::{Effect, IntOrPercent, Workload};

use super::history::REVISION_LABEL;
use super::stateful_set::on_delete;
use super::{Builder, daemon_slot, flock_of, labels};
use crate::controllers::{Controller, DaemonSet, NO_SLOT, Revision, Unit};

impl Builder<'_, '_> {
    pub(super) fn daemon_set(&mut self, workload: &Workload) -> Result<Unit, String> {
        let (key, strategy, nodes) = (self.order.key, &workload.spec.strategy, &self.twin.nodes);
        let history = self.history()?;
        let admitted = self.admit(Some(key), self.template(), &labels([(REVISION_LABEL, &history.label(key.name))]));
        let knows_nodes = self.twin.snapshot.header.has_all("Node");
        // Without the nodes, each pod stands for its own.
        let slot = |index, pod| if knows_nodes { daemon_slot(self.twin, pod) } else { NO_SLOT - 1 - index };
        let members = (0..)
            .zip(self.pods())
            .filter_map(|(index, (id, pod))| self.member(id, history.is_up_to_date(pod).into(), slot(index, pod)));
        let mut flock = flock_of(members.collect());

        let spec = crate::admission::daemon_spec(self.template());
        let mut controller = DaemonSet { is_on_delete: strategy.kind == "OnDelete", ..DaemonSet::default() };
        if !knows_nodes {
            controller.nodes = flock.active().map(|pod| pod.slot).collect();
        }
        for id in
            nodes.ids().filter(|id| knows_nodes && nodes.addition(*id).is_none_or(|added| added.spare_of.is_none()))
        {
            let node = nodes.get(id);
            let bears = |effect| node.spec.taints.iter().all(|taint| taint.effect != effect || spec.tolerates(taint));
            let is_named = spec.node_name.is_none_or(|wanted| wanted == node.name());
            // An added node comes with copies of the daemons that its original has.
            let has_copy = nodes
                .addition(id)
                .is_some_and(|added| added.daemons.iter().any(|class| self.scene.class(*class).owner == key));
            if is_named
                && !has_copy
                && spec.selects_node(node.name(), &node.metadata.labels)
                && bears(Effect::NoExecute)
            {
                if bears(Effect::NoSchedule) { &mut controller.nodes } else { &mut controller.suffered }.push(id);
            }
        }
        let desired = controller.nodes.len() as u32;
        let rolling = &strategy.rolling_update;
        if !controller.is_on_delete {
            controller.surge = rolling.max_surge.map_or(0, |surge| surge.rounded_up(desired));
            controller.unavailable = rolling.max_unavailable.unwrap_or(IntOrPercent::Int(1)).rounded_up(desired).max(1);
        }
        let outdated = flock.active().filter(|pod| pod.revision == 0).count();
        if controller.is_on_delete && outdated > 0 {
            self.holdback = Some(on_delete(outdated));
        }
        let start = self.judge_start(self.template(), 1, &mut flock.pods);
        let revisions = vec![Revision::default(), self.revision(admitted, start)];
        Ok(Unit { key, controller: Controller::DaemonSet(controller), revisions, desired, flock })
    }
}
