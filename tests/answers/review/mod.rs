//! `review`, on repositories that the tests make.

mod action;
mod among;
mod argo;
mod flux;
mod helmfile;
mod live;
mod sets;
mod settings;
mod untrusted;
mod upstream;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::json::array;
use testbed::tools::{self, Tool};

use crate::support::*;

const URL: &str = "https://git.example/shop/apps.git";

fn path() -> Option<OsString> {
    Some(tools::path_with(&[&Tool::Helm4.or_skip()?, &Tool::Kubectl.or_skip()?, &Tool::Helmfile.or_skip()?]))
}

fn answer(command: &mut Command) -> Answer {
    let output = command.env("NO_COLOR", "1").stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Answer { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn example(request: &str) -> Option<Answer> {
    Some(answer(
        Command::new(tools::workspace().join("examples/gitops/review"))
            .arg(request)
            .env("PLIMSOLL", BINARY)
            .env("PATH", path()?),
    ))
}

struct Repo {
    /// Holds the checkout, and what is outside it.
    outer: TempDir,
    path: OsString,
}

impl Repo {
    fn new() -> Option<Self> {
        let repo = Self { outer: tempfile::tempdir().unwrap(), path: path()? };
        fs::create_dir(repo.top()).unwrap();
        repo.git("init --quiet --initial-branch main");
        repo.git("remote add origin git@git.example:shop/apps");
        Some(repo)
    }

    fn top(&self) -> std::path::PathBuf {
        self.outer.path().join("checkout")
    }

    fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.top()).env("GIT_CONFIG_GLOBAL", "/dev/null").args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
        ]);
        answer(git.args(line.split(' '))).exits(0).stdout
    }

    fn file(&self, path: &str, text: &str) -> &Self {
        fs::create_dir_all(self.top().join(path).parent().unwrap()).unwrap();
        fs::write(self.top().join(path), text).unwrap();
        self
    }

    /// As YAML, and in no namespace if they are in `default`.
    fn objects(&self, path: &str, objects: &[Value]) -> &Self {
        let yaml = |object: &Value| objects::manifest::to_yaml(object).replace("\n  namespace: default\n", "\n");
        self.file(path, &objects.iter().map(yaml).collect::<Vec<_>>().join("---\n"))
    }

    fn edit(&self, path: &str, from: &str, to: &str) -> &Self {
        let text = fs::read_to_string(self.top().join(path)).unwrap();
        assert!(text.contains(from), "{path} has no {from:?}:\n{text}");
        self.file(path, &text.replace(from, to))
    }

    fn remove(&self, path: &str) -> &Self {
        self.git(&format!("rm -r --force --quiet {path}"));
        self
    }

    /// A chart of one Deployment, with the values `replicas`, `tag` and `cpu`.
    fn chart(&self, folder: &str) -> &Self {
        let template = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\nspec:\n  replicas: {{ .Values.replicas }}\n  selector:\n    matchLabels: {app: {{ .Release.Name }}}\n  template:\n    metadata:\n      labels: {app: {{ .Release.Name }}}\n    spec:\n      containers:\n        - name: main\n          image: shop/{{ .Release.Name }}:{{ .Values.tag }}\n          resources: {requests: {cpu: {{ .Values.cpu }}}}\n";
        self.file(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n")
            .file(&format!("{folder}/values.yaml"), "replicas: 2\ntag: v1\ncpu: 100m\n")
            .file(&format!("{folder}/templates/deployment.yaml"), template)
    }

    fn commit(&self) -> &Self {
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message step");
        self
    }

    fn undo(&self) -> &Self {
        self.git("reset --quiet --hard");
        self.git("clean -d --force --quiet");
        self
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.top())
            .env("PATH", &self.path)
            .env("KUBECONFIG", "/dev/null")
            .env("XDG_CACHE_HOME", self.outer.path().join("cache"));
        command
    }

    fn run(&self, line: &str) -> Answer {
        answer(self.command(BINARY).args(line.split(' ')))
    }

    /// With no cluster.
    #[track_caller]
    fn review(&self, code: i32) -> Value {
        self.run("review --no-cluster -o json").exits(code).json()
    }

    #[track_caller]
    fn review_on(&self, cluster: &Snapshot, code: i32) -> Value {
        self.run(&format!("review -o json --snapshot {}", cluster.save().display())).exits(code).json()
    }
}

/// It syncs and prunes by itself, to the namespace `default`.
fn application(name: &str, path: &str) -> Value {
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": "default"});
    let spec = json!({"source": {"repoURL": URL, "path": path}, "destination": destination, "syncPolicy": {"automated": {"prune": true}}});
    object("argoproj.io/v1alpha1", "Application", name, spec)
        .with("/metadata/namespace", "argocd")
        .with("/metadata/finalizers", json!(["resources-finalizer.argocd.argoproj.io"]))
}

fn claim(name: &str) -> Value {
    object(
        "v1",
        "PersistentVolumeClaim",
        name,
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}),
    )
}

fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "shop/migrate:v1"}]});
    object("batch/v1", "Job", name, json!({"template": {"spec": pod}}))
}

fn autoscaler(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        name,
        json!({"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 9}),
    )
}

fn annotated(object: &Value, key: &str, value: &str) -> Value {
    object.with(&format!("/metadata/annotations/{}", key.replace('/', "~1")), value)
}

/// `NAME EDIT VERDICT` of each app that is not unchanged, sorted.
fn changed(review: &Value) -> Vec<String> {
    let apps = array(&review["apps"]).iter().filter(|app| app["edit"] != "unchanged");
    let mut all: Vec<_> =
        apps.map(|app| ["name", "edit", "verdict"].map(|field| testbed::json::text(&app[field])).join(" ")).collect();
    all.sort();
    all
}

/// `KIND/NAME` of all that is deleted, sorted.
fn deleted(plan: &Value) -> Vec<String> {
    let rows = array(&plan["workloads"]).iter().chain(array(&plan["objects"])).filter(|row| row["edit"] == "deleted");
    let mut all: Vec<_> = rows
        .map(|row| format!("{}/{}", testbed::json::text(&row["kind"]), testbed::json::text(&row["name"])))
        .collect();
    all.sort();
    all
}

#[track_caller]
fn warns(review: &Value, id: &str, words: &str) {
    assert!(
        warnings(review, id).iter().any(|message| message.contains(words)),
        "no {id} with {words:?} in {:#}",
        review["warnings"]
    );
}

fn place(location: &Value) -> String {
    format!("{}:{}", Path::new(testbed::json::text(&location["file"])).display(), location["line"])
}
