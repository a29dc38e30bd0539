//! One of Argo CD's syncs: phases, waves, hooks and pruning.

use std::collections::{BTreeMap, BTreeSet};

use objects::apply::json::{items, map_at, text};
use objects::apply::{self, Applier, Merge, Method, needs};
use objects::change::{Baseline, Origin, Wait};
use objects::tracking::{APPLICATION, APPLICATION_SET, ARGO_ANNOTATION};
use objects::{Document, FieldPath, ObjectKey};
use serde_json::{Value, json};

use super::app::{State, Sync, rank};
use super::argo_task::{PHASES, SYNC, hook_phases, option, wave};
use super::ignored;
use crate::apps::application_set::FINALIZER;
use crate::values::words;

const TOOL: &str = "Argo CD";
const INSTANCE: &str = "app.kubernetes.io/instance";

#[derive(Default)]
struct Wave {
    prunes: Vec<Document>,
    objects: Vec<Document>,
    hooks: Vec<Document>,
}

/// By phase and number.
type Waves = BTreeMap<(usize, i64), Wave>;

fn is_on(object: &Value, spec: &Value, name: &str) -> bool {
    option(object, spec, name) == Some("true")
}

/// The objects that a live Application says it has.
pub fn inventory(live: &Value) -> impl Iterator<Item = ObjectKey> {
    let resources = items(&live["status"]["resources"]).iter().filter(|resource| resource["hook"] != true);
    resources.map(|one| {
        ObjectKey::new(
            &objects::key::qualify(text(&one["kind"]), text(&one["group"])),
            text(&one["namespace"]),
            text(&one["name"]),
        )
    })
}

fn leftovers(sync: &Sync<'_, '_>, wanted: &[Document]) -> Vec<Document> {
    let mut found = sync.leftovers(wanted, inventory(&sync.writer.live(&sync.key).unwrap_or_default()));
    // It does not track CRDs, and leaves old hooks where they are.
    found
        .retain(|live| ObjectKey::of(&live.value).qualified_kind() != apply::CRD && hook_phases(&live.value).is_none());
    found
}

pub fn apply(sync: &mut Sync<'_, '_>, head: State<'_>) {
    let spec = head.spec();
    let automated = &spec["syncPolicy"]["automated"];
    let is_automatic = automated.is_object() && automated["enabled"] != false;
    head.documents.iter().for_each(|document| sync.writer.kinds.learn(&document.value));
    let (mut waves, is_out_of_sync) = tasks(sync, head);
    let mut leftovers = leftovers(sync, head.documents);
    let will_not = if !is_automatic {
        Some("it has no automated sync, so nothing happens until someone syncs it; this is what that would do")
    } else if head.documents.is_empty()
        && !leftovers.is_empty()
        && automated["prune"] == true
        && automated["allowEmpty"] != true
    {
        Some("it renders nothing, and Argo CD does not prune all of an app without automated.allowEmpty")
    } else if !is_out_of_sync
        && (leftovers.is_empty() || automated["prune"] != true)
        && sync.base.is_some_and(|base| head.rendering.differs_from(base.rendering))
        && leftovers.is_empty()
    {
        Some(
            "only hooks or ignored fields change, or the cluster has the change already, so Argo CD sees nothing to sync",
        )
    } else {
        None
    };
    if let Some(message) = will_not {
        sync.warn("will-not-sync", head.definition, "spec.syncPolicy", message);
        if is_automatic {
            return;
        }
    }
    leftovers.retain(|live| {
        let why = match option(&live.value, spec, "Prune") {
            _ if automated["prune"] != true || !is_automatic => "the app does not prune, so it stays OutOfSync",
            Some("false") => "it has Prune=false",
            _ => return true,
        };
        sync.leave(live, why);
        false
    });
    add_prunes(sync, head, &mut waves, leftovers);
    create_namespace(sync, head);
    warn_of_order(sync, &waves);
    let last = waves.keys().next_back().copied();
    for (at, wave) in waves {
        if !run(sync, head, at.0, wave, Some(at) != last) {
            break;
        }
    }
    sync.advance(head.documents);
    let spares_replicas = |object: &Value| {
        let (fields, _) = ignored::fields(&spec["ignoreDifferences"], object, &Value::Null);
        fields.contains(&FieldPath::dotted("spec.replicas")) && is_on(object, spec, "RespectIgnoreDifferences")
    };
    sync.warn_of_fights(head, spares_replicas, "leave replicas out, or ignore them with RespectIgnoreDifferences=true");
    if sync.change.steps.iter().any(|step| step.wait != Wait::Nothing) {
        let message = "while a wave or a hook is not healthy, Argo CD waits with no timeout, and no later commit syncs until someone ends that sync";
        sync.on_failure = Some(sync.about("sync-hangs", head.definition, "spec.syncPolicy", message));
    }
}

/// With whether any object differs in a way that makes Argo CD sync.
fn tasks(sync: &mut Sync<'_, '_>, head: State<'_>) -> (Waves, bool) {
    let spec = head.spec();
    let (mut waves, mut is_out_of_sync) = (Waves::new(), false);
    let last: BTreeMap<_, _> =
        head.documents.iter().map(|document| (ObjectKey::of(&document.value), document)).collect();
    for (key, document) in last {
        if let Some(phases) = hook_phases(&document.value) {
            phases.into_iter().for_each(|phase| {
                waves.entry((phase, wave(&document.value))).or_default().hooks.push(document.clone())
            });
            continue;
        }
        let live = sync.writer.live(&key);
        let mut document = sync.with_live_values(document);
        mark(&mut document.value, live.as_ref(), &sync.key);
        let (fields, is_in_doubt) =
            ignored::fields(&spec["ignoreDifferences"], &document.value, live.as_ref().unwrap_or(&Value::Null));
        if is_in_doubt {
            sync.writer.skip(format!("the ignoreDifferences of {key}"), "only plain paths of jq are read");
        }
        let compared = live
            .as_ref()
            .map_or_else(|| document.value.clone(), |live| ignored::keeping(&document.value, live, &fields));
        let previous = previous(sync, &key);
        let differs = sync.writer.would_change(&compared, method(&document.value, spec, &previous));
        is_out_of_sync |= differs;
        let is_respected = is_on(&Value::Null, spec, "RespectIgnoreDifferences");
        let mut drawn = head.rendering.varying(&document.value);
        drawn.retain(|field| !is_respected || !fields.iter().any(|ignored| field.0.starts_with(&ignored.0)));
        if let Some(field) = drawn.first() {
            let was_so = sync.base.is_some_and(|base| !base.rendering.varying(&document.value).is_empty());
            let message = format!(
                "{field} differs on every rendering, and `lookup` finds nothing under Argo CD, so every sync changes it; set it in the values"
            );
            sync.writer.note("regenerated", &document, field, message, Origin::Introduced);
            is_out_of_sync |= was_so && fields.is_empty();
        }
        if is_respected || (!differs && is_on(&Value::Null, spec, "ApplyOutOfSyncOnly")) {
            document.value = compared;
        }
        waves.entry((SYNC, wave(&document.value))).or_default().objects.push(document);
    }
    move_definitions_up(&mut waves);
    (waves, is_out_of_sync)
}

/// A namespace or a CRD is applied with its first user, whatever its own wave.
fn move_definitions_up(waves: &mut Waves) {
    let mut all = Vec::new();
    for (at, wave) in waves.iter_mut() {
        all.extend(wave.objects.extract_if(.., |document| rank(document) == 0).map(|document| (*at, document)));
    }
    for (own, definition) in all {
        let uses = |user: &Document| {
            let (key, defined) = (ObjectKey::of(&user.value), &definition.value);
            if defined["kind"] == "Namespace" {
                defined["metadata"]["name"] == key.namespace.as_str()
            } else {
                defined["spec"]["names"]["kind"] == key.kind.as_str()
            }
        };
        let first = waves
            .iter()
            .find(|(_, wave)| wave.objects.iter().chain(&wave.hooks).any(uses))
            .map_or(own, |(at, _)| own.min(*at));
        waves.entry(first).or_default().objects.push(definition);
    }
    waves.retain(|_, wave| !wave.objects.is_empty() || !wave.hooks.is_empty());
}

/// Adds the mark by which Argo CD tracks it, in the form that the live object has.
fn mark(object: &mut Value, live: Option<&Value>, app: &ObjectKey) {
    let key = ObjectKey::of(object);
    let metadata = live.map_or(&Value::Null, |live| &live["metadata"]);
    let held = metadata["annotations"][ARGO_ANNOTATION].as_str();
    if key.qualified_kind() != apply::CRD && (live.is_none() || held.is_some()) {
        let is_own = live.and_then(objects::tracking::Tracker::of_object).is_some_and(|tracker| tracker.is(app));
        let id = held.filter(|_| is_own).map_or_else(
            || format!("{}:{}/{}:{}/{}", app.name, key.group, key.kind, key.namespace, key.name),
            str::to_owned,
        );
        map_at(object, &["metadata", "annotations"]).insert(ARGO_ANNOTATION.to_owned(), id.into());
    }
    for label in [INSTANCE, "argocd.argoproj.io/instance"]
        .into_iter()
        .filter(|label| metadata["labels"][label] == app.name.as_str())
    {
        map_at(object, &["metadata", "labels"]).entry(label).or_insert(app.name.as_str().into());
    }
}

fn previous(sync: &Sync<'_, '_>, key: &ObjectKey) -> Value {
    let applied = apply::last_applied(&sync.writer.live(key).unwrap_or_default());
    let mut previous = if applied.is_null() { sync.earlier(key) } else { applied };
    // Its own annotation is always sent, so the map is never taken away whole.
    apply::json::remove(&mut previous, "/metadata/annotations", ARGO_ANNOTATION);
    if previous["metadata"]["annotations"] == json!({}) {
        apply::json::remove(&mut previous, "/metadata", "annotations");
    }
    previous
}

fn method<'a>(object: &Value, spec: &Value, previous: &'a Value) -> Method<'a> {
    let applier = if is_on(object, spec, "ServerSideApply") { Applier::ARGO_SERVER_SIDE } else { Applier::ARGO };
    let replaces = is_on(object, spec, "Replace");
    let applier = if replaces { Applier { merge: Merge::Replace, ..applier } } else { applier };
    Method { applier, previous, anew: replaces && is_on(object, spec, "Force") }
}

/// What was made last goes first.
fn add_prunes(sync: &mut Sync<'_, '_>, head: State<'_>, waves: &mut Waves, prunes: Vec<Document>) {
    let numbers: Vec<_> = prunes.iter().map(|live| wave(&live.value)).collect::<BTreeSet<_>>().into_iter().collect();
    let after_all = waves
        .keys()
        .filter(|(phase, _)| *phase == SYNC)
        .map(|(_, number)| *number)
        .chain(numbers.iter().copied())
        .max()
        .unwrap_or(0)
        + 1;
    for live in prunes {
        if option(&live.value, head.spec(), "Prune") == Some("confirm") {
            let message =
                format!("the sync waits for someone to approve the deletion of {}", ObjectKey::of(&live.value));
            sync.warn("waits-for-person", head.definition, "spec.syncPolicy", message);
        }
        let mirrored = numbers
            .iter()
            .zip(numbers.iter().rev())
            .find(|(own, _)| **own == wave(&live.value))
            .map_or(0, |(_, other)| *other);
        let number = if is_on(&live.value, head.spec(), "PruneLast") { after_all } else { mirrored };
        waves.entry((SYNC, number)).or_default().prunes.push(live);
    }
}

fn create_namespace(sync: &mut Sync<'_, '_>, head: State<'_>) {
    let name = text(&head.spec()["destination"]["namespace"]);
    let key = ObjectKey::new("Namespace", "", name);
    if is_on(&Value::Null, head.spec(), "CreateNamespace")
        && !name.is_empty()
        && sync.writer.knows(&key)
        && sync.writer.live(&key).is_none()
    {
        let mut value = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": head.spec()["syncPolicy"]["managedNamespaceMetadata"]});
        map_at(&mut value, &["metadata"]).insert("name".to_owned(), name.into());
        sync.writer.begin(None);
        sync.writer.write(
            &Document { value, source: Default::default() },
            Method { applier: Applier::ARGO, previous: &Value::Null, anew: false },
        );
        sync.advance(&[]);
    }
}

/// Returns whether the sync goes on.
fn run(sync: &mut Sync<'_, '_>, head: State<'_>, phase: usize, mut wave: Wave, is_awaited: bool) -> bool {
    let refused = sync.change.rejections.len();
    sync.writer.begin(None);
    wave.prunes.iter().for_each(|live| sync.writer.prune(live, TOOL, "no longer rendered"));
    wave.objects.sort_by_key(rank);
    for document in &wave.objects {
        let previous = previous(sync, &ObjectKey::of(&document.value));
        let mut document = document.clone();
        // As with kubectl, the map of annotations is never deleted whole.
        if previous["metadata"]["annotations"].is_object() {
            map_at(&mut document.value, &["metadata", "annotations"]);
        }
        sync.writer.write(&document, method(&document.value, head.spec(), &previous));
    }
    let mut objects = sync.writer.take(&[]);
    objects.steps.iter_mut().filter(|_| is_awaited).for_each(|step| step.wait = Wait::Ready { jobs: true });
    sync.writer.begin(Some(PHASES[phase]));
    wave.hooks.sort_by_key(rank);
    for hook in &wave.hooks {
        let key = ObjectKey::of(&hook.value);
        if sync.writer.write(hook, Method { anew: rank(hook) > 0, ..method(&hook.value, head.spec(), &Value::Null) }) {
            let earlier = Some(sync.earlier(&key))
                .filter(|earlier| !earlier.is_null())
                .map(|earlier| apply::normal(&sync.writer.as_stored(&earlier)));
            sync.writer.change.baselines.insert(key, Baseline::Earlier(earlier.unwrap_or_default()));
        }
    }
    let mut hooks = sync.writer.take(&[]);
    hooks.steps.iter_mut().for_each(|step| step.wait = Wait::Ready { jobs: true });
    sync.ends = [objects, hooks].map(|part| sync.change.append(part, &sync.ends)).concat();
    sync.ends.sort_unstable();
    sync.ends.dedup();
    sync.change.rejections.len() == refused
}

/// Waves that do not order what they seem to.
fn warn_of_order(sync: &mut Sync<'_, '_>, waves: &Waves) {
    let settings = sync.writer.snapshot.get(&ObjectKey::new("ConfigMap", &sync.key.namespace, "argocd-cm"));
    let rates_apps = settings.is_some_and(|settings| {
        settings.mentions("argoproj.io_Application") || settings.mentions("argoproj.io/Application")
    });
    let knows_classes = sync.writer.snapshot.header.has_all("StorageClass.storage.k8s.io");
    let mut used = BTreeSet::new();
    let mut is_told = false;
    for (index, wave) in waves.values().enumerate().take(waves.len().saturating_sub(1)) {
        used.extend(wave.objects.iter().chain(&wave.hooks).flat_map(|document| needs::references(&document.value)));
        let has_later_objects = waves.values().skip(index + 1).any(|later| !later.objects.is_empty());
        for document in &wave.objects {
            let key = ObjectKey::of(&document.value);
            let earlier = sync.earlier(&key);
            let field = FieldPath::dotted("metadata.annotations").key("argocd.argoproj.io/sync-wave");
            let is_app = [APPLICATION, APPLICATION_SET].contains(&key.qualified_kind().as_str());
            if is_app
                && has_later_objects
                && !rates_apps
                && !is_told
                && (earlier["spec"] != document.value["spec"] || field.get(&earlier) != field.get(&document.value))
            {
                is_told = true;
                let message = format!(
                    "later waves do not wait for it to sync, unless argocd-cm gives the kind {} a health check",
                    key.kind
                );
                sync.writer.note("wave-does-not-wait", document, &field, message, Origin::Introduced);
            }
            let is_unbound = sync.writer.live(&key).is_none() && document.value["spec"]["volumeName"].is_null();
            if key.kind == "PersistentVolumeClaim" && is_unbound && !used.contains(&key) && !knows_classes {
                let message = "its wave waits for it to be bound, and no pod mounts it by then; if its class is WaitForFirstConsumer, the sync hangs";
                sync.writer.note("wave-may-hang", document, &field, message.to_owned(), Origin::Introduced);
            }
        }
    }
}

/// The Application itself is deleted.
pub fn delete(sync: &mut Sync<'_, '_>, base: State<'_>) {
    let live = sync.writer.snapshot.get(&sync.key).map(|stored| stored.value()).unwrap_or_default();
    if ![&live, &base.definition.value]
        .iter()
        .any(|app| words(&app["metadata"]["finalizers"]).any(|name| name.starts_with(FINALIZER)))
    {
        return sync.warn(
            "kept",
            base.definition,
            "",
            "it has no finalizer, so all its objects stay in the cluster, and nothing looks after them",
        );
    }
    sync.writer.begin(None);
    for live in leftovers(sync, &[]) {
        match option(&live.value, base.spec(), "Delete") {
            Some("false") => sync.leave(&live, "it has Delete=false"),
            _ if !Applier::HELM.prunes(&live.value) => sync.leave(&live, "its resource policy is keep"),
            _ => sync.writer.prune(&live, TOOL, "part of an app that is deleted"),
        }
    }
    sync.advance(&[]);
}
