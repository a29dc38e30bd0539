//! What `kubectl apply`, or a Helm upgrade or rollback, would write.
//!
//! Each function takes a snapshot, reads into it the objects that the change names or refers to, and gives it back.
//! Without a client the snapshot is all that there is.

mod admission;
mod pods;
mod server;
mod status;
mod versions;

use std::collections::BTreeSet;

use objects::apply::{self, KubectlFlags, images::Running, needs};
use objects::change::Change;
use objects::release::record::{History, Record};
use objects::release::{Inventory, Kind, Operation};
use objects::{Document, InputError, ObjectKey, Snapshot};

use crate::Deadline;
use crate::api::{ApiError, Client};
use crate::collect::{self, Wanted};
use crate::helm::{Against, Examined, Flags, Helm, HelmError, Upgrade};
pub use server::Server;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Keep the image tags that are running.
    pub live_images: bool,
    /// Ask the API server what it would make of each object.
    pub dry_run: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { live_images: false, dry_run: true }
    }
}

pub struct Prediction {
    pub change: Change,
    pub snapshot: Snapshot,
    /// What is applied, hooks included, each with its namespace.
    pub documents: Vec<Document>,
    /// The revision that helm would store.
    pub record: Option<Record>,
}

pub fn kubectl(
    client: Option<&Client>,
    documents: &[Document],
    namespace: &str,
    flags: &KubectlFlags,
    snapshot: Snapshot,
    options: Options,
) -> Result<Prediction, ApiError> {
    let server = Server::new(client, options.dry_run);
    let mut documents = apply::in_namespace(documents, &snapshot, &server, namespace);
    documents.retain(|document| flags.selects(&document.value));
    let mut snapshot = read_needed(client, snapshot, &documents, BTreeSet::new())?;
    if let (Some(client), Some(kinds)) = (client, &flags.prune) {
        let namespaces: BTreeSet<_> =
            documents.iter().map(|document| ObjectKey::of(&document.value).namespace).collect();
        let kinds: Vec<_> = kinds.iter().map(String::as_str).collect();
        let in_namespace = namespaces.iter().filter(|namespace| !namespace.is_empty());
        let wanted = in_namespace.fold(Wanted::default(), |wanted, namespace| wanted.and_in(namespace, &kinds));
        snapshot = collect::extend(client, snapshot, &wanted, &|_| {})?;
    }
    if options.live_images {
        Running::of(&documents, &snapshot).keep(&mut documents);
    }
    let change = server.change(|| apply::kubectl_on(&server, &documents, &snapshot, namespace, flags))?;
    Ok(Prediction { change, snapshot, documents, record: None })
}

/// For `deploy`: the client has the credentials that helm will be given.
pub fn upgrade(
    client: &Client,
    upgrade: &Upgrade,
    history: &History,
    snapshot: Snapshot,
    options: Options,
    deadline: &Deadline,
) -> Result<Prediction, HelmError> {
    let examined = upgrade.examine(Against::Cluster(client, history), deadline)?;
    let server = Server::new(Some(client), options.dry_run).for_deployer();
    predict_examined(&server, &examined, &upgrade.flags, Some(history), snapshot, options)
}

/// `history` is `None` when the release's records could not be read.
pub fn rendered(
    client: Option<&Client>,
    examined: &Examined,
    flags: &Flags,
    history: Option<&History>,
    snapshot: Snapshot,
    options: Options,
) -> Result<Prediction, HelmError> {
    predict_examined(&Server::new(client, options.dry_run), examined, flags, history, snapshot, options)
}

fn predict_examined(
    server: &Server<'_>,
    Examined { rendering, rendered, crds }: &Examined,
    flags: &Flags,
    history: Option<&History>,
    snapshot: Snapshot,
    options: Options,
) -> Result<Prediction, HelmError> {
    let kind = if rendering.is_install { Kind::Install } else { Kind::Upgrade };
    let operation = Operation { crds, rendered: Some(rendered), ..operation(kind, &rendering.record, flags, history) };
    let mut prediction = predict(server, &operation, snapshot, options)?;
    prediction.change.not_checked.extend(rendering.not_checked.iter().cloned());
    if let Some(large) = &rendering.large_record {
        large.judge(&rendering.record, &mut prediction.change);
    }
    Ok(prediction)
}

/// For `deploy`, as [`upgrade`] is.
pub fn rollback(
    client: &Client,
    helm: &Helm,
    flags: &Flags,
    history: &History,
    to: u32,
    snapshot: Snapshot,
    options: Options,
) -> Result<Prediction, HelmError> {
    let earlier = history.get(to).ok_or_else(|| HelmError::Unusable(format!("the release has no revision {to}")))?;
    let server_side = helm.is_v4() && !flags.force_replace && flags.server_side.unwrap_or(earlier.server_side);
    let target = Record { server_side, revision: history.next_revision(), ..earlier.clone() };
    let server = Server::new(Some(client), options.dry_run).for_deployer();
    predict(&server, &operation(Kind::Rollback, &target, flags, Some(history)), snapshot, options)
}

fn operation<'a>(kind: Kind, target: &'a Record, flags: &Flags, history: Option<&'a History>) -> Operation<'a> {
    let Flags { create_namespace, no_hooks, take_ownership, force_replace, force_conflicts, .. } = *flags;
    Operation {
        create_namespace,
        no_hooks,
        take_ownership,
        force_replace,
        force_conflicts,
        ..Operation::new(kind, target, history)
    }
}

fn predict(
    server: &Server<'_>,
    operation: &Operation<'_>,
    snapshot: Snapshot,
    options: Options,
) -> Result<Prediction, HelmError> {
    let client = server.client();
    let unusable = |error: InputError| HelmError::Unusable(error.to_string());
    let mut inventory = Inventory::of(operation, &snapshot, server).map_err(unusable)?;
    let mut earlier: BTreeSet<_> = inventory.earlier().chain(inventory.crds()).collect();
    earlier.insert(ObjectKey::new("Namespace", "", &operation.target.namespace));
    let snapshot = read_needed(client, snapshot, &inventory.documents(operation.kind), earlier)?;
    if options.live_images {
        inventory.keep_live_images(&snapshot);
    }
    let change = server.change(|| operation.change(&inventory, &snapshot, server))?;
    Ok(Prediction {
        change,
        snapshot,
        documents: inventory.documents(operation.kind),
        record: Some(operation.target.clone()),
    })
}

/// Reads the documents' live objects and `others`, and then what any of them refers to.
pub fn read_needed(
    client: Option<&Client>,
    snapshot: Snapshot,
    documents: &[Document],
    mut others: BTreeSet<ObjectKey>,
) -> Result<Snapshot, ApiError> {
    let Some(client) = client else { return Ok(snapshot) };
    let read = |snapshot: Snapshot, keys: BTreeSet<ObjectKey>| {
        let missing: Vec<_> = keys.into_iter().filter(|key| !snapshot.header.would_have(key)).collect();
        match missing.is_empty() {
            true => Ok(snapshot),
            false => collect::extend(client, snapshot, &Wanted::default().and_objects(missing), &|_| {}),
        }
    };
    let named: Vec<_> = documents.iter().map(|document| ObjectKey::of(&document.value)).collect();
    others.extend(named.iter().flat_map(|key| [*key, ObjectKey::new("Namespace", "", &key.namespace)]));
    let snapshot = versions::read_as_written(client, read(snapshot, others)?, documents)?;
    // A merge can keep a reference that only the live object has.
    let live: Vec<_> = named.iter().filter_map(|key| Some(snapshot.get(key)?.value())).collect();
    let referred = documents.iter().map(|document| &document.value).chain(&live).flat_map(needs::references).collect();
    read(snapshot, referred)
}
