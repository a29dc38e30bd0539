//! Files as people bring them: each gives the clean file's result, or a message that names the cause.

mod limits;
mod manifests;
mod saved;

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const MANIFEST: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    about: 가게 앞
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      nodeSelector:
        pool: app
      containers:
      - name: web
        image: web:1
        resources:
          requests:
            cpu: 500m
";

fn node(name: &str) -> Value {
    let room = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
    let labels = json!({"pool": "app", "topology.kubernetes.io/zone": "zone-a"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels, "annotations": {"about": "노드"}},
           "status": {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}})
}

fn snapshot() -> Value {
    json!({"apiVersion": "v1", "items": [node("a"), node("b")], "kind": "List", "plimsoll": {"format": 1, "kinds": ["Node", "Pod", "Deployment.apps"]}})
}

/// A folder with a clean `web.yaml` and `cluster.json`.
struct Desk(TempDir);

#[derive(Debug, PartialEq)]
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.put("web.yaml", MANIFEST).put("cluster.json", format!("{:#}", snapshot()));
        desk
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self
    }

    /// Runs a line of shell, in which `plan` plans against the snapshot.
    fn run(&self, line: &str) -> Outcome {
        let script = format!("plan() {{ \"$0\" plan --snapshot cluster.json -o json \"$@\"; }}; {line}");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_plimsoll")]).current_dir(self.0.path());
        let output = command.env("KUBECONFIG", "/dev/null").env("RAYON_NUM_THREADS", "2").output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }

    fn plan(&self) -> Outcome {
        self.run("plan -f web.yaml --diff")
    }
}

impl Outcome {
    /// The answer less its places in the file, which move with the layout.
    #[track_caller]
    fn answer(&self) -> Value {
        fn without_places(value: &mut Value) {
            value.as_object_mut().map(|fields| fields.shift_remove("location"));
            value.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).for_each(without_places);
            value.as_array_mut().into_iter().flatten().for_each(without_places);
        }
        let mut answer = self.stdout.parse().unwrap_or_else(|_| panic!("{self:?}"));
        without_places(&mut answer);
        answer
    }

    #[track_caller]
    fn is_refusal(&self, words: &str) {
        assert!(self.code == Some(2) && self.stdout.is_empty() && self.stderr.contains(words), "{words:?} in {self:?}");
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut packer, bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}
