//! What the user asks of one deploy.

use std::str::FromStr;
use std::time::Duration;

use objects::ObjectKey;
use objects::apply::scope::Only;
use objects::config::Config;
use objects::workload::Kind;

use crate::helm::Helm;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub gate: Gate,
    pub only: Vec<Only>,
    /// Workloads that fail neither the gate nor the wait.
    pub accept: Vec<Named>,
    pub allow_state_loss: Vec<Named>,
    /// Services, Ingresses and routes that may stop serving.
    pub allow_outage: Vec<Named>,
    pub check_images: bool,
    pub on_failure: OnFailure,
    pub config: Config,
    pub profile: twin::Profile,
    /// helm's own wait, which holds its post hooks back. plimsoll waits whatever this says.
    pub wait: Option<Wait>,
    pub wait_for_jobs: bool,
    pub timeout: Option<Duration>,
    pub history_max: Option<u32>,
    /// Further flags for `helm upgrade`, such as `--description=…`.
    pub passed: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Gate {
    #[default]
    Enforce,
    Warn,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnFailure {
    #[default]
    Rollback,
    Keep,
}

/// Helm 4's strategies. Helm 3 has only the legacy one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Watcher,
    Legacy,
}

impl Options {
    pub(super) fn accepts(&self, workload: &ObjectKey) -> bool {
        self.accept.iter().any(|named| named.is(workload))
    }

    /// helm's wait cannot be told to pass over a workload.
    pub(super) fn helm_waits(&self, objects: impl IntoIterator<Item = ObjectKey>) -> bool {
        self.wait.is_some() && !objects.into_iter().any(|key| Kind::of(&key).is_some() && self.accepts(&key))
    }

    pub(super) fn allows_outage(&self, key: &ObjectKey) -> bool {
        self.allow_outage.iter().any(|named| named.is(key))
    }

    /// The flags that `upgrade` and `rollback` share.
    pub(super) fn helm_flags(&self, helm: &Helm, waits: bool, time_left: Duration) -> Vec<String> {
        // Left to itself, helm would give up after five minutes.
        let timeout = self.timeout.unwrap_or(time_left + Duration::from_secs(60));
        let mut flags = vec![format!("--timeout={}ms", timeout.as_millis())];
        flags.extend(self.history_max.map(|most| format!("--history-max={most}")));
        if let Some(wait) = self.wait
            && waits
        {
            flags.push(if helm.is_v4() && wait == Wait::Legacy { "--wait=legacy" } else { "--wait" }.to_owned());
            flags.extend(self.wait_for_jobs.then(|| "--wait-for-jobs".to_owned()));
        }
        flags
    }
}

/// `KIND/NAME`, with the kind spelt in any way that kubectl takes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    kind: String,
    name: String,
}

impl Named {
    pub fn is(&self, key: &ObjectKey) -> bool {
        let given = self.kind.split('.').next().unwrap_or_default().to_lowercase();
        let singular = match given.as_str() {
            "svc" => "Service",
            "pvc" => "PersistentVolumeClaim",
            "pv" => "PersistentVolume",
            "ns" => "Namespace",
            "crd" | "crds" => "CustomResourceDefinition",
            "ing" | "ingresses" => "Ingress",
            other => Kind::spelt(other).map_or(other.strip_suffix('s').unwrap_or(other), |kind| kind.name()),
        };
        key.name == self.name && [singular, &given].iter().any(|kind| key.kind.eq_ignore_ascii_case(kind))
    }
}

impl FromStr for Named {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
        let (kind, name) = parts.ok_or("expected KIND/NAME, such as Deployment/api")?;
        Ok(Self { kind: kind.to_owned(), name: name.to_owned() })
    }
}

impl std::fmt::Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

#[test]
fn kinds_are_spelt_as_for_kubectl() {
    let is = |text: &str| text.parse::<Named>().unwrap().is(&ObjectKey::new("StatefulSet.apps", "shop", "db"));
    assert!(["StatefulSet/db", "statefulsets.apps/db", "sts/db"].into_iter().all(is));
    assert!(!is("Deployment/db") && !is("sts/d"));
    for (kind, spellings) in [
        ("Service", "svc service Services"),
        ("Ingress.networking.k8s.io", "ing ingress ingresses.networking.k8s.io"),
        ("HTTPRoute.gateway.networking.k8s.io", "httproute httproutes HTTPRoute"),
    ] {
        for spelling in spellings.split(' ') {
            let named: Named = format!("{spelling}/web").parse().unwrap();
            assert!(named.is(&ObjectKey::new(kind, "shop", "web")), "{spelling}");
            assert!(!named.is(&ObjectKey::new("Deployment.apps", "shop", "web")), "{spelling}");
        }
    }
    assert!(["db", "/db", "sts/", "shop/sts/db"].iter().all(|text| text.parse::<Named>().is_err()));
}
