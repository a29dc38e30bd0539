use std::io::{self, Read};

use objects::snapshot::{read, read_within};

#[test]
fn a_trailing_comma_is_named_and_no_item_is_blamed() {
    let list = r#"{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}],"#;
    let error = read("nodes.json", format!("{list}\n}}").as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "nodes.json:2:1: invalid JSON: trailing comma before this bracket");
}

#[test]
fn an_endless_stream_is_refused_at_the_limit_and_no_sooner() {
    for whole in [r#"{"kind": "List", "items": []}"#, "kind: List\nitems: []\n"] {
        assert!(read_within("pipe", whole.as_bytes(), whole.len() as u64).is_ok());
        let endless = whole.as_bytes().chain(io::repeat(b'\n'));
        let error = read_within("pipe", endless, 100_000).unwrap_err();
        assert!(error.to_string().starts_with("pipe: the snapshot is over the limit"), "{error}");
    }
}
