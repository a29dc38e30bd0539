//! `kubectl apply`.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::json::{remove, text};
use super::writer::{Method, Writer};
use super::{ApiServer, Applier, Merge, Offline, kubectl_prune};
use crate::api::{self, LabelSelector};
use crate::change::{Change, Origin};
use crate::redact::LAST_APPLIED;
use crate::tracking::Tracker;
use crate::workload::Kind;
use crate::{Document, FieldPath, ObjectKey, Snapshot};

/// The flags of `kubectl apply` that bear on what is written.
#[derive(Debug, Clone)]
pub struct KubectlFlags {
    pub applier: Applier,
    /// Only objects with these labels are applied or pruned.
    pub selector: Option<LabelSelector>,
    /// The kinds that are pruned, spelt `Deployment.apps`.
    pub prune: Option<Vec<String>>,
}

impl Default for KubectlFlags {
    fn default() -> Self {
        Self { applier: Applier::KUBECTL, selector: None, prune: None }
    }
}

impl KubectlFlags {
    /// Those that `--prune` looks at unless it is given others. With `-n`, only the kinds that have namespaces.
    pub fn usual_kinds(has_namespace_flag: bool) -> Vec<String> {
        let cluster_wide = if has_namespace_flag { &[][..] } else { &["Namespace", "PersistentVolume"] };
        let others = ["ConfigMap", "Endpoints", "PersistentVolumeClaim", "Secret", "Service", crate::api::INGRESS];
        let workloads =
            Kind::ALL.into_iter().filter(|kind| crate::is_built_in_group(kind.group())).map(Kind::qualified);
        workloads.chain(others).chain(cluster_wide.iter().copied()).map(str::to_owned).collect()
    }

    pub fn selects(&self, object: &Value) -> bool {
        let labels = || api::view(&object["metadata"]["labels"]).unwrap_or_default();
        self.selector.as_ref().is_none_or(|selector| selector.matches(&labels()))
    }
}

/// What `kubectl apply` would write. Objects that name no namespace go to `namespace`.
pub fn kubectl(documents: &[Document], snapshot: &Snapshot, namespace: &str) -> Change {
    kubectl_on(&Offline, documents, snapshot, namespace, &KubectlFlags::default())
}

/// As [`kubectl`], with a live API server to ask.
pub fn kubectl_on(
    server: &dyn ApiServer,
    documents: &[Document],
    snapshot: &Snapshot,
    namespace: &str,
    flags: &KubectlFlags,
) -> Change {
    let mut documents = super::in_namespace(documents, snapshot, server, namespace);
    documents.retain(|document| flags.selects(&document.value));
    let is_client_side = flags.applier.merge == Merge::Kubectl;
    let mut writer = Writer::new(snapshot, server);
    let mut applied = FxHashMap::<ObjectKey, Value>::default();
    documents.iter().for_each(|document| writer.kinds.expect(&document.value));
    writer.begin(None);
    for document in &mut documents {
        remove(&mut document.value, "/metadata/annotations", LAST_APPLIED);
        let (key, name) = (ObjectKey::of(&document.value), FieldPath::dotted("metadata.name"));
        // Argo CD makes a hook anew at each sync, and nobody means to apply one with kubectl.
        let is_hook = document.value["metadata"]["annotations"]["argocd.argoproj.io/hook"].is_string();
        if is_hook {
            let message =
                "it is a hook of Argo CD's, so it is taken to be made anew; `plimsoll review` plans a whole sync";
            writer.note("argocd-hook", document, &name, message.to_owned(), Origin::Introduced);
            let method = Method { applier: flags.applier, previous: &Value::Null, anew: true };
            writer.write(&document.clone().named(), method);
            continue;
        }
        if key.name.is_empty() {
            writer.reject(document, &name, "cannot use generate name with apply".to_owned());
            continue;
        }
        let earlier = applied.insert(key, document.value.clone());
        if earlier.is_some() {
            let message = "it is given more than once, and the last one wins".to_owned();
            writer.note("duplicate-object", document, &name, message, Origin::Introduced);
        }
        if document.source.runs_on() {
            let message = "no `---` parts it from the object above, which is therefore not applied".to_owned();
            writer.note("missing-separator", document, &FieldPath::dotted("kind"), message, Origin::Introduced);
        }
        let mut previous = earlier.unwrap_or_else(|| last_applied(&writer.live(&key).unwrap_or_default()));
        // kubectl always sends its own annotation, so it never deletes the map that holds it.
        for manifest in [&mut previous, &mut document.value] {
            if is_client_side && manifest["metadata"].is_object() && manifest["metadata"]["annotations"].is_null() {
                manifest["metadata"]["annotations"] = serde_json::json!({});
            }
        }
        writer.write(document, Method { applier: flags.applier, previous: &previous, anew: false });
    }
    if let Some(kinds) = &flags.prune {
        kubectl_prune::prune(&mut writer, &documents, kinds, |object| flags.selects(object));
    }
    warn_of_other_tool(&mut writer, &documents);
    writer.finish(&documents)
}

/// Someone who pipes in `helm template` means to run helm, which merges from another base and prunes. So do the others.
fn warn_of_other_tool(writer: &mut Writer<'_>, documents: &[Document]) {
    let tracked = documents.iter().find_map(|document| {
        let live = writer.snapshot.get(&ObjectKey::of(&document.value))?;
        Some((document, Tracker::of_stored(&live.key(), &live.metadata)?))
    });
    let Some((document, tracker)) = tracked else { return };
    let (id, advice) = match &tracker {
        Tracker::Helm { name, .. } => {
            ("managed-by-helm", format!("what helm would do, give `{name} CHART` in place of -f"))
        }
        _ => ("managed-by-gitops", "what a merge would do, use `plimsoll review`".to_owned()),
    };
    let message = format!("it belongs to {tracker}, and this is what `kubectl apply` would do; for {advice}");
    writer.note(id, document, &FieldPath::default(), message, Origin::Introduced);
}

/// The manifest that was last applied from the client's side; null if none.
pub fn last_applied(live: &Value) -> Value {
    text(&live["metadata"]["annotations"][LAST_APPLIED]).parse().ok().filter(Value::is_object).unwrap_or_default()
}
