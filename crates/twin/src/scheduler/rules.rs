//! The scheduler of one question, and what it works out once for each class.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use objects::Name;
use objects::api::{Named, PodSpec};

use super::context::Context;
use super::plugins::inter_pod_affinity::{self, Attraction, PodRules};
use super::plugins::node_rules::NodeRules;
use super::plugins::topology_spread::{self, Spread};
use super::plugins::volume_limits::{self, AttachLimits};
use super::plugins::{image_locality, node_ports, volume_binding, volume_restrictions};
use super::setup::{Reach, Setup};
use crate::answer::NO_CLUSTER;
use crate::cluster::{ClassCache, ClassId, Overlay};

#[derive(Debug)]
pub struct Scheduler<'a> {
    context: Context<'a>,
    setup: &'a Setup,
    constraints: ClassCache<Constraints>,
    preferences: ClassCache<Preferences>,
}

impl<'a> Deref for Scheduler<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

/// What decides whether a node takes a pod of some class.
#[derive(Debug)]
pub struct Constraints {
    pub nodes: Arc<NodeRules>,
    /// Classes that want one of its host ports, and one of its inline disks.
    pub port_rivals: Vec<ClassId>,
    pub disk_rivals: Vec<ClassId>,
    pub spread: Vec<Spread>,
    pub pods: PodRules,
    /// Why the twin cannot say where it goes.
    pub outside_model: Option<String>,
    reach: OnceLock<Arc<Reach>>,
}

/// What ranks the nodes that take it, beyond [`NodeRules`] and resources.
#[derive(Debug)]
pub struct Preferences {
    pub spread: Vec<Spread>,
    pub attractions: Vec<Attraction>,
    /// By node, or empty when no node has any of its images.
    pub images: Vec<u8>,
}

impl Constraints {
    /// The classes whose pods can, by a rule rather than by taking up room, change which nodes fit. Each list is sorted.
    pub fn related(&self) -> impl Iterator<Item = &[ClassId]> {
        let spread = self.spread.iter().map(|spread| &spread.classes);
        let repelling = self.pods.repulsions.iter().map(|repulsion| &repulsion.classes);
        let others = [&self.port_rivals, &self.disk_rivals, &self.pods.companions];
        spread.chain(repelling).chain(others).map(Vec::as_slice).filter(|classes| !classes.is_empty())
    }
}

impl Preferences {
    /// The classes whose pods can, by a rule, change a node's score.
    pub fn related(&self) -> impl Iterator<Item = &[ClassId]> {
        let spread = self.spread.iter().map(|spread| spread.classes.as_slice());
        spread.chain(self.attractions.iter().map(|attraction| attraction.classes.as_slice()))
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(overlay: &'a Overlay<'a>, setup: &'a Setup) -> Self {
        Self {
            context: Context { overlay, profile: &setup.profile },
            setup,
            constraints: ClassCache::default(),
            preferences: ClassCache::default(),
        }
    }

    #[inline]
    pub fn constraints(&self, id: ClassId) -> &Constraints {
        self.constraints.get(id, self.overlay.classes.count(), || {
            let class = self.class(id);
            Constraints {
                nodes: self.setup.node_rules(self.nodes(), &class.spec),
                port_rivals: node_ports::rivals(self, class),
                disk_rivals: volume_restrictions::disk_rivals(self, class),
                spread: topology_spread::constraints(self, id, true),
                pods: PodRules::of(self, id),
                outside_model: self.outside_model(&class.spec),
                reach: OnceLock::new(),
            }
        })
    }

    pub fn preferences(&self, id: ClassId) -> &Preferences {
        self.preferences.get(id, self.overlay.classes.count(), || Preferences {
            spread: topology_spread::constraints(self, id, false),
            attractions: inter_pod_affinity::attractions(self, id),
            images: image_locality::scores(self.nodes(), &self.class(id).spec),
        })
    }

    pub fn reach(&self, id: ClassId) -> &Arc<Reach> {
        let constraints = self.constraints(id);
        constraints.reach.get_or_init(|| {
            let nodes = self.nodes();
            let by_size = self.setup.reach(nodes, &constraints.nodes, self.class(id).demand.amounts);
            if self.overlay.claims(id).is_empty() {
                return by_size;
            }
            let near_disks = by_size.nodes.iter().filter(|node| volume_binding::reaches_bound(self, id, **node));
            Arc::new(Reach::new(near_disks.copied().collect(), nodes.count()))
        })
    }

    /// Whether its pods take the place of those of lower priority when no node has room.
    pub fn may_preempt(&self, id: ClassId) -> bool {
        let spec = &self.class(id).spec;
        self.settings(id).preempts
            && spec.node_name.is_none()
            && spec.preemption_policy.is_none_or(|policy| policy != "Never")
    }

    pub fn attach_limits(&self) -> &'a AttachLimits {
        self.overlay.store().has_all_for("attach limits", volume_limits::CSI_NODE, Name::default());
        self.setup.attach_limits(self.overlay.cluster)
    }

    /// Whether some node limits how many volumes like this class's it attaches.
    pub fn has_attach_limits(&self, id: ClassId) -> bool {
        self.overlay.claims(id).iter().any(|mount| mount.driver.is_some()) && !self.attach_limits().is_empty()
    }

    fn outside_model(&self, spec: &PodSpec) -> Option<String> {
        let names = |list: &[Named]| list.iter().map(|item| item.name.as_str()).collect::<Vec<_>>().join(", ");
        let header = &self.overlay.cluster.snapshot.header;
        if header.kinds.is_empty() && header.partial.is_empty() && header.forbidden.is_empty() {
            return Some(NO_CLUSTER.to_owned());
        }
        if !self.overlay.cluster.knows_placement() {
            let advice = self.overlay.cluster.placement_advice();
            return Some(format!("where its pods go, since not all nodes and pods could be read; {advice}"));
        }
        if !spec.scheduling_gates.is_empty() {
            return Some(format!("whatever lifts its scheduling gates ({})", names(&spec.scheduling_gates)));
        }
        if !spec.resource_claims.is_empty() {
            return Some(format!("the allocation of its resource claims ({})", names(&spec.resource_claims)));
        }
        self.profile.outside_model(spec)
    }
}
