//! What holds of the readers and of `apply` for any input.

use objects::{Document, Snapshot, apply, manifest, redact, snapshot};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

const OBJECTS: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a, namespace: ns, labels: {a: b}, annotations: {a: b}}
spec:
  replicas: 2
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {partition: 1}}
  volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: a}}
    spec:
      volumes: [{name: v, secret: {secretName: s}}]
      containers: [{name: c, image: 'a:1', args: [--a=b], env: [{name: A, value: a}], resources: {limits: {cpu: 1}}}]
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: ns}, spec: {type: NodePort, sessionAffinity: ClientIP, ports: [{port: 1}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: ns}, data: {a: Yg==}, stringData: {c: d}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: a}, spec: {}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: a, namespace: ns}, spec: {limits: [{type: Container, max: {cpu: 1}, default: {}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: ns}, spec: {hostNetwork: true, containers: [{name: c, image: a, ports: [{containerPort: 1}], resources: {limits: {cpu: 1}}}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: ns}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: a}]}}}}
---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a, namespace: ns}, spec: {maxReplicas: 2, targetCPUUtilizationPercentage: 5, scaleTargetRef: {kind: A, name: a}}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: ns}, spec: {parts: [{a: b}], env: {a: b}}}
";

fn any_value() -> impl Strategy<Value = Value> {
    let tricky = select(
        &["on", "0644", "1e3", "~", "", " a", "- a", "a: b", "---", "a\n---\nb\n", "<<", "{{", "가게", "1Gi"][..],
    );
    let text = prop_oneof![tricky.prop_map(str::to_owned), "\\PC{0,8}"].boxed();
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        text.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        let map = prop::collection::vec((text.clone(), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), map]
    })
}

fn pointers(value: &Value, here: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().map(|(step, child)| (format!("{here}/{step}"), child));
    below.flat_map(|(pointer, child)| pointers(child, &pointer).into_iter().chain([pointer])).collect()
}

/// A valid object, and the same with one field replaced by anything.
fn damaged() -> impl Strategy<Value = (Value, Value)> {
    let objects = manifest::parse_values("objects", OBJECTS.as_bytes()).unwrap();
    (select(objects), any::<Index>(), any_value()).prop_map(|(sound, place, junk)| {
        let mut damaged = sound.clone();
        *damaged.pointer_mut(place.get::<String>(&pointers(&sound, ""))).unwrap() = junk;
        (sound, damaged)
    })
}

fn applied(object: &Value, live: &Value) -> Option<objects::change::Change> {
    let snapshot = Snapshot::from_values([live], None).ok()?;
    Some(apply::kubectl(&[Document { value: object.clone(), source: Default::default() }], &snapshot, "ns"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn yaml_and_json_read_back_as_written(value in any_value()) {
        let value = json!({"a": value});
        for text in [manifest::to_yaml(&value), value.to_string(), format!("{value:#}")] {
            prop_assert_eq!(&manifest::parse_values("", text.as_bytes()).unwrap()[0], &value);
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_at_a_place_in_it(at in any::<Index>(), cut in 0..20usize, junk in "[-:&*!|>{}\\[\\],'\"#\n\r\t a가]{0,6}") {
        let start = at.index(OBJECTS.len());
        let text = format!("{}{junk}{}", &OBJECTS[..start], &OBJECTS[(start + cut).min(OBJECTS.len())..]);
        let errors = [manifest::parse("f", text.as_bytes()).err(), snapshot::read("f", text.as_bytes()).err()];
        for (line, _) in errors.into_iter().flatten().filter_map(|error| error.position) {
            prop_assert!((1..=text.split(['\n', '\r']).count()).contains(&(line as usize)));
        }
    }

    #[test]
    fn any_object_is_either_written_or_refused((sound, damaged) in damaged()) {
        for change in [applied(&damaged, &sound), applied(&sound, &damaged)].into_iter().flatten() {
            prop_assert_eq!(change.edits().count(), usize::from(change.rejections.is_empty()));
            apply::differences(&change);
        }
    }

    #[test]
    fn applying_twice_changes_nothing_more((sound, damaged) in damaged()) {
        let first = applied(&damaged, &sound).unwrap();
        if let Some(again) = first.edits().find_map(|edit| applied(&damaged, edit.after.as_ref()?)) {
            prop_assert_eq!(&again.rejections, &[]);
            prop_assert_eq!(apply::differences(&again).into_iter().flat_map(|diff| diff.fields).collect::<Vec<_>>(), []);
        }
    }

    #[test]
    fn redacting_twice_changes_nothing_more((_, mut object) in damaged()) {
        redact::object(&mut object, "salt");
        let once = object.clone();
        redact::object(&mut object, "salt");
        prop_assert_eq!(object, once);
    }
}
