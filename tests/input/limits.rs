//! Past each limit there is a clear refusal, within a cap on memory.

use crate::{Desk, MANIFEST, gzip};

/// Runs a line of shell with 1 GiB of memory to write to.
#[track_caller]
fn capped(desk: &Desk, line: &str, words: &str) {
    desk.run(&format!("ulimit -d 1048576; {line}")).is_refusal(words);
}

#[track_caller]
fn refused(file: &str, bytes: impl AsRef<[u8]>, words: &str) {
    capped(Desk::new().put(file, bytes), "plan -f web.yaml", words);
}

/// Gzip members in a row unpack as one stream, so a large one costs nothing to make.
fn repeated(start: &str, part: &str, times: usize) -> Vec<u8> {
    [gzip(start), gzip(part).repeat(times)].concat()
}

#[test]
fn size() {
    let desk = Desk::new();
    capped(&desk, "yes '# endless' | plan -f -", "over the limit of 64 MiB");
    capped(&desk, "plan -f web.yaml --config /dev/zero", "over the limit");
    refused("plimsoll.toml", "#".repeat(2 << 20), "over the limit of 1 MiB");
    for start in ["{\"items\": [{\"a\": \"", "items:\n- a: "] {
        refused("cluster.json", repeated(start, &"x".repeat(1 << 20), 40), "over the limit of 32 MiB");
    }
}

#[test]
fn nesting() {
    let deep = "[".repeat(100_000);
    let closed = format!("{deep}{}", "]".repeat(100_000));
    let indented: String = (0..500).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    for file in ["web.yaml", "cluster.json"] {
        for text in [format!("a: {deep}"), format!("{{\"items\": [{{\"a\": {closed}}}]}}"), indented.clone()] {
            refused(file, text, "limit of 100 levels");
        }
    }
    refused("plimsoll.toml", format!("a = {closed}"), "plimsoll.toml:1:");
}

#[test]
fn aliases() {
    let level = |depth: usize| format!("a{depth}: &a{depth} [{}]\n", format!("*a{}, ", depth - 1).repeat(10));
    let many = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a, ".repeat(10_000));
    for file in ["web.yaml", "cluster.json"] {
        refused(file, &many, "aliases expand past the limit");
        refused(file, &long, "aliases expand past the limit");
    }
}

#[test]
fn values() {
    let text = format!("{{\"items\": [{{\"a\": [{}0]}}]}}", "0,".repeat(2_100_000));
    refused("web.yaml", &text, "limit of 2000000 values");
    refused("cluster.json", &text, "limit of 2000000 values");
}

#[test]
fn gzip_expansion() {
    refused("cluster.json", repeated("{\"items\": [", &" ".repeat(1 << 20), 20_000), "limit of 400 times its size");
}

#[test]
fn objects_in_a_snapshot() {
    let item = r#"{"apiVersion":"a.b/v1","kind":"A","metadata":{"name":"a"}},"#;
    refused("cluster.json", repeated("{\"items\": [", &item.repeat(1000), 10_000), "limit of 1500000 objects");
}

#[test]
fn replicas() {
    refused("web.yaml", MANIFEST.replace("replicas: 2", "replicas: 2000000000"), "over the limit of 150000 pods");
}
