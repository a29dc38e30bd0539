//! A ScaledObject is an autoscaler.

use serde_json::{Value, json};

use crate::support::*;

fn scaled(name: &str) -> Value {
    let triggers = json!([{"type": "prometheus", "metadata": {"threshold": "5"}}]);
    let spec = json!({
        "scaleTargetRef": {"name": "web"}, "minReplicaCount": 2, "maxReplicaCount": 9,
        "fallback": {"replicas": 3}, "triggers": triggers,
    });
    object("keda.sh/v1alpha1", "ScaledObject", name, spec)
}

fn hpa(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name, json!({"scaleTargetRef": target, "maxReplicas": 9}))
}

fn made_hpa() -> Value {
    let owner = json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "web", "controller": true});
    hpa("keda-hpa-web").with("/metadata/ownerReferences", json!([owner]))
}

fn cluster() -> Snapshot {
    Snapshot::of(three_zones()).running(&deployment("web", 3), &["a-0", "b-0", "c-0"])
}

#[test]
fn replicas_in_a_manifest_override_it() {
    for plan in [
        cluster().and(scaled("web")).and(made_hpa()).plan(&[deployment("web", 1)]),
        cluster().plan(&[deployment("web", 1), scaled("web")]),
    ] {
        assert_eq!(plan["verdict"], "lands", "its fallback's replicas are no pods of its own");
        assert!(warnings(&plan, "replicas-overrides-hpa").concat().contains("ScaledObject/web"), "{plan:#}");
    }
}

#[test]
fn its_webhook_refuses_a_second_autoscaler() {
    let webhook = json!({"name": "vscaledobject.kb.io", "failurePolicy": "Ignore"});
    let metadata = json!({"name": "keda-admission"});
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": metadata, "webhooks": [webhook],
    });
    let guarded = || cluster().and(configuration.clone());
    guarded()
        .and(hpa("old"))
        .ask_of(&[scaled("web")], "plan")
        .exits(1)
        .says("already managed by HorizontalPodAutoscaler/old");
    let running = guarded().and(scaled("web")).and(made_hpa());
    running.ask_of(&[scaled("second")], "plan").exits(1).says("already managed by ScaledObject/web");
    assert_eq!(running.plan(&[scaled("web").with("/spec/maxReplicaCount", 12)])["verdict"], "lands");

    let taking_over = scaled("web")
        .with("/metadata/annotations/scaledobject.keda.sh~1transfer-hpa-ownership", "true")
        .with("/spec/advanced/horizontalPodAutoscalerConfig/name", "old");
    assert_eq!(guarded().and(hpa("old")).plan(&[taking_over])["verdict"], "lands");
    let unguarded = cluster().and(hpa("old")).plan(&[scaled("web")]);
    assert_eq!((&unguarded["verdict"], warnings(&unguarded, "two-autoscalers").len()), (&json!("lands"), 1));
}

#[test]
fn an_audit_holds_it_to_the_rules_for_autoscalers() {
    let window = "/spec/advanced/horizontalPodAutoscalerConfig/behavior/scaleDown/stabilizationWindowSeconds";
    let on_memory =
        scaled("web").with("/spec/triggers/0", json!({"type": "memory", "metricType": "Utilization"})).with(window, 10);
    let rules = "hpa-fights-replicas,hpa-flaps,hpa-missing-requests,hpa-cpu-only,hpa-missing-target";
    let audit = cluster().and(on_memory).and(made_hpa()).ask(&format!("audit -o json --rule {rules}")).json();
    let mut found = each(&audit["findings"], "rule");
    found.sort_unstable();
    assert_eq!(found, ["hpa-fights-replicas", "hpa-flaps", "hpa-missing-requests"]);
    assert!(!audit.to_string().contains("keda-hpa-web"), "the HPA that it makes is not audited again");
}

#[test]
fn new_bounds_scale_the_workload_at_once() {
    let cluster = cluster().and(scaled("web")).and(made_hpa());
    let desired = |scaler: Value| cluster.plan(&[scaler])["workloads"][0]["desired"].clone();
    assert_eq!(desired(scaled("web").with("/spec/minReplicaCount", 5)), 5);
    assert_eq!(desired(scaled("web").with("/metadata/annotations/autoscaling.keda.sh~1paused-replicas", "0")), 0);
    assert_eq!(desired(scaled("web").with("/spec/maxReplicaCount", 20)), Value::Null);
    let full = Snapshot::of(three_zones()).running(&deployment("web", 1).cpu("3"), &["a-0"]).and(hpa("web"));
    full.ask_of(&[hpa("web").with("/spec/minReplicas", 4)], "plan")
        .exits(1)
        .says("scaled by HorizontalPodAutoscaler/web");
    Snapshot::of(three_zones())
        .ask_of(&[deployment("web", 1).cpu("3"), hpa("web").with("/spec/minReplicas", 4)], "plan")
        .exits(1);
}
