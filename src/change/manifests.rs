//! `-f` and `-k`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use live::collect::Wanted;
use live::predict::{self, Prediction};
use live::{Deadline, process};
use objects::apply::{Applier, KubectlFlags, Merge};
use objects::change::Rejection;
use objects::{Document, FieldPath, ObjectKey, apply, manifest};

use super::ChangeArgs;
use crate::cluster::ClusterArgs;
use crate::output;

/// A kustomization may fetch its bases.
const KUSTOMIZE_TIME: Duration = Duration::from_secs(120);

pub fn has_extension(path: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|extension| path.ends_with(extension))
}

pub fn read(args: &ChangeArgs) -> anyhow::Result<Vec<Document>> {
    let documents = match &args.kustomize {
        Some(folder) => kustomize(folder)?,
        None if args.recursive => manifest::read_recursive(&args.files())?,
        None => manifest::read(&args.files())?,
    };
    if let Some(document) =
        documents.iter().find(|document| ObjectKey::of(&document.value).group == "kustomize.config.k8s.io")
    {
        Err(document
            .source
            .error(&FieldPath::default(), "this is a kustomization, not a manifest; give its folder with -k"))?;
    }
    apply::check(&documents)?;
    Ok(documents)
}

fn kustomize(folder: &Path) -> anyhow::Result<Vec<Document>> {
    let name = format!("{} (kustomized)", folder.display());
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["kustomize", "--"]).arg(folder);
    let built = output::spin("Running kustomize", || process::run(&mut kubectl, b"", &Deadline::after(KUSTOMIZE_TIME)));
    let built = built.context("-k needs kubectl")?;
    ensure!(built.status.success(), "kubectl kustomize: {}", built.stderr.trim().trim_start_matches("error: "));
    let documents = manifest::parse(&name, &built.stdout)?;
    ensure!(!documents.is_empty(), "{name}: there are no Kubernetes objects here");
    Ok(documents)
}

pub fn flags(args: &ChangeArgs, has_namespace_flag: bool) -> anyhow::Result<KubectlFlags> {
    let given = args.helm.flags(&[]);
    let mut flags = KubectlFlags::default();
    if given.server_side == Some(true) {
        flags.applier =
            Applier { merge: Merge::ServerSide { force: given.force_conflicts }, ..Applier::KUBECTL_SERVER_SIDE };
    }
    flags.applier.manager =
        args.field_manager.as_deref().map_or(flags.applier.manager, |name| objects::name(name).as_str());
    args.prune.add_to(&mut flags, has_namespace_flag)?;
    Ok(flags)
}

pub fn predict(args: &ChangeArgs, cluster_args: &ClusterArgs, mut wanted: Wanted) -> anyhow::Result<Prediction> {
    let flags = flags(args, cluster_args.namespace().is_some())?;
    let documents = read(args)?;
    ensure!(
        documents.iter().any(|document| flags.selects(&document.value)),
        "no object of the manifests has the labels of -l"
    );
    let cluster = cluster_args.open()?;
    let named = documents.iter().map(|document| ObjectKey::of(&document.value).namespace);
    wanted.fallback_namespaces.extend(named.filter(|namespace| !namespace.is_empty()).map(|name| name.to_string()));
    let mut snapshot = cluster.load(&wanted)?;
    args.version.apply(&mut snapshot);
    let mut prediction = output::spin("Working out the change", || {
        predict::kubectl(cluster.client(), &documents, cluster.default_namespace(), &flags, snapshot, args.options())
    })?;
    if let Some(namespace) = cluster_args.namespace() {
        refuse_other_namespaces(&mut prediction, namespace);
    }
    Ok(prediction)
}

/// As kubectl does when `-n` is given.
fn refuse_other_namespaces(Prediction { change, documents, .. }: &mut Prediction, namespace: &str) {
    let is_elsewhere = |key: &ObjectKey| !key.namespace.is_empty() && key.namespace != namespace;
    change.steps.iter_mut().for_each(|step| step.edits.retain(|edit| !is_elsewhere(&edit.key)));
    change.rejections.retain(|rejection| !rejection.object.as_ref().is_some_and(is_elsewhere));
    for document in documents {
        let key = ObjectKey::of(&document.value);
        if is_elsewhere(&key) {
            let message = format!(
                "the namespace from the provided object {:?} does not match the namespace {namespace:?}; leave out -n",
                key.namespace.as_str()
            );
            let location = document.source.locate(&FieldPath::dotted("metadata.namespace"));
            change.rejections.push(Rejection { object: Some(key), message, location });
        }
    }
}
