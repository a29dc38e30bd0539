//! `RELEASE CHART`.

use std::time::Duration;

use anyhow::anyhow;
use live::Deadline;
use live::api::{ApiError, Client};
use live::collect::Wanted;
use live::helm::{Against, Capabilities, HelmError, Release, Upgrade};
use live::predict::{self, Prediction};

use objects::release::record::History;

use super::ChangeArgs;
use crate::cluster::ClusterArgs;
use crate::output;

/// For fetching a chart, and again for rendering it.
const HELM_TIME: Duration = Duration::from_secs(180);

pub fn predict(
    args: &ChangeArgs,
    name: &str,
    chart: &str,
    cluster_args: &ClusterArgs,
    wanted: Wanted,
) -> anyhow::Result<Prediction> {
    let cluster = cluster_args.open_with(args.helm.program.overrides(&cluster_args.connection))?;
    let client = cluster.client();
    let upgrade = upgrade(args, client, name, chart, cluster.default_namespace())?;
    let mut snapshot = cluster.load(&wanted)?;
    args.version.apply(&mut snapshot);
    let history = match client.map(|client| upgrade.release.history(client)) {
        None => History::from_snapshot(&snapshot, &upgrade.release.namespace, name).map_err(|cause| anyhow!(cause))?,
        Some(Err(HelmError::Api(ApiError::Forbidden(_)))) => {
            output::warn("forbidden, so not read: the release's records. The chart is rendered as for a snapshot");
            None
        }
        Some(history) => Some(history?),
    };
    let deadline = Deadline::after(HELM_TIME);
    let examined = output::spin("Rendering the chart", || match client.zip(history.as_ref()) {
        // helm's dry run would take the version from the cluster.
        Some((client, history)) if args.version.is_given() => {
            let capabilities = Capabilities::of_cluster(client)?.at(snapshot.header.version());
            upgrade.examine(Against::Snapshot(&capabilities, Some(history)), &deadline)
        }
        Some((client, history)) => upgrade.examine(Against::Cluster(client, history), &deadline),
        None => upgrade.examine(Against::Snapshot(&Capabilities::of_snapshot(&snapshot), history.as_ref()), &deadline),
    })?;
    Ok(output::spin("Working out the change", || {
        predict::rendered(client, &examined, &upgrade.flags, history.as_ref(), snapshot, args.options())
    })?)
}

pub fn predict_install(args: &ChangeArgs, name: &str, chart: &str, namespace: &str) -> anyhow::Result<Prediction> {
    let (upgrade, history) = (upgrade(args, None, name, chart, namespace)?, History::default());
    let capabilities = Capabilities::of_snapshot(&args.no_cluster());
    let examined = upgrade.examine(Against::Snapshot(&capabilities, Some(&history)), &Deadline::after(HELM_TIME))?;
    Ok(predict::rendered(None, &examined, &upgrade.flags, Some(&history), args.no_cluster(), args.options())?)
}

fn upgrade(
    args: &ChangeArgs,
    client: Option<&Client>,
    name: &str,
    chart: &str,
    namespace: &str,
) -> anyhow::Result<Upgrade> {
    let release = Release::new(name, namespace)?;
    output::spin("Finding the chart", || {
        args.helm.upgrade(client, release, chart, &args.files, &Deadline::after(HELM_TIME))
    })
}
