//! Edits that may help. They come in families of which the mildest that works is offered.

use objects::change::Edit;
use objects::workload::Kind;
use objects::{FieldPath, ObjectKey};
use serde_json::{Value, json};

use super::lead::Lead;
use crate::answer::{Cause, NewNodes, Problem, Remedy, RemedyAction};
use crate::explain::amount;
use crate::words::list;
use crate::workloads::template_path;

pub type Family = Vec<Remedy>;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// A workload that does not land, or that lands askew.
pub struct Stall<'a> {
    pub problems: &'a [Problem],
    pub desired: u32,
    pub has_pods: bool,
    pub is_serving: bool,
}

pub fn add_nodes(nodes: Vec<NewNodes>) -> Option<Remedy> {
    let summary = format!("add {} first", list(nodes.iter().map(|nodes| &nodes.description)));
    let actions: Vec<_> = nodes.into_iter().map(RemedyAction::AddNodes).collect();
    (!actions.is_empty()).then_some(Remedy { id: "add-nodes", summary, cost: None, actions })
}

pub fn remedy(
    id: &'static str,
    summary: impl Into<String>,
    cost: Option<String>,
    object: ObjectKey,
    fields: Vec<(FieldPath, Value)>,
) -> Remedy {
    let actions = fields.into_iter().map(|(field, value)| RemedyAction::SetField { object, field, value }).collect();
    Remedy { id, summary: summary.into(), cost, actions }
}

fn pod_field(key: &ObjectKey, keys: &str) -> FieldPath {
    template_path(key).then("spec").then(keys)
}

pub fn for_rollout(edit: &Edit, stall: &Stall<'_>, lead: &Lead) -> Vec<Family> {
    let (key, Some(object)) = (edit.key, &edit.after) else { return Vec::new() };
    if stall.problems.is_empty() {
        return vec![by_revision(key, object, &Vec::from_iter(lead.skew), &[])];
    }
    let neighbours = stall
        .problems
        .iter()
        .flat_map(|problem| &problem.obstacles)
        .next()
        .map(|obstacle| list(&obstacle.pods))
        .unwrap_or_default();
    let mut families = vec![
        with_partition(key, object, delete_pods(edit, lead)),
        create_account(lead),
        raise_quota(stall, lead),
        strategies(key, object, stall),
    ];
    if !lead.involves_others {
        families.push(by_revision(key, object, &lead.spreads, &lead.repulsions));
    }
    families.extend(looser_rules(key, object, lead, &neighbours));
    families.push(smaller_request(key, object, lead));
    if stall.is_serving && lead.spreads.is_empty() && lead.repulsions.is_empty() {
        families.push(Vec::from_iter(leave_out(edit)));
    }
    families
}

fn delete_pods(edit: &Edit, lead: &Lead) -> Family {
    let key = edit.key;
    let when = if edit.before == edit.after { "" } else { " once the change is applied" };
    let is_forced = lead.blockers.iter().any(|(_, is_terminating)| *is_terminating);
    let names = list(lead.blockers.iter().map(|(name, _)| name));
    let remedy = Remedy {
        id: "delete-pod",
        summary: format!("{} {names}{when}", if is_forced { "force-delete" } else { "delete" }),
        cost: is_forced.then(|| "make sure first that its containers have really stopped".to_owned()),
        actions: lead
            .blockers
            .iter()
            .map(|(name, _)| RemedyAction::DeletePod { namespace: key.namespace, name: name.clone() })
            .collect(),
    };
    Vec::from_iter((!lead.blockers.is_empty()).then_some(remedy))
}

/// A StatefulSet with no partition brings a pod back from its old template, so deleting it may not be enough.
fn with_partition(key: ObjectKey, object: &Value, mut deletions: Family) -> Family {
    let strategy = &object["spec"]["updateStrategy"];
    if Kind::of(&key).is_some_and(Kind::has_ordinals)
        && strategy["type"] == "RollingUpdate"
        && strategy["rollingUpdate"].is_null()
    {
        let field = FieldPath::dotted("spec.updateStrategy.rollingUpdate");
        let summary = "set updateStrategy.rollingUpdate.partition to 0";
        let mut both = remedy("set-partition", summary, None, key, vec![(field, json!({"partition": 0}))]);
        if let Some(deletion) = deletions.first() {
            (both.summary, both.cost) = (format!("{summary}, and {}", deletion.summary), deletion.cost.clone());
            both.actions.extend(deletion.actions.iter().cloned());
        }
        deletions.push(both);
    }
    deletions
}

fn create_account(lead: &Lead) -> Family {
    let create = |key: ObjectKey| {
        let object = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": key.name, "namespace": key.namespace}});
        Remedy {
            id: "create-service-account",
            summary: format!("create {key} first"),
            cost: None,
            actions: vec![RemedyAction::Create(object)],
        }
    };
    Vec::from_iter(lead.missing_account.map(create))
}

/// By one pod's worth, then by as many as are refused, then by a whole second set.
fn raise_quota(stall: &Stall<'_>, lead: &Lead) -> Family {
    let refused = stall.problems.iter().map(|problem| problem.pods).max().unwrap_or(1);
    let mut steps = vec![1, refused, stall.desired.max(refused)];
    steps.dedup();
    let raise = |pods: u32| {
        let lines = lead
            .quota
            .iter()
            .map(|&(quota, resource, needed, each)| (quota, resource, needed + each.times(i64::from(pods) - 1)));
        let summary = list(lines.clone().map(|(quota, resource, limit)| format!("{resource} in {quota} to {limit}")));
        let set = |(object, resource, limit): (_, objects::Name, objects::Quantity)| RemedyAction::SetField {
            object,
            field: FieldPath::dotted("spec.hard").key(&resource),
            value: limit.to_string().into(),
        };
        Remedy { id: "raise-quota", summary: format!("raise {summary}"), cost: None, actions: lines.map(set).collect() }
    };
    steps.into_iter().filter(|_| !lead.quota.is_empty()).map(raise).collect()
}

/// What each costs in availability is known only from its own stall.
fn strategies(key: ObjectKey, object: &Value, stall: &Stall<'_>) -> Family {
    let rolling = |surge: Value, unavailable: u32| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    let no_surge = ("set maxSurge to 0 and maxUnavailable to 1", rolling(0.into(), 1));
    let Some((kind, field)) = Kind::of(&key).and_then(|kind| Some((kind, kind.strategy_field()?))) else {
        return Vec::new();
    };
    if kind == Kind::Rollout {
        return if stall.has_pods { canary_limits(key, &object["spec"][field]["canary"]) } else { Vec::new() };
    }
    let options = if kind.has_sets() {
        let surge = Some(&object["spec"][field]["rollingUpdate"]["maxSurge"]).filter(|surge| !surge.is_null());
        let one_less = ("set maxUnavailable to 1", rolling(surge.cloned().unwrap_or("25%".into()), 1));
        let recreate = ("use the Recreate strategy", json!({"type": "Recreate"}));
        // Any rolling update starts the new pod while the old one may still have the disk open.
        let shares_disk =
            stall.desired == 1 && stall.problems.iter().any(|problem| problem.cause == Cause::VolumeAttach);
        if shares_disk { vec![recreate, one_less, no_surge] } else { vec![one_less, no_surge, recreate] }
    } else if kind.is_per_node() {
        vec![no_surge]
    } else {
        Vec::new()
    };
    let differing = options.into_iter().filter(|(_, strategy)| stall.has_pods && object["spec"][field] != *strategy);
    differing
        .map(|(summary, strategy)| {
            remedy("strategy", summary, None, key, vec![(FieldPath::dotted("spec").key(field), strategy)])
        })
        .collect()
}

/// Only a canary with no traffic routing has limits.
fn canary_limits(key: ObjectKey, canary: &Value) -> Family {
    if !canary.is_object() || !canary["trafficRouting"].is_null() || canary["maxSurge"] == 0 {
        return Vec::new();
    }
    let limit = |field: &str, pods: u32| (FieldPath::dotted("spec.strategy.canary").key(field), Value::from(pods));
    let fields = vec![limit("maxSurge", 0), limit("maxUnavailable", 1)];
    vec![remedy("strategy", "set maxSurge to 0 and maxUnavailable to 1", None, key, fields)]
}

/// Has the rules count only the pods of their own revision.
fn by_revision(key: ObjectKey, object: &Value, spreads: &[usize], repulsions: &[usize]) -> Family {
    let spreads = spreads.iter().map(|at| pod_field(&key, "topologySpreadConstraints").index(*at));
    let rules =
        spreads.chain(repulsions.iter().map(|at| pod_field(&key, "affinity.podAntiAffinity").key(REQUIRED).index(*at)));
    let unset = rules
        .map(|rule| rule.key("matchLabelKeys"))
        .filter(|field| Kind::of(&key).is_some_and(Kind::has_sets) && field.get(object).is_none());
    let label = Kind::of(&key).unwrap_or(Kind::Deployment).hash_label();
    let fields: Vec<_> = unset.map(|field| (field, json!([label]))).collect();
    let cost =
        (!repulsions.is_empty()).then(|| "an old pod and a new one can share a node during a rollout".to_owned());
    Vec::from_iter(
        (!fields.is_empty()).then(|| {
            remedy("match-label-keys", format!("add matchLabelKeys: [{label}] to the rule"), cost, key, fields)
        }),
    )
}

/// `neighbours` names the pods that an anti-affinity rule keeps it from.
pub fn looser_rules(key: ObjectKey, object: &Value, lead: &Lead, neighbours: &str) -> Vec<Family> {
    let spreads = || lead.spreads.iter().map(|at| pod_field(&key, "topologySpreadConstraints").index(*at));
    let setting = |name: &str, value: Value| {
        let all = spreads().map(|spread| (spread.key(name), value.clone()));
        all.filter(|(field, value)| field.get(object).unwrap_or(&Value::Null) != value).collect::<Vec<_>>()
    };
    let honour = if lead.meets_taints { setting("nodeTaintsPolicy", "Honor".into()) } else { Vec::new() };
    let any_count = setting("minDomains", Value::Null);
    let soft = [setting("whenUnsatisfiable", "ScheduleAnyway".into()), any_count.clone()].concat();
    let crowds = Some("its pods can crowd into the domains that are left".to_owned());
    let mut spread_family = vec![
        remedy(
            "node-taints-policy",
            "set nodeTaintsPolicy: Honor on the spread constraint",
            crowds.clone(),
            key,
            honour,
        ),
        remedy("min-domains", "remove minDomains from the spread constraint", crowds, key, any_count),
        remedy(
            "prefer-spread",
            "set whenUnsatisfiable: ScheduleAnyway",
            Some("the spread is then a wish, not a rule".to_owned()),
            key,
            soft,
        ),
    ];
    spread_family.retain(|remedy| !remedy.actions.is_empty());

    let soften = |side: &str, is_chosen: &dyn Fn(usize) -> bool, cost: String| {
        let rules = pod_field(&key, "affinity").key(side);
        let held =
            |list: &str| rules.clone().key(list).get(object).and_then(Value::as_array).cloned().unwrap_or_default();
        let (softened, kept): (Vec<_>, Vec<_>) =
            held(REQUIRED).into_iter().enumerate().partition(|(at, _)| is_chosen(*at));
        let preferred = held(PREFERRED)
            .into_iter()
            .chain(softened.iter().map(|(_, term)| json!({"weight": 100, "podAffinityTerm": term})));
        let kept = if kept.is_empty() { Value::Null } else { kept.into_iter().map(|(_, term)| term).collect() };
        let fields = vec![(rules.clone().key(REQUIRED), kept), (rules.clone().key(PREFERRED), preferred.collect())];
        Vec::from_iter(
            (!softened.is_empty())
                .then(|| remedy("prefer-affinity", "make the rule preferred", Some(cost), key, fields)),
        )
    };
    let beside = if neighbours.is_empty() || neighbours.contains(key.name.as_str()) {
        "its pods can then sit side by side".to_owned()
    } else {
        format!("{} can then sit beside {neighbours}", key.name)
    };
    vec![
        spread_family,
        soften("podAntiAffinity", &|at| lead.repulsions.contains(&at), beside),
        soften(
            "podAffinity",
            &|_| lead.needs_company,
            "its pods can then run apart from those that they ask for".to_owned(),
        ),
    ]
}

/// For a pod of one container: what is free, and then half of that.
fn smaller_request(key: ObjectKey, object: &Value, lead: &Lead) -> Family {
    let containers = pod_field(&key, "containers");
    let is_single = containers.get(object).and_then(Value::as_array).is_some_and(|all| all.len() == 1);
    let Some((resource, wanted, free)) =
        lead.shortage.filter(|(resource, ..)| is_single && matches!(resource.as_str(), "cpu" | "memory"))
    else {
        return Vec::new();
    };
    let step = if resource == "cpu" { 10 } else { 1 << 20 };
    let sizes =
        [free, free / 2].map(|size| size / step * step).into_iter().filter(|size| *size > 0 && *size >= wanted / 4);
    let lower = |size| {
        let (size, field) =
            (amount(resource, size), containers.clone().index(0).then("resources.requests").key(&resource));
        let cost = format!("each pod is then sure of {size}, not {}", amount(resource, wanted));
        remedy(
            "lower-request",
            format!("lower the {resource} request to {size}"),
            Some(cost),
            key,
            vec![(field, size.into())],
        )
    };
    sizes.map(lower).collect()
}

/// Ships the rest of the change without the part that decides where its pods fit.
fn leave_out(edit: &Edit) -> Option<Remedy> {
    const PLACING: [&str; 7] = [
        "nodeSelector",
        "affinity",
        "tolerations",
        "topologySpreadConstraints",
        "priorityClassName",
        "runtimeClassName",
        "hostNetwork",
    ];
    let (before, after) = edit.before.as_ref().zip(edit.after.as_ref())?;
    let mut parts: Vec<_> =
        PLACING.iter().map(|name| (*name, pod_field(&edit.key, name), pod_field(&edit.key, name))).collect();
    let containers = pod_field(&edit.key, "containers");
    let listed = |object| containers.get(object).and_then(Value::as_array).into_iter().flatten().enumerate();
    for (new, container) in listed(after) {
        if let Some((old, _)) = listed(before).find(|(_, old)| old["name"] == container["name"]) {
            let [old, new] = [old, new].map(|at| containers.clone().index(at).key("resources"));
            parts.push(("resources", old, new));
        }
    }
    parts.retain(|(_, old, new)| old.get(before) != new.get(after));
    let mut names: Vec<_> = parts.iter().map(|(name, ..)| *name).collect();
    names.dedup();
    let fields: Vec<_> =
        parts.into_iter().map(|(_, old, new)| (new, old.get(before).cloned().unwrap_or_default())).collect();
    (!fields.is_empty())
        .then(|| remedy("leave-out", format!("leave {} as it is now", list(names)), None, edit.key, fields))
}
