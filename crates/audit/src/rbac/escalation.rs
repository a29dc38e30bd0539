//! Chains by which a subject can come to control the cluster.
//!
//! The search runs backwards, a level at a time: first those who are cluster-admin, then those who can make themselves
//! so, then those who can take over a ServiceAccount of the level before. So each chain is a shortest one.

use std::collections::{BTreeMap, BTreeSet};

use objects::{Name, name};

use super::{GROUP, Grant, Rbac, Request, Subject};

/// What is known of ServiceAccounts beyond their bindings.
#[derive(Debug, Default)]
pub struct Accounts {
    /// Those whose token is mounted in some pod.
    pub running: BTreeSet<Subject>,
    /// Those that have a token in a Secret.
    pub with_token_secret: BTreeSet<Subject>,
}

#[derive(Debug, Clone)]
pub struct Hop<'a> {
    pub who: Subject,
    /// What they can do: `create pods in namespace ci, to run as ServiceAccount ci/deployer`.
    pub action: String,
    /// The grant that allows it; of several, one that Kubernetes did not make.
    pub grant: Grant<'a>,
    /// Whether it takes any permission that a new cluster would not give them.
    pub is_custom: bool,
    pub is_admin: bool,
    pub next: Option<Subject>,
}

/// Any one of the verbs on any one of the resources: verbs, API group, resources, and the object's name if one matters.
type Need = (&'static str, &'static str, &'static str, &'static str);

const CERTIFICATES: &str = "certificates.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Ways to the top that need nobody else's account. Each takes all of its needs, cluster-wide.
const DIRECT: &[(&str, &[Need])] = &[
    (
        "impersonate the group system:masters",
        &[("impersonate", "", "groups", "system:masters"), ("impersonate", "", "users serviceaccounts", "")],
    ),
    (
        "bind the ClusterRole cluster-admin to itself",
        &[("bind", GROUP, "clusterroles", "cluster-admin"), ("create update patch", GROUP, "clusterrolebindings", "")],
    ),
    (
        "add any permission to its own ClusterRole (escalate)",
        &[("escalate", GROUP, "clusterroles", ""), ("update patch", GROUP, "clusterroles", "")],
    ),
    (
        "request and approve a client certificate in any user's name",
        &[
            ("update patch", CERTIFICATES, "certificatesigningrequests/approval", ""),
            ("create", CERTIFICATES, "certificatesigningrequests", ""),
            ("approve", CERTIFICATES, "signers", "kubernetes.io/kube-apiserver-client"),
        ],
    ),
    ("impersonate any user, the control plane's included", &[("impersonate", "", "users", "")]),
    (
        "point a mutating webhook at itself and rewrite any pod, in kube-system too",
        &[("create update patch", ADMISSION, "mutatingwebhookconfigurations", "")],
    ),
    (
        "run commands in any pod through the kubelet (nodes/proxy), and take its token",
        &[("get create", "", "nodes/proxy", "")],
    ),
];

#[derive(Clone, Copy)]
enum Condition {
    None,
    Running,
    TokenSecret,
}

/// Ways to act as a ServiceAccount. Each takes all of its needs in the account's namespace; `@` stands for its name.
const TAKEOVERS: &[(&str, Condition, &[Need])] = &[
    ("create a token for", Condition::None, &[("create", "", "serviceaccounts/token", "@")]),
    ("impersonate", Condition::None, &[("impersonate", "", "serviceaccounts", "@")]),
    ("create a pod that runs as", Condition::None, &[("create", "", "pods replicationcontrollers", "")]),
    (
        "write a workload that runs as",
        Condition::None,
        &[("create update patch", "apps", "deployments statefulsets daemonsets replicasets", "")],
    ),
    ("create a Job that runs as", Condition::None, &[("create", "batch", "jobs cronjobs", "")]),
    ("exec into a pod that runs as", Condition::Running, &[("create", "", "pods/exec", "")]),
    ("read the token Secret of", Condition::TokenSecret, &[("get list watch", "", "secrets", "")]),
    (
        "create and read a token Secret for",
        Condition::None,
        &[("create", "", "secrets", ""), ("get list watch", "", "secrets", "")],
    ),
];

/// The first hop of each subject that has a chain, and of each that is cluster-admin already.
pub fn hops<'a>(rbac: &'a Rbac, accounts: &Accounts) -> BTreeMap<Subject, Hop<'a>> {
    let mut found = BTreeMap::new();
    let mut open = Vec::new();
    for who in rbac.grants().map(|grant| grant.subject).collect::<BTreeSet<_>>() {
        let grants = rbac.grants_to(who, &[]);
        match admin(who, &grants).or_else(|| direct(who, &grants)) {
            Some(hop) => drop(found.insert(who, hop)),
            None => open.push((who, grants)),
        }
    }
    // Most subjects can take over nobody; leaving them out keeps the levels cheap.
    open.retain(|(_, grants)| grants.iter().any(could_take_over));
    let mut level: Vec<_> = found.values().cloned().collect();
    level.sort_by_key(|hop| !hop.is_admin);
    while !level.is_empty() {
        let targets = Targets::of(&level);
        level.clear();
        open.retain(|(who, grants)| targets.takeover(*who, grants, accounts).map(|hop| level.push(hop)).is_none());
        found.extend(level.iter().map(|hop| (hop.who, hop.clone())));
    }
    found
}

fn admin<'a>(who: Subject, grants: &[Grant<'a>]) -> Option<Hop<'a>> {
    let grant = *grants.iter().find(|grant| grant.namespace().is_none() && grant.is_all_powerful())?;
    Some(Hop { who, action: "do anything".to_owned(), grant, is_custom: false, is_admin: true, next: None })
}

fn direct<'a>(who: Subject, grants: &[Grant<'a>]) -> Option<Hop<'a>> {
    let hops = DIRECT.iter().filter_map(|(action, needs)| {
        let (grant, is_custom) = meet(grants, needs, None, "")?;
        Some(Hop { who, action: (*action).to_owned(), grant, is_custom, is_admin: false, next: None })
    });
    hops.min_by_key(|hop| !hop.is_custom)
}

fn requests<'a>(&(verbs, group, resources, object): &Need, account: &'a str) -> impl Iterator<Item = Request<'a>> {
    let name = if object == "@" { account } else { object };
    let on =
        move |verb| resources.split(' ').map(move |resource| Request { verb, group, resource, name, namespace: None });
    verbs.split(' ').flat_map(on)
}

fn could_take_over(grant: &Grant<'_>) -> bool {
    let mut asked = TAKEOVERS.iter().flat_map(|(.., needs)| *needs).flat_map(|need| requests(need, ""));
    asked.any(|request| grant.role.rules.iter().any(|rule| rule.allows_some(&request)))
}

/// If the grants meet every need: the one to blame, and whether it is custom.
fn meet<'a>(grants: &[Grant<'a>], needs: &[Need], namespace: Option<Name>, account: &str) -> Option<(Grant<'a>, bool)> {
    let meet_one = |need: &Need| {
        let meeting = grants.iter().filter(|grant| grant.reaches(namespace)).filter_map(|grant| {
            let request = requests(need, account).find(|request| grant.allows(&Request { namespace, ..*request }))?;
            Some((*grant, grant.custom_rules().any(|rule| rule.allows(&request))))
        });
        meeting.min_by_key(|(_, is_custom)| *is_custom)
    };
    needs.iter().map(meet_one).collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|(_, is_custom)| !is_custom)
}

/// The ServiceAccounts of one level, each with the subject whose chain it continues.
struct Targets {
    in_order: Vec<(Subject, Subject)>,
    by_namespace: BTreeMap<Name, Vec<(Subject, Subject)>>,
}

impl Targets {
    fn of(level: &[Hop<'_>]) -> Self {
        let mut targets = Self { in_order: Vec::new(), by_namespace: BTreeMap::new() };
        for (who, namespace) in level.iter().filter_map(|hop| Some((hop.who, hop.who.namespace()?))) {
            let member = Subject::ServiceAccount { namespace, name: name("default") };
            let target = (if matches!(who, Subject::Group(_)) { member } else { who }, who);
            targets.in_order.push(target);
            targets.by_namespace.entry(namespace).or_default().push(target);
        }
        targets
    }

    fn takeover<'a>(&self, who: Subject, grants: &[Grant<'a>], accounts: &Accounts) -> Option<Hop<'a>> {
        let scopes: BTreeSet<_> = grants.iter().filter(|grant| could_take_over(grant)).map(Grant::namespace).collect();
        let within = |scope: Option<Name>| scope.map_or(Some(&self.in_order), |scope| self.by_namespace.get(&scope));
        scopes.into_iter().filter_map(within).flatten().find_map(|&(account, next)| {
            let hops = TAKEOVERS.iter().filter_map(|(action, condition, needs)| {
                let possible = match condition {
                    Condition::None => true,
                    Condition::Running => accounts.running.contains(&account),
                    Condition::TokenSecret => accounts.with_token_secret.contains(&account),
                };
                let (grant, is_custom) =
                    possible.then(|| meet(grants, needs, account.namespace(), &account.name()))??;
                let action = format!("{action} {account}");
                Some(Hop { who, action, grant, is_custom, is_admin: false, next: Some(next) })
            });
            hops.min_by_key(|hop| !hop.is_custom)
        })
    }
}
