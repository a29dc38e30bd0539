use serde_json::{Value, json};

use objects::FieldPath;
use objects::credentials::hide_in_file;
use objects::manifest::{parse, parse_values};

const POD: &str =
    "apiVersion: v1\nkind: Pod\nmetadata:\n  name: 웹 # c\nspec:\n  containers:\n  - {name: a}\n\n# end\n";

fn values(text: &str) -> Vec<Value> {
    parse_values("f", text.as_bytes()).unwrap()
}

fn error(text: &str) -> String {
    parse("f", text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn fields_know_their_place() {
    let text = format!("Pulled: oci://x\nDigest: sha256:0\n---\n# Source: c/templates/p.yaml\n{POD}");
    let source = &parse("f", text.as_bytes()).unwrap()[0].source;
    let name = FieldPath::dotted("spec.containers").index(0).key("name");
    assert_eq!(source.locate(&name).unwrap().to_string(), "f:11:6");
    assert_eq!(source.locate(&FieldPath::dotted("metadata.labels.x")).unwrap().to_string(), "f:7:1");
    assert_eq!(source.line(11, hide_in_file), Some("  - {name: a}"));
    assert_eq!(source.template(), Some("c/templates/p.yaml"));
    let written = |path: &str| &text[source.span(&FieldPath::dotted(path)).unwrap().value.clone()];
    assert_eq!(written("metadata"), "name: 웹");
    assert_eq!(written("spec"), "containers:\n  - {name: a}");
    assert_eq!(written("spec.containers"), "- {name: a}");
}

#[test]
fn json_in_a_row_and_typed_lists() {
    let text = "{\"apiVersion\":\"v1\",\"kind\":\"PodList\",\"items\":[{\"a\":\"\\ud83d\\ude00\",\n\t\"b\":1.0}]}\
                {\"apiVersion\":\"v1\",\"kind\":\"Secret\",\"data\":{\"k\":\"eA==\"}}";
    let documents = parse("f", text.as_bytes()).unwrap();
    assert_eq!(documents[0].value, json!({"apiVersion": "v1", "kind": "Pod", "a": "😀", "b": 1}));
    assert_eq!(documents[0].source.locate(&FieldPath::dotted("b")).unwrap().to_string(), "f:2:2");
    assert_eq!((documents[0].source.line(2, hide_in_file), documents[1].source.line(2, hide_in_file)), (None, None));
}

#[test]
fn merge_keys_and_repeats_follow_kubectl() {
    let read =
        values("b: &b {x: 1}\nc: &c {x: 2}\np: {x: 9, <<: *b}\nq: {<<: *b, x: 9}\nr: {<<: [*b, *c]}\ns: 1\ns: 2");
    assert_eq!([&read[0]["p"]["x"], &read[0]["q"]["x"], &read[0]["r"]["x"], &read[0]["s"]], [1, 9, 1, 2]);
    assert_eq!(values("a: |\n  ---\n  x\n---#\non: !!str 1"), [json!({"a": "---\nx\n"}), json!({"true": "1"})]);
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
    });
    for (text, expected) in [
        ("a: 1\nb: {{ .Values.b }}\n", "f:2:4: this is an unrendered template"),
        ("{{- if .Values.on }}\na: 1\n{{- end }}\n", "f:1:1: this is an unrendered template"),
        ("a: |\n  {{ x }}\nb: [\n", "invalid YAML"),
        ("replicaCount: 2\n", "Helm values file"),
        ("apiversion: v1\nkind: Pod\n", "did you mean \"apiVersion\"?"),
        ("{\"a\": 1,\n \"b\" 2}", "f:2:6: invalid JSON"),
        ("{\"a\": 1,\n // why\n \"b\": 2}", "f:2:2: invalid JSON: JSON has no comments"),
        ("\n// why\n{\"a\": 1}", "f:2:1: invalid JSON: JSON has no comments"),
        ("a: \0", "f:1:4: this is not UTF-8"),
        ("a: &a [*a]", "inside its own anchor"),
        (&"[".repeat(10_000), "nested deeper"),
        (&format!("{{\"a\":{}{}}}", "[".repeat(10_000), "]".repeat(10_000)), "nested deeper"),
        (&laughs, "aliases expand past"),
    ] {
        assert!(error(text).contains(expected), "{expected}: {}", error(text));
    }
}
