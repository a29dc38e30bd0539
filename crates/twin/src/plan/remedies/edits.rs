//! Edits that may help. They come in families of which the mildest that works is offered.

use objects::change::Edit;
use objects::{FieldPath, ObjectKey};
use serde_json::{Value, json};

use super::Lead;
use crate::answer::{Remedy, RemedyAction};
use crate::explain::amount;
use crate::plan::WorkloadPlan;
use crate::units::template_path;
use crate::words::list;

pub type Family = Vec<Remedy>;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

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

pub fn for_rollout(edit: &Edit, plan: &WorkloadPlan, lead: &Lead) -> Vec<Family> {
    let (key, Some(object)) = (edit.key, &edit.after) else { return Vec::new() };
    if plan.problems.is_empty() {
        return vec![by_revision(key, object, &Vec::from_iter(lead.skew), &[])];
    }
    let neighbours = plan
        .problems
        .iter()
        .flat_map(|problem| &problem.obstacles)
        .next()
        .map(|obstacle| list(&obstacle.pods))
        .unwrap_or_default();
    let mut families = vec![
        with_partition(key, object, delete_pods(key, lead)),
        create_account(lead),
        raise_quota(plan, lead),
        strategies(key, object, plan),
    ];
    families.extend((!lead.involves_others).then(|| by_revision(key, object, &lead.spreads, &lead.repulsions)));
    families.extend(looser_rules(key, object, lead, &neighbours));
    families.push(smaller_request(key, object, lead));
    families.push(
        leave_out(edit, plan).into_iter().filter(|_| lead.spreads.is_empty() && lead.repulsions.is_empty()).collect(),
    );
    families
}

fn delete_pods(key: ObjectKey, lead: &Lead) -> Family {
    let is_forced = lead.blockers.iter().any(|(_, is_terminating)| *is_terminating);
    let names = list(lead.blockers.iter().map(|(name, _)| name));
    let remedy = Remedy {
        id: "delete-pod",
        summary: format!("{} {names} once the change is applied", if is_forced { "force-delete" } else { "delete" }),
        cost: is_forced.then(|| "make sure first that its containers have really stopped".to_owned()),
        actions: lead
            .blockers
            .iter()
            .map(|(name, _)| RemedyAction::DeletePod { namespace: key.namespace, name: *name })
            .collect(),
    };
    Vec::from_iter((!lead.blockers.is_empty()).then_some(remedy))
}

/// A StatefulSet with no partition brings a pod back from its old template, so deleting it may not be enough.
fn with_partition(key: ObjectKey, object: &Value, mut deletions: Family) -> Family {
    let strategy = &object["spec"]["updateStrategy"];
    if key.kind == "StatefulSet" && strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_null() {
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
fn raise_quota(plan: &WorkloadPlan, lead: &Lead) -> Family {
    let refused = plan.problems.iter().map(|problem| problem.pods).max().unwrap_or(1);
    let mut steps = vec![1, refused, plan.desired.max(refused)];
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

/// What each costs in availability is known only from its own plan.
fn strategies(key: ObjectKey, object: &Value, plan: &WorkloadPlan) -> Family {
    let rolling = |surge: Value, unavailable: u32| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    let no_surge = ("set maxSurge to 0 and maxUnavailable to 1", rolling(0.into(), 1));
    let (field, options) = match key.kind.as_str() {
        "Deployment" => {
            let surge = Some(&object["spec"]["strategy"]["rollingUpdate"]["maxSurge"]).filter(|surge| !surge.is_null());
            let one_less = ("set maxUnavailable to 1", rolling(surge.cloned().unwrap_or("25%".into()), 1));
            ("strategy", vec![one_less, no_surge, ("use the Recreate strategy", json!({"type": "Recreate"}))])
        }
        "DaemonSet" => ("updateStrategy", vec![no_surge]),
        _ => return Vec::new(),
    };
    let has_old_pods = !plan.kept.is_empty() || !plan.replaced.is_empty();
    let differing = options.into_iter().filter(|(_, strategy)| has_old_pods && object["spec"][field] != *strategy);
    differing
        .map(|(summary, strategy)| {
            remedy("strategy", summary, None, key, vec![(FieldPath::dotted("spec").key(field), strategy)])
        })
        .collect()
}

/// Has the rules count only the pods of their own revision.
fn by_revision(key: ObjectKey, object: &Value, spreads: &[usize], repulsions: &[usize]) -> Family {
    let spreads = spreads.iter().map(|at| pod_field(&key, "topologySpreadConstraints").index(*at));
    let rules =
        spreads.chain(repulsions.iter().map(|at| pod_field(&key, "affinity.podAntiAffinity").key(REQUIRED).index(*at)));
    let unset = rules
        .map(|rule| rule.key("matchLabelKeys"))
        .filter(|field| key.kind == "Deployment" && field.get(object).is_none());
    let fields: Vec<_> = unset.map(|field| (field, json!(["pod-template-hash"]))).collect();
    let cost =
        (!repulsions.is_empty()).then(|| "an old pod and a new one can share a node during a rollout".to_owned());
    Vec::from_iter(
        (!fields.is_empty()).then(|| {
            remedy("match-label-keys", "add matchLabelKeys: [pod-template-hash] to the rule", cost, key, fields)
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
    let (honour, any_count) = (setting("nodeTaintsPolicy", "Honor".into()), setting("minDomains", Value::Null));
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

/// Ships the rest of the change without the part that moves its pods.
fn leave_out(edit: &Edit, plan: &WorkloadPlan) -> Option<Remedy> {
    let (before, after) = edit.before.as_ref().zip(edit.after.as_ref())?;
    let names = [
        "nodeSelector",
        "affinity",
        "tolerations",
        "topologySpreadConstraints",
        "priorityClassName",
        "runtimeClassName",
        "hostNetwork",
    ];
    let changed = names
        .into_iter()
        .filter(|name| pod_field(&edit.key, name).get(before) != pod_field(&edit.key, name).get(after));
    let old =
        |name: &str| (pod_field(&edit.key, name), pod_field(&edit.key, name).get(before).cloned().unwrap_or_default());
    let fields: Vec<_> = changed.clone().map(old).collect();
    (!fields.is_empty() && plan.serving_now > 0)
        .then(|| remedy("leave-out", format!("leave {} as it is now", list(changed)), None, edit.key, fields))
}
