//! What is in a manifest, and how it is named on the command line.

use testbed::tools::Tool;

use crate::{Desk, MANIFEST};

fn edited(from: &str, to: &str) -> String {
    assert!(MANIFEST.contains(from), "{from}");
    MANIFEST.replacen(from, to, 1)
}

#[test]
fn other_spellings_of_the_same_object_give_the_same_plan() {
    let desk = Desk::new();
    let clean = desk.plan().answer();
    let listed = MANIFEST.lines().skip(2).map(|line| format!("  {line}\n")).collect::<String>();
    let forms = [
        format!("---\n# nothing here\n---\n{MANIFEST}---\n\n---\nnull\n"),
        format!("Pulled: r.example/charts/web:1\nDigest: sha256:0\n---\n# Source: web/templates/web.yaml\n{MANIFEST}"),
        format!("Saving 1 charts\nDownloading db from repo oci://r.example\nDeleting outdated charts\n---\n{MANIFEST}"),
        format!("apiVersion: apps/v1\nkind: DeploymentList\nitems:\n-\n{listed}"),
        edited("      containers:", "      affinity: null\n      tolerations:\n      volumes: []\n      containers:"),
        edited("matchLabels:", "matchLabels: &labels")
            .replace("labels:\n        app: web", "labels:\n        <<: *labels"),
        edited("replicas: 2", "replicas: 0x2\n  paused: no"),
        edited("500m", "0.5"),
    ];
    for form in forms {
        assert_eq!(desk.put("web.yaml", &form).plan().answer(), clean, "{form}");
    }
}

#[test]
fn files_folders_and_standard_input() {
    let desk = Desk::new();
    let other = |name: &str| MANIFEST.replace("web", name);
    desk.put("all/a.yaml", other("a")).put("all/b.yml", other("b")).put("all/c.yaml", other("c"));
    desk.put("all/README.md", "# not a manifest").put("all/more/d.yaml", other("d"));
    let count = |line: &str| desk.run(line).answer()["workloads"].as_array().unwrap().len();
    assert_eq!(count("plan -f all"), 3);
    assert_eq!(count("plan -R -f all"), 4);
    assert_eq!(count("plan -f all/*.y*ml"), 3);
    assert_eq!(count("cat web.yaml | plan -f - -f all/a.yaml"), 2);
    desk.run("plan -f absent.yaml").is_refusal("absent.yaml: no such file");
    desk.run("plan web.yaml").is_refusal("give -f web.yaml");
    desk.run("plan -f web.yaml --set a=b").is_refusal("need RELEASE CHART");

    let Some(kubectl) = Tool::Kubectl.or_skip() else { return };
    desk.put(
        "all/kustomization.yaml",
        "kind: Kustomization\napiVersion: kustomize.config.k8s.io/v1beta1\nresources: [a.yaml]\nnamePrefix: x-\n",
    );
    desk.run("plan -f all").is_refusal("give its folder with -k");
    let built = desk.run(&format!("PATH='{}'; plan -k all", kubectl.parent().unwrap().display())).answer();
    assert_eq!(built["workloads"][0]["name"], "x-a");
}

#[test]
fn bad_input_has_its_place_and_its_cause() {
    let desk = Desk::new();
    let cases = [
        (edited("web:1", "{{ .Values.image }}"), "web.yaml:21:16: this is an unrendered template"),
        (
            edited("replicas: 2", "replicas: ${COUNT}"),
            "web.yaml:8:3: Deployment/web: spec.replicas: expected a whole number, but found an unrendered",
        ),
        ("replicaCount: 2\nimage: {tag: v1}\n".to_owned(), "Helm values file"),
        ("resources: [web.yaml]\n".to_owned(), "give its folder with -k"),
        (format!("NAME: web\nLAST DEPLOYED: today\nMANIFEST:\n---\n{MANIFEST}NOTES:\nHello\n"), "helm's report"),
        (edited("  replicas", "\treplicas"), "invalid YAML"),
        (edited("replicas: 2", "replicas: '2'"), "take the quotes away"),
        (
            edited("pool: app", "pool: on"),
            "web.yaml:18:9: Deployment/web: spec.template.spec.nodeSelector.pool: expected text",
        ),
        (edited("kind: ", "kind:\u{a0}"), "web.yaml:2:6: this is a no-break space"),
        (format!("```yaml\n{MANIFEST}```\n"), "web.yaml:1:1: this is a Markdown fence"),
        (edited("500m", "500mb"), "web.yaml:24:13"),
        (edited("  name: web\n", ""), "has no metadata.name"),
        ("# nothing\n".to_owned(), "no Kubernetes objects"),
    ];
    for (text, words) in cases {
        desk.put("web.yaml", text).plan().is_refusal(words);
    }
    desk.put("web.yaml", b"kind: \xb0\xa1\n").plan().is_refusal("web.yaml:1:7: this is not UTF-8");
}

#[test]
fn what_the_api_server_would_refuse_is_rejected_with_a_hint() {
    let desk = Desk::new();
    let cases = [
        (edited("nodeSelector", "nodeSelecter"), 17, "did you mean \"nodeSelector\"?"),
        (edited("        image", "        tolerations: []\n        image"), 21, "it belongs to the pod"),
        (edited("  replicas: 2", "  affinity: {}"), 8, "it belongs under template.spec"),
        (edited("apps/v1", "extensions/v1beta1"), 1, "removed in Kubernetes 1.16, so use apps/v1"),
        (edited("apps/v1", "v1"), 1, "did you mean apps/v1?"),
        (edited("Deployment", "Deploymnet"), 1, "did you mean Deployment?"),
    ];
    for (text, line, words) in cases {
        let outcome = desk.put("web.yaml", text).plan();
        let rejection = &outcome.stdout.parse::<serde_json::Value>().unwrap()["rejections"][0];
        assert!(
            outcome.code == Some(1) && rejection["message"].as_str().unwrap().contains(words),
            "{words}: {rejection}"
        );
        assert_eq!(rejection["location"]["line"], line);
    }
}

#[test]
fn an_object_lost_to_a_missing_separator_gets_a_warning() {
    let desk = Desk::new();
    assert!(!desk.plan().stdout.contains("missing-separator"));
    let joined = desk.put("web.yaml", MANIFEST.replace("web", "api") + MANIFEST).plan();
    assert!(joined.stdout.contains("missing-separator") && joined.answer()["workloads"][0]["name"] == "web");
}
