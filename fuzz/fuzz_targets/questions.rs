//! Every question, put to a real cluster and change with a few fields damaged. Random bytes would never get this far.
#![no_main]

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{Arbitrary, Result, Unstructured};
use objects::{apply, manifest, snapshot};
use serde_json::{Value, json};
use twin::{Twin, drill, fit, plan, spread};

const MOST_EDITS: usize = 8;
const EDGES: &str = r#"[null, true, 0, 1, 2, 3, -1, 40, 2147483647, -2147483648, 4294967295, 9223372036854775807, 0.5,
    "", "0", "0%", "100%", "4294967295%", "-1", "1m", "9E", "8Ei", "4294967295", "a-4294967294", "가게", "False",
    "0001-01-01T00:00:00Z", "9999-12-30T00:00:00Z", [], [{}], {}]"#;

struct Case {
    path: PathBuf,
    /// `{cluster, change}`.
    value: Value,
    pointers: Vec<String>,
}

/// The examples and the saved cases of differential runs, and more of those from `$PLIMSOLL_CASES`.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let more = std::env::var_os("PLIMSOLL_CASES").map(PathBuf::from);
    let folders = [root.join("examples"), root.join("tests/regressions/cases")].into_iter().chain(more);
    let mut paths: Vec<_> = folders.flat_map(|folder| folder.read_dir().unwrap().flatten()).map(|e| e.path()).collect();
    paths.sort();
    paths.into_iter().filter_map(load).collect()
});

fn load(path: PathBuf) -> Option<Case> {
    let read = |path: &Path| manifest::parse_values("", &std::fs::read(path).ok()?).ok();
    let value = match path.is_dir() {
        true => json!({"cluster": read(&path.join("cluster.yaml"))?[0], "change": read(&path.join("change.yaml"))}),
        false => {
            let saved: Value = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            json!({"cluster": saved["cluster"], "change": saved["change"]})
        }
    };
    Some(Case { pointers: pointers(&value, ""), value, path })
}

fn pointers(value: &Value, here: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().map(|(step, child)| (format!("{here}/{step}"), child));
    below.flat_map(|(pointer, child)| pointers(child, &pointer).into_iter().chain([pointer])).collect()
}

struct Damaged {
    case: &'static Case,
    edits: Vec<(&'static str, Value)>,
}

impl<'a> Arbitrary<'a> for Damaged {
    /// A field becomes an edge value, or what a field of the same name holds in any case.
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        let edges: Vec<Value> = serde_json::from_str(EDGES).unwrap();
        let (case, mut edits) = (bytes.choose(&CASES)?, Vec::new());
        while !bytes.is_empty() && edits.len() < MOST_EDITS {
            let (pointer, donor) = (bytes.choose(&case.pointers)?, bytes.choose(&CASES)?);
            let field = &pointer[pointer.rfind('/').unwrap()..];
            let namesakes: Vec<_> = donor.pointers.iter().filter(|other| other.ends_with(field)).collect();
            let value = match bytes.arbitrary::<bool>()? || namesakes.is_empty() {
                true => bytes.choose(&edges)?,
                false => donor.value.pointer(bytes.choose(&namesakes)?).unwrap(),
            };
            edits.push((pointer.as_str(), value.clone()));
        }
        Ok(Self { case, edits })
    }
}

impl fmt::Debug for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.case.path.display())?;
        self.edits.iter().try_for_each(|(pointer, value)| writeln!(f, "{pointer} = {value}"))
    }
}

libfuzzer_sys::fuzz_target!(|damaged: Damaged| {
    let mut case = damaged.case.value.clone();
    for (pointer, value) in damaged.edits {
        case.pointer_mut(pointer).into_iter().for_each(|field| *field = value.clone());
    }
    let Ok(snapshot) = snapshot::read("cluster", case["cluster"].to_string().as_bytes()) else { return };
    let snapshot = std::sync::Arc::new(snapshot);
    let twin = Twin::new(snapshot.clone());
    let drill_after = |change: &objects::change::Change| {
        drill::drill(&twin, change, &drill::Request::Everything, &drill::Options::default(), &Default::default())
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": case["change"]}).to_string();
    if let Ok(documents) = manifest::parse("change", list.as_bytes()) {
        let change = apply::kubectl(&documents, &snapshot, "default");
        let plan = plan::plan(&twin, &change, &plan::Options::default());
        report::plan::Report::new(&plan, &change, &snapshot.header).outline().text();
        let _ = fit::of_change(&twin, &change, &Default::default());
        let _ = drill_after(&change);
    }
    if let Ok(drill) = drill_after(&Default::default()) {
        report::drill::outline(&drill).text();
    }
    if let Ok(audit) = audit::audit(&audit::Catalog::of(&snapshot), &audit::Options::default()) {
        report::audit::Report::new(&audit).text(false);
    }
    let _ = (spread::spread(&twin, None, None, "zone"), volumes::inventory(&snapshot));
});
