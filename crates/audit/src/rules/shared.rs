//! What several rules ask.

use std::collections::BTreeMap;

use objects::api::{Node, POD, Phase, Pod};
use objects::release::record::{History, Record, SNAPSHOT_KIND};
use objects::workload::Health;
use objects::{InputError, Name, ObjectKey};
use twin::answer::Cause;

use super::Findings;
use crate::rbac::Subject;
use crate::words;
use crate::world::{RELEASE, Service, Workload, World};

/// What is assumed when neither nodes nor settings say.
pub const USUAL_ZONES: u32 = 3;
pub const NODES_AND_PODS: &[&str] = &["Node", POD];

pub const UNKNOWN_ZONES: &str = "the number of zones is a guess; give a cluster, or `zones` under [audit]";

/// The `minDomains` that keeps a workload in every zone that it can fill.
pub fn min_domains(workload: &Workload<'_>, zones: Option<u32>) -> u32 {
    zones.unwrap_or(USUAL_ZONES).min(workload.ceiling)
}

/// Whether a label's name says that it changes with releases.
pub fn is_release_label(key: &str) -> bool {
    const WORDS: [&str; 12] = [
        "version",
        "chart",
        "commit",
        "sha",
        "build",
        "revision",
        "timestamp",
        "time",
        "date",
        "tag",
        "checksum",
        "rollme",
    ];
    let name = key.rsplit('/').next().unwrap_or(key).to_lowercase();
    name.split(['-', '_', '.']).any(|word| WORDS.contains(&word))
}

/// Says how losing the domain with the most serving pods would leave too few, if it would.
pub fn crowding(
    world: &World<'_>,
    workload: &Workload<'_>,
    findings: &mut Findings,
    place: &str,
    domain_of: impl Fn(&Node) -> Option<Name>,
) -> Option<String> {
    let mut counts = BTreeMap::<Name, u32>::new();
    for pod in workload.serving() {
        *counts.entry(domain_of(world.node_of(pod)?)?).or_default() += 1;
    }
    let serving: u32 = counts.values().sum();
    let (domain, most) = counts.into_iter().max_by_key(|(_, count)| *count).filter(|(_, most)| *most >= 2)?;
    let stated = world.options.config.min_serving(&workload.key, &workload.object.meta().annotations);
    let stated = findings.ok(stated.map_err(|cause| workload.object.annotation_error(cause)))?;
    let needed = stated.map_or(1, |least| least.of(workload.replicas));
    match serving - most {
        left if left >= needed => None,
        0 => Some(format!("all {most} serving pods are {place} {domain}; losing it stops them all")),
        left => Some(format!(
            "{most} of {serving} serving pods are {place} {domain}; losing it leaves {left}, and {needed} must serve"
        )),
    }
}

/// The Services that `counts` accepts and that send the workload traffic, and the containers that may take it.
pub fn traffic(
    world: &World<'_>,
    workload: &Workload<'_>,
    counts: impl Fn(&Service) -> bool,
) -> Option<(String, Vec<usize>)> {
    let (mut names, mut receivers) = (Vec::new(), Vec::new());
    for (object, service) in workload.services.iter().map(|at| &world.services[*at]).filter(|(_, s)| counts(s)) {
        let these = service.receivers(&workload.pod_details().containers);
        names.extend((!these.is_empty()).then_some(object.meta().name));
        receivers.extend(these);
    }
    receivers.sort_unstable();
    receivers.dedup();
    let noun = if names.len() == 1 { "Service" } else { "Services" };
    (workload.is_long_running() && !names.is_empty()).then(|| (format!("{noun} {}", words::list(names)), receivers))
}

/// Whether the manifests look whole enough that a missing workload is a mistake, and not merely in another file or
/// made by an operator.
pub fn manifests_hold_workloads(world: &World<'_>, namespace: Name) -> bool {
    const INERT_GROUPS: [&str; 4] = [".k8s.io", "cert-manager.io", "istio.io", "keda.sh"];
    let may_make_pods = |key: ObjectKey| {
        key.group.contains('.')
            && !key.kind.ends_with("Monitor")
            && !INERT_GROUPS.iter().any(|g| key.group.ends_with(g))
    };
    let here = || world.catalog.written().map(|object| object.key()).filter(|key| key.namespace == namespace);
    here().any(|key| world.workload(&key).is_some()) && !here().any(may_make_pods)
}

/// Why a workload's pods are not ready, a line for each reason.
pub fn pod_troubles(world: &World<'_>, workload: &Workload<'_>) -> Vec<String> {
    let problems =
        world.twin.map(|twin| twin::stuck::problems(twin, &world.options.config, workload.key)).unwrap_or_default();
    // The lines below say more of a pod that is merely failing.
    let causes = problems.iter().filter(|problem| problem.cause != Cause::UnreadyPod);
    let causes: Vec<_> = causes.map(|problem| format!("{}: {}", problem.cause.as_str(), problem.message)).collect();
    let mut by_reason = BTreeMap::<String, Vec<&Pod>>::new();
    for pod in workload.pods.iter().filter(|pod| !pod.is_serving()) {
        let reason = match Health::of(pod, Some(world.now)) {
            Health::Terminating | Health::StuckTerminating => "still terminating".to_owned(),
            Health::Unscheduled => {
                format!("no node takes it; `plimsoll fit -n {} {}` says why", workload.key.namespace, workload.key)
            }
            _ if pod.phase == Phase::Pending && pod.waiting.is_none() => {
                "it has a node, but has not started".to_owned()
            }
            _ => pod.waiting.map_or_else(|| "running, but not ready".to_owned(), String::from),
        };
        by_reason.entry(reason).or_default().push(pod);
    }
    let line = |(reason, pods): (String, Vec<&Pod>)| {
        let oldest = pods.iter().filter_map(|pod| pod.metadata.creation_timestamp).min();
        let age = oldest.map_or(String::new(), |created| format!(" ({} old)", world.since(created)));
        format!("{}{age}: {reason}", words::list(pods.iter().map(|pod| pod.name())))
    };
    causes.into_iter().chain(by_reason.into_iter().map(line)).collect()
}

/// Every Helm release, or a chart's own, with the key that findings give it.
pub fn releases(world: &World<'_>, findings: &mut Findings) -> Vec<(ObjectKey, History)> {
    let mut annotations =
        world.options.change.edits().filter_map(|edit| Some(&edit.after.as_ref()?["metadata"]["annotations"]));
    let own = annotations.find_map(|notes| {
        let [name, namespace] =
            ["name", "namespace"].map(|part| notes[format!("meta.helm.sh/release-{part}")].as_str());
        Some(ObjectKey::new(RELEASE, namespace?, name?))
    });
    let histories = match &world.options.releases {
        _ if world.catalog.has_manifests() && own.is_none() => Some(Vec::new()),
        Some(read) => Some(read.clone()),
        None => findings.ok(saved_releases(world)).flatten(),
    };
    if histories.is_none() {
        findings.skip("Helm's release records were not read");
    }
    let keyed = |history: History| {
        let key = history.latest().map(|latest| ObjectKey::new(RELEASE, &latest.namespace, &latest.name))?;
        own.is_none_or(|own| own == key).then_some((key, history))
    };
    histories.into_iter().flatten().filter_map(keyed).collect()
}

/// From `plimsoll snapshot --releases`, or from helm's own Secrets in a list that kubectl made.
fn saved_releases(world: &World<'_>) -> Result<Option<Vec<History>>, InputError> {
    let Some(cluster) = world.catalog.cluster else { return Ok(None) };
    if cluster.header.has_all(SNAPSHOT_KIND) || cluster.header.partial.contains_key(SNAPSHOT_KIND) {
        let release = |stored: &objects::snapshot::Stored| {
            Some((stored.metadata.namespace, stored.metadata.name.as_str().rsplit_once(".v")?.0))
        };
        let names: std::collections::BTreeSet<_> = cluster.all(SNAPSHOT_KIND).iter().filter_map(release).collect();
        let read = names
            .into_iter()
            .filter_map(|(namespace, name)| History::from_snapshot(cluster, &namespace, name).transpose());
        return read.collect::<Result<_, _>>().map(Some).map_err(in_cluster);
    }
    let stored = ["Secret", "ConfigMap"].into_iter().flat_map(|kind| cluster.all(kind));
    let helms = stored.filter(|stored| stored.metadata.labels.find("owner").is_some_and(|owner| owner == "helm"));
    let mut by_release = BTreeMap::<_, Vec<Record>>::new();
    for record in helms.filter_map(|stored| Record::decode(&stored.value()).ok()) {
        by_release.entry((record.namespace.clone(), record.name.clone())).or_default().push(record);
    }
    Ok((!by_release.is_empty()).then(|| by_release.into_values().map(History::new).collect()))
}

/// What is wrong with the pods of a release's workloads.
pub fn release_troubles(world: &World<'_>, release: &ObjectKey) -> Vec<String> {
    let everything = objects::api::LabelSelector::default();
    let workloads = world.select(release.namespace, &everything).into_iter().map(|at| &world.workloads[at]);
    let release_of = |workload: &Workload<'_>| {
        world.catalog.live(&workload.key)?.metadata.annotations.find("meta.helm.sh/release-name")
    };
    workloads
        .filter(|workload| release_of(workload) == Some(release.name))
        .flat_map(|w| pod_troubles(world, w))
        .collect()
}

pub fn in_cluster(cause: String) -> InputError {
    InputError::new("the cluster", cause)
}

/// The key of a subject that is a ServiceAccount.
pub fn account_key(subject: Subject) -> Option<ObjectKey> {
    let Subject::ServiceAccount { namespace, name } = subject else { return None };
    Some(ObjectKey { namespace, kind: objects::name("ServiceAccount"), name, group: Name::default() })
}

/// Whether a workload's pods get their account's token. The pod's own setting wins.
pub fn mounts_token(world: &World<'_>, workload: &Workload<'_>) -> bool {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Account {
        automount_service_account_token: Option<bool>,
    }
    let of_account = || {
        world.catalog.get(&account_key(workload.account())?)?.view::<Account>().ok()?.automount_service_account_token
    };
    workload.pod().automount_service_account_token.or_else(of_account).unwrap_or(true)
}

/// Each long-lived token Secret's account, and its labels.
pub fn token_secrets(world: &World<'_>) -> Vec<(Subject, objects::api::Labels)> {
    let token = |secret: &serde_json::Value| {
        let account = secret["metadata"]["annotations"]["kubernetes.io/service-account.name"].as_str()?;
        let metadata: objects::api::Meta = objects::api::view(&secret["metadata"]).ok()?;
        let subject = Subject::ServiceAccount { namespace: metadata.namespace, name: objects::name(account) };
        (secret["type"] == "kubernetes.io/service-account-token").then_some((subject, metadata.labels))
    };
    let listed = world.catalog.all("Secret").into_iter().filter_map(|secret| token(&secret.stored.value()));
    listed.chain(world.options.token_secrets.iter().filter_map(token)).collect()
}
