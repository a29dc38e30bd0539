//! What an audit learns from Secrets, which a snapshot does not hold: Helm's releases, and when tokens were last used.
//! Each function gives `None` when the Secrets may not be listed.

use std::collections::BTreeSet;

use objects::ObjectKey;
use objects::release::record::History;
use serde_json::{Value, json};

use crate::api::{ApiError, Client};
use crate::helm::{Driver, HelmError, Release};

/// The releases that have a failed or pending revision. An empty namespace is all of them.
pub fn troubled_releases(client: &Client, namespace: &str) -> Result<Option<Vec<History>>, HelmError> {
    releases_with(client, namespace, "failed,pending-install,pending-upgrade,pending-rollback")
}

/// Those, and the releases that are deployed.
pub fn live_releases(client: &Client, namespace: &str) -> Result<Option<Vec<History>>, HelmError> {
    releases_with(client, namespace, "deployed,failed,pending-install,pending-upgrade,pending-rollback")
}

fn releases_with(client: &Client, namespace: &str, statuses: &str) -> Result<Option<Vec<History>>, HelmError> {
    let driver = Driver::from_environment()?;
    let labels = &format!("owner=helm,status in ({statuses})");
    let Some(records) = unless_forbidden(client.list(driver.kind(), namespace, labels))? else { return Ok(None) };
    let release = |record: &Value| {
        Some((ObjectKey::of(record).namespace, record["metadata"]["labels"]["name"].as_str()?.to_owned()))
    };
    let history = |(namespace, name): (objects::Name, String)| {
        let mut history = Release { name, namespace: namespace.to_string(), driver }.history(client)?;
        if let Some(latest) = history.records.last_mut() {
            latest.description = latest.credentials().hide(&latest.description);
        }
        Ok(history)
    };
    records
        .iter()
        .filter_map(release)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(history)
        .collect::<Result<_, _>>()
        .map(Some)
}

/// The ServiceAccounts' long-lived tokens: whose each is, and its labels. The tokens themselves are dropped here.
pub fn token_secrets(client: &Client) -> Result<Option<Vec<Value>>, ApiError> {
    const ACCOUNT: &str = "kubernetes.io/service-account.name";
    let secrets = unless_forbidden(client.list_where("Secret", "", "", "type=kubernetes.io/service-account-token"))?;
    let outline = |secret: &Value| {
        let given = &secret["metadata"];
        let annotations = json!({ACCOUNT: given["annotations"][ACCOUNT]});
        json!({"type": secret["type"], "metadata": {"namespace": given["namespace"], "labels": given["labels"], "annotations": annotations}})
    };
    Ok(secrets.map(|secrets| secrets.iter().map(outline).collect()))
}

fn unless_forbidden<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(ApiError::Forbidden(_)) => Ok(None),
        answer => answer.map(Some),
    }
}
