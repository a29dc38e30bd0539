//! Random pods get from the twin's Pod Security admission what they get from a real API server, word for word.

mod random_pod;

use anyhow::Result;
use serde_json::json;
use testbed::json::text;
use testbed::{Cluster, tools};
use twin::admission::pod_security::violation;

const PODS_PER_POLICY: usize = 50;
/// The standards on each side of every change to a control.
const VERSIONS: &str = "latest v1.7 v1.8 v1.18 v1.19 v1.21 v1.22 v1.23 v1.24 v1.25 v1.26 v1.27 v1.28 v1.29 v1.30 v1.31 \
    v1.32 v1.33 v1.99";
/// A part of each way in which a pod can be refused.
const REFUSALS: [&str; 19] = [
    "forbidden AppArmor profile (",
    "forbidden AppArmor profiles (",
    "non-default capabilities",
    "host namespaces",
    "hostPath volumes",
    "hostPort (",
    "privileged (",
    "seLinuxOptions (",
    "seccompProfile (forbidden annotation",
    "seccompProfile.type to \"Unconfined\"",
    "seccompProfile (pod or",
    "forbidden sysctls",
    "hostProcess (",
    "allowPrivilegeEscalation !=",
    "unrestricted capabilities",
    "restricted volume types",
    "runAsNonRoot=false",
    "runAsNonRoot=true",
    "runAsUser=0 (",
];

#[test]
fn refusals_are_the_api_servers_own() -> Result<()> {
    let Some(cluster) = Cluster::builder().api_only().start_or_skip() else { return Ok(()) };
    let minor: u32 = tools::kubernetes_version().split('.').nth(1).unwrap_or_default().parse()?;
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut admitted, mut refusals) = (0, Vec::new());
    for (level, version) in VERSIONS.split(' ').flat_map(|version| [("baseline", version), ("restricted", version)]) {
        let namespace = format!("{level}-{version}").replace('.', "-");
        let labels =
            json!({"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version});
        cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace, "labels": labels}}))?;
        let root = format!("/api/v1/namespaces/{namespace}");
        cluster.create(&format!("{root}/serviceaccounts"), &json!({"metadata": {"name": "default"}}))?;
        let labels = serde_json::from_value(labels)?;
        for _ in 0..PODS_PER_POLICY {
            let pod = random_pod::generate(&mut rng);
            let (code, answer) = cluster.call("POST", &format!("{root}/pods?dryRun=All"), Some(&pod))?;
            let real = match code {
                201 => None,
                403 => text(&answer["message"]).split_once("is forbidden: ").map(|(_, why)| why.to_owned()),
                // Validation comes first, and some mixes of settings fail it.
                422 => continue,
                _ => panic!("{code} {answer}"),
            };
            assert_eq!(violation(&labels, &pod, minor), real, "{pod}");
            admitted += usize::from(real.is_none());
            refusals.extend(real);
        }
    }
    assert!(admitted > 200 && refusals.len() > 500, "{admitted} admitted, {} refused", refusals.len());
    let recent = [("procMount (", 33), ("probe or lifecycle host (", 34)];
    for part in recent.into_iter().filter(|(_, since)| minor >= *since).map(|(part, _)| part).chain(REFUSALS) {
        assert!(refusals.iter().any(|refusal| refusal.contains(part)), "no pod was refused with {part:?}");
    }
    Ok(())
}
