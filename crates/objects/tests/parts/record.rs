use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use objects::Snapshot;
use objects::api::Time;
use objects::release::record::*;
use serde_json::{Value, json};

fn stored(kind: &str) -> Value {
    let manifest = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: hunter2}\n";
    let payload = json!({
        "name": "shop", "namespace": "ns", "version": 3, "apply_method": "ssa", "from_the_future": 1,
        "info": {"status": "pending-upgrade", "description": "Upgrade \"shop\" failed: hunter2", "deleted": ""},
        "config": {"password": "hunter2"}, "manifest": manifest,
        "hooks": [{"name": "s", "manifest": manifest, "events": ["pre-upgrade"], "delete_policies": null}],
    });
    json!({"kind": kind, "metadata": {"resourceVersion": "7"}, "data": {"release": encode(&payload, kind == "Secret")}})
}

#[test]
fn a_status_patch_changes_label_and_payload_and_nothing_else() {
    for kind in ["Secret", "ConfigMap"] {
        let mut patch = status_patch(&stored(kind), Status::Failed, None, Time::UNIX_EPOCH).unwrap();
        assert_eq!(patch["metadata"]["labels"]["status"], "failed");
        assert_eq!(patch["metadata"]["resourceVersion"], "7");
        patch["kind"] = kind.into();
        let mut expected = payload_of(&stored(kind)).unwrap();
        expected["info"]["status"] = "failed".into();
        assert_eq!(payload_of(&patch).unwrap(), expected);
    }
}

#[test]
fn the_snapshot_form_reads_back_without_any_value() {
    let item = Record::decode(&stored("Secret")).unwrap().to_snapshot_item("salt").unwrap();
    assert!(!item.to_string().contains("hunter2"));
    let snapshot = Snapshot::from_values([&item], None).unwrap();
    let history = History::from_snapshot(&snapshot, "ns", "shop").unwrap().unwrap();
    let record = history.pending().unwrap();
    assert!(record.server_side && record.has_values && record.hooks[0].events == ["pre-upgrade"]);
    assert_eq!(record.documents().unwrap()[0].value["stringData"], json!({"key": ""}));
    assert!(History::from_snapshot(&snapshot, "ns", "sho").unwrap().unwrap().is_absent());
    assert!(History::from_snapshot(&Snapshot::default(), "ns", "shop").unwrap().is_none());
}

#[test]
fn corrupt_records_are_errors() {
    for data in ["", "!", "H4sI", &STANDARD.encode("[]"), &STANDARD.encode("{}")] {
        assert!(Record::decode(&json!({"kind": "ConfigMap", "data": {"release": data}})).is_err(), "{data}");
    }
}

#[test]
fn the_last_good_revision_is_one_that_ran() {
    use Status::*;
    let (done, failed) = ("Upgrade complete", "Upgrade \"r\" failed: timeout");
    let rollback_failed = "Rollback \"r\" failed: no ConfigMap";
    let last_good = |rows: &[(Status, &str)]| {
        let record = |(revision, &(status, description)): (u32, &(Status, &str))| Record {
            revision,
            status,
            description: description.to_owned(),
            ..Record::default()
        };
        History::new((1..).zip(rows).map(record).collect()).last_good().map(|record| record.revision)
    };
    assert_eq!(last_good(&[(Deployed, done), (Failed, failed), (Failed, failed)]), Some(1));
    assert_eq!(last_good(&[(Superseded, done), (Failed, failed)]), Some(1));
    assert_eq!(last_good(&[(Superseded, done), (Superseded, failed), (Failed, rollback_failed)]), Some(1));
    assert_eq!(last_good(&[(Superseded, done), (Superseded, "Rollback to 1"), (Failed, rollback_failed)]), Some(1));
    assert_eq!(last_good(&[(Superseded, "Initial install underway"), (Failed, rollback_failed)]), None);
    assert_eq!(last_good(&[(Superseded, done), (Uninstalled, ""), (Failed, failed)]), None);
}
