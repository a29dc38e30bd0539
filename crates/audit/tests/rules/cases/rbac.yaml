cluster-admin-binding:
  - name: by name
    files: [&admin {use: cluster-binding, name: boss, roleRef: {name: cluster-admin}}]
    fires: error … ServiceAccount shop/robot cluster-admin in the whole cluster
  - name: by an equivalent role
    files: [{use: cluster-binding}, {use: admin-role, name: worker}]
    fires: ClusterRole/worker, which allows everything
  - name: added to the default binding
    cluster:
      - {use: admin-role}
      - {<<: *admin, name: cluster-admin, subjects: [&masters {kind: Group, name: "system:masters"}, &ada {kind: User, name: ada}]}
    fires: User ada
  - {name: in a namespace, files: [{use: binding, roleRef: {kind: ClusterRole, name: cluster-admin}}], fires: warning … in namespace shop}
  - {name: the default binding, cluster: [{use: admin-role}, {<<: *admin, name: cluster-admin, subjects: [*masters]}]}
  - {name: a provider's, cluster: [{use: admin-role}, {<<: *admin, metadata: {labels: {addonmanager.kubernetes.io/mode: Reconcile}}}]}
  - {name: a narrow role, files: [{use: cluster-binding}, {use: cluster-role}]}

wildcard-rule:
  - name: verbs
    files: [{use: role, rules: &every [{apiGroups: [""], resources: [pods], verbs: ["*"]}]}]
    fires: warning … every verb on pods in the core API group
  - {name: an operator's own, files: [{use: role, rules: [{apiGroups: [db.example.com], resources: ["*"], verbs: [get]}]}], fires: advice}
  - {name: a default name with other content, cluster: [{use: cluster-role, name: "system:discovery", rules: *every}], fires: every verb}
  - {name: the default role, cluster: [{use: admin-role}]}
  - {name: URLs, files: [{use: cluster-role, rules: [{nonResourceURLs: ["/metrics/*"], verbs: [get]}]}]}

secrets-readable:
  - name: in the cluster
    files: [{use: cluster-binding}, {use: cluster-role, rules: &secrets [{apiGroups: [""], resources: [secrets], verbs: [list]}]}]
    fires: error ClusterRole/worker … shop/robot list every Secret in the cluster
  - {name: in a namespace, files: [{use: binding}, {use: role, rules: *secrets}], fires: warning … every Secret in shop}
  - {name: the role is in the cluster, files: [{use: binding}], cluster: [{use: role, rules: *secrets}], fires: RoleBinding/worker}
  - {name: edit everywhere, files: [{use: cluster-binding, roleRef: {name: edit}}], fires: ClusterRoleBinding/worker}
  - {name: edit in a namespace, files: [{use: binding, roleRef: {kind: ClusterRole, name: edit}}]}
  - name: by name
    files: [{use: binding}, {use: role, rules: [{apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [tls]}]}]

cross-namespace-access:
  - {name: an account, files: [{use: binding, subjects: &ci [{kind: ServiceAccount, name: runner, namespace: ci}]}], fires: ci/runner}
  - {name: all accounts, files: [{use: binding, subjects: [{kind: Group, name: "system:serviceaccounts"}]}], fires: Group system:serviceaccounts}
  - {name: its own, files: [{use: binding, subjects: [{kind: ServiceAccount, name: robot}, *ada]}]}
  - name: an aggregated API server
    files: [{use: binding, metadata: {namespace: kube-system}, roleRef: {name: extension-apiserver-authentication-reader}}]
  - {name: the namespace is not known, files: [{use: binding, metadata: {namespace: null}, subjects: *ci}], unchecked: true}

escalation-path:
  - name: through two accounts
    cluster:
      - {use: admin-role}
      - {<<: *admin, subjects: *ci}
      - {use: role, metadata: {namespace: ci}, rules: [{apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}]}
      - {use: binding, metadata: {namespace: ci}}
    files: [&pods {use: role, rules: [{apiGroups: [""], resources: [pods], verbs: [create]}]}, &hers {use: binding, subjects: [*ada]}]
    fires: >-
      1. User ada can create a pod that runs as ServiceAccount shop/robot (RoleBinding shop/worker → Role worker)
      | 2. ServiceAccount shop/robot can create a token for ServiceAccount ci/runner … 3. ServiceAccount ci/runner can do anything
  - {name: the manifest adds the last hop, cluster: [{use: admin-role}, *pods, *hers], files: [*admin], fires: "/boss: User ada"}
  - name: bind
    files:
      - {use: cluster-binding}
      - use: cluster-role
        rules:
          - &bind {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]}
          - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [create]}
    fires: bind the ClusterRole cluster-admin
  - {name: bind with no way to write a binding, files: [{use: cluster-binding}, {use: cluster-role, rules: [*bind]}]}
  - {name: the strong account is elsewhere, files: [*pods, *hers, {<<: *admin, subjects: *ci}]}

stale-subject:
  - {name: no such account, cluster: [{use: binding}], fires: "shop/robot, which does not exist"}
  - {name: someone who left, people: "grace\ngroup:ada", files: [*hers], fires: "User ada, which is not in the list"}
  - {name: someone in a CSV, people: "team,login\nshop,\"user: ada\"", files: [*hers]}
  - {name: someone who is there, people: "# staff\nuser:ada", files: [*hers]}
  - {name: the account is only in the cluster, files: [{use: binding}], cluster: [{use: account}]}
  - {name: the account comes with it, files: [{use: binding}, {use: account}], cluster: []}
  - {name: no cluster, files: [{use: binding}], unchecked: true}

unused-service-account:
  - {name: never in the logs, cluster: [{use: account}], log: [95, null], fires: warning … no request in 90 days}
  - {name: long ago, cluster: [{use: account}], log: [120, 100], fires: last known use was 100 days ago}
  - {name: short logs, cluster: [{use: account}], log: [12, null], fires: advice … the logs cover only 12 days}
  - name: by its token's label
    cluster: [{use: account}, {use: token, metadata: {labels: {kubernetes.io/legacy-token-last-used: "2025-06-01"}}}]
    fires: 219 days ago … only its long-lived tokens
  - {name: used lately, cluster: [{use: account}], log: [95, 89]}
  - {name: new, cluster: [{use: account, metadata: {creationTimestamp: "2025-12-01T00:00:00Z"}}], log: [95, null]}
  - {name: only an identity for pods, cluster: [{use: account}, &robot {use: web, pod: {serviceAccountName: robot}}], log: [95, null]}
  - {name: no evidence, cluster: [{use: account}], unchecked: true}

token-automounted:
  - {name: the default account, files: [{use: web}], fires: shop/default, fix: unsafe, writes: ["automountServiceAccountToken: false"]}
  - name: the pod overrides the account
    files: [{use: web, pod: {serviceAccountName: robot, automountServiceAccountToken: true}}, &quiet {use: account, automountServiceAccountToken: false}]
    fires: shop/robot
    fix: unsafe
  - {name: off on the account, files: [*robot, *quiet]}
  - {name: it has rights, files: [*robot, {use: account}, {use: binding}]}
  - {name: the account is only in the cluster, files: [*robot]}
  - {name: the namespace is not known, files: [{use: web, metadata: {namespace: null}}, {use: cluster-binding, subjects: [{kind: ServiceAccount, name: default, namespace: prod}]}], unchecked: true}
