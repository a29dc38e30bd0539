//! The rules in a pod's spec about where it may run.

use serde_json::{Value, json};
use testbed::{HOST, ZONE};

use super::{CASE_LABEL, Dice};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Default)]
pub struct Placement {
    pool: Option<&'static str>,
    node_affinity: Value,
    affinity: Value,
    anti_affinity: Value,
    spread: Vec<Value>,
    tolerates: bool,
    host_port: Option<u16>,
}

/// Whose rules they are.
#[derive(Clone, Copy)]
pub struct Owner {
    pub app: &'static str,
    /// The label that tells its revisions apart.
    pub revision_label: &'static str,
}

impl Placement {
    pub fn random(dice: &mut Dice, owner: Owner, rules: usize) -> Self {
        let mut placement = Self::default();
        (0..rules).for_each(|_| placement.alter(dice, owner));
        placement
    }

    /// Adds, replaces or removes one rule.
    pub fn alter(&mut self, dice: &mut Dice, owner: Owner) {
        let toggle = |dice: &mut Dice, rule: &mut Value, new: Value| {
            *rule = if rule.is_null() || dice.chance(50) { new } else { Value::Null };
        };
        match dice.rng.u32(..100) {
            0..28 => {
                let app = if dice.chance(70) { owner.app } else { dice.pick(dice.apps) };
                let key = dice.pick(&[HOST, HOST, HOST, ZONE]);
                let rule = pod_rule(dice, owner, app, key);
                toggle(dice, &mut self.anti_affinity, rule);
            }
            28..38 => {
                let (app, key) = (dice.pick(dice.apps), dice.pick(&[HOST, ZONE, ZONE]));
                let rule = pod_rule(dice, owner, app, key);
                toggle(dice, &mut self.affinity, rule);
            }
            38..68 => {
                let constraint = spread(dice, owner);
                let before = self.spread.len();
                self.spread.retain(|other| other["topologyKey"] != constraint["topologyKey"]);
                if before == self.spread.len() || dice.chance(60) {
                    self.spread.push(constraint);
                }
            }
            68..77 => self.pool = dice.pick(&[Some("app"), Some("app"), Some("data"), None]),
            77..85 => {
                let rule = node_rule(dice);
                toggle(dice, &mut self.node_affinity, rule);
            }
            85..93 => self.tolerates = !self.tolerates,
            _ => self.host_port = dice.pick(&[Some(8080), Some(8080), Some(9090), None]),
        }
    }

    /// A pod spec with these rules and this main container.
    pub fn pod_spec(&self, dice: &Dice, mut container: Value) -> Value {
        if let Some(port) = self.host_port {
            container["ports"] = json!([{"containerPort": port, "hostPort": port}]);
        }
        let rules = [&self.node_affinity, &self.affinity, &self.anti_affinity];
        let affinity = json!({"nodeAffinity": rules[0], "podAffinity": rules[1], "podAntiAffinity": rules[2]});
        json!({
            "containers": [container],
            "nodeSelector": {CASE_LABEL: dice.case, "pool": self.pool},
            "affinity": rules.iter().any(|rule| !rule.is_null()).then_some(affinity),
            "topologySpreadConstraints": self.spread,
            "tolerations": self.tolerates.then(|| json!([{"key": "dedicated", "operator": "Exists"}])),
        })
    }
}

fn pod_rule(dice: &mut Dice, owner: Owner, app: &str, key: &str) -> Value {
    let mut term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
    if app == owner.app && dice.chance(25) {
        term[dice.pick(&["matchLabelKeys", "matchLabelKeys", "mismatchLabelKeys"])] = json!([owner.revision_label]);
    }
    if dice.chance(70) {
        json!({REQUIRED: [term]})
    } else {
        json!({PREFERRED: [{"weight": dice.pick(&[1, 50, 100]), "podAffinityTerm": term}]})
    }
}

fn node_rule(dice: &mut Dice) -> Value {
    let (operator, zone) = (dice.pick(&["In", "NotIn"]), dice.pick(dice.zones));
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": operator, "values": [zone]}]});
    if dice.chance(50) {
        json!({REQUIRED: {"nodeSelectorTerms": [term]}})
    } else {
        json!({PREFERRED: [{"weight": dice.pick(&[10, 100]), "preference": term}]})
    }
}

fn spread(dice: &mut Dice, owner: Owner) -> Value {
    let rack = dice.rack_key();
    let key = dice.pick(&[ZONE, ZONE, ZONE, ZONE, HOST, HOST, &rack]);
    let hard = dice.chance(80);
    json!({
        "maxSkew": dice.pick(&[1, 1, 1, 2]),
        "topologyKey": key,
        "whenUnsatisfiable": if hard { "DoNotSchedule" } else { "ScheduleAnyway" },
        "labelSelector": {"matchLabels": {"app": owner.app}},
        "matchLabelKeys": dice.chance(30).then_some([owner.revision_label]),
        "minDomains": (hard && dice.chance(15)).then(|| dice.pick(&[2, 3])),
        "nodeTaintsPolicy": dice.chance(25).then_some("Honor"),
        "nodeAffinityPolicy": (key == rack && dice.chance(50)).then_some("Ignore"),
    })
}
