//! `helm template`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use live::helm::{Capabilities, archived_files};
use objects::credentials::Known;
use objects::release::{ChartFile, Templates};
use objects::{Document, Location, ObjectKey, manifest};

use super::rendering::Rendering;
use super::tools::{Tools, deadline};
use crate::failure::{Failure, Result, broken};
use crate::recipe::{Chart, Helm, Values};
use crate::repo::Place;

pub fn render(tools: &Tools, job: &Helm, capabilities: &Capabilities, is_upgrade: bool) -> Result<Rendering> {
    let (helm, stage) = (tools.helm()?, tools.stage([])?);
    let chart = tools.chart(&job.chart, &stage)?;
    let mut args = vec!["template".to_owned(), "--include-crds".to_owned(), format!("--namespace={}", job.namespace)];
    args.extend((job.is_release && is_upgrade).then(|| "--is-upgrade".to_owned()));
    args.extend(capabilities.args());
    let mut given = Vec::new();
    for (at, values) in job.values.iter().enumerate() {
        let (name, bytes) = match values {
            Values::File(file) => (file.original(), file.read()?),
            Values::Text(text) => ("the app's values", text.clone().into_bytes()),
        };
        let copy = stage.beside(format!("values-{at}.yaml"));
        fs::write(&copy, &bytes)?;
        args.push(format!("--values={}", copy.display()));
        given.push((name, bytes));
    }
    for (at, (name, file)) in job.set_files.iter().enumerate() {
        if name.contains(['=', ',']) {
            return Err(broken(format!("{name:?} is not the name of a value")));
        }
        let copy = stage.beside(format!("file-{at}"));
        fs::write(&copy, file.read()?)?;
        args.push(format!("--set-file={name}={}", copy.display()));
    }
    args.extend(job.flags.iter().cloned());
    args.extend(["--".to_owned(), job.release.clone(), chart.display().to_string()]);
    let run = || {
        let printed = helm
            .output(&args, b"", &deadline())
            .map_err(|error| explained(stage.helm_failure(error), job, &chart, &given))?;
        manifest::parse(&format!("{} (rendered)", job.release), printed.as_bytes())
            .map_err(|error| broken(error.to_string()))
    };
    let documents = run()?;
    let templates = chart_files(&chart).map_or_else(|_| Templates::unknown(), |files| Templates::read(&files, &[]));
    if templates.uses_clock {
        // Most print the time in whole seconds.
        std::thread::sleep(Duration::from_secs(1));
    }
    let again = (templates.uses_chance || templates.uses_clock).then(run).transpose()?;
    Ok(Rendering { crds: in_crds_folder(&documents), documents, again, templates, ..Rendering::default() })
}

/// Only a file's first object says where it came from.
fn in_crds_folder(documents: &[Document]) -> BTreeSet<ObjectKey> {
    let mut found = BTreeSet::new();
    let mut is_inside = false;
    for document in documents {
        is_inside = document.source.template().map_or(is_inside, |path| !path.contains("/templates/"));
        found.extend(is_inside.then(|| ObjectKey::of(&document.value)));
    }
    found
}

/// Names the values file or the template at fault, and leaves out the values' credentials.
fn explained(failure: Failure, job: &Helm, chart: &Path, given: &[(&str, Vec<u8>)]) -> Failure {
    let Failure::Broken(said, _) = failure else { return failure };
    let parsed: std::result::Result<Vec<_>, _> =
        given.iter().map(|(name, bytes)| manifest::parse_values(name, bytes)).collect();
    let values = match parsed {
        Ok(values) => values.concat(),
        Err(error) => return error.into(),
    };
    let said = Known::of(values).hide(&said);
    let Chart::Local { folder, .. } = &job.chart else { return Failure::Broken(said, None) };
    let place = said.split([' ', '(', ')']).find_map(|word| place_in(folder, word));
    Failure::Broken(said.replace(&chart.display().to_string(), folder.original()), place)
}

/// Reads `shop/templates/api.yaml:12:4`.
fn place_in(chart: &Place, word: &str) -> Option<Location> {
    let mut parts = word.split(':');
    let file = chart.file(parts.next()?.split_once('/')?.1)?;
    let mut number = || parts.next().and_then(|number| number.parse().ok()).unwrap_or(1).max(1);
    Some(Location { file: file.original().to_owned(), line: number(), column: number() })
}

fn chart_files(chart: &Path) -> std::io::Result<Vec<ChartFile>> {
    if chart.is_file() {
        return archived_files(chart, "");
    }
    let about = crate::values::yaml("", &fs::read(chart.join("Chart.yaml"))?).unwrap_or_default();
    let (mut files, mut open) = (Vec::new(), vec![(chart.to_owned(), crate::values::spelt(&about["name"]))]);
    while let Some((folder, name)) = open.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = format!("{name}/{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                open.push((entry.path(), path));
            } else if name.ends_with("/charts") && path.ends_with(".tgz") {
                files.extend(archived_files(&entry.path(), &format!("{name}/"))?);
            } else if path.contains("/templates/") || path.ends_with("/values.yaml") {
                files.push(ChartFile { path, data: fs::read(entry.path())? });
            }
        }
    }
    Ok(files)
}
