//! Apps for a repository that defines none: its charts of apps, else its charts, kustomizations and folders of manifests.

use std::collections::BTreeSet;

use objects::config::{Source, Tool};
use serde_json::Value;

use crate::recipe::Kustomize;
use crate::render::kustomization::NAMES;
use crate::repo::Place;

/// One for each `values-NAME.yaml`, if it has any.
fn of_chart(chart: &Place, tool: Tool) -> Vec<Source> {
    let source = Source {
        path: Some(chart.path.clone()),
        tool: Some(tool),
        cluster: Some(chart.original().to_owned()),
        ..Source::default()
    };
    let variant = |file: &Place| {
        let name = file.below(chart).strip_prefix("values-")?.strip_suffix(".yaml")?;
        Some(Source {
            values: vec![file.path.clone()],
            cluster: Some(format!("{}:{name}", chart.original())),
            ..source.clone()
        })
    };
    let mut all: Vec<_> = chart.files().iter().filter_map(variant).collect();
    if all.is_empty() || tool == Tool::Helm {
        all.insert(0, source);
    }
    all
}

/// Nothing says which of them go together, so each is taken to be for a cluster of its own.
pub fn sources(top: &Place) -> Vec<Source> {
    let files = top.files();
    let mut charts: Vec<_> = files.iter().filter(|file| file.name() == "Chart.yaml").map(Place::folder).collect();
    let all_charts = charts.clone();
    charts.retain(|chart| !all_charts.iter().any(|outer| chart.is_in(outer) && chart != outer));
    let templates = |chart: &Place| {
        chart
            .join("templates")
            .map(|folder| folder.files().iter().map(Place::text).collect::<String>())
            .unwrap_or_default()
    };
    let makers: Vec<_> = charts
        .iter()
        .map(|chart| (chart, templates(chart)))
        .filter(|(_, text)| text.contains("argoproj.io/v1alpha1\nkind: Application"))
        .collect();
    let is_rendered = |chart: &Place| {
        makers.iter().any(|(other, text)| *other != chart && text.contains(&format!("path: {}\n", chart.path)))
    };
    let roots = makers.iter().map(|(chart, _)| (*chart, of_chart(chart, Tool::Argocd)));
    let mut found: Vec<_> = roots
        .filter(|(chart, own)| !own[0].values.is_empty() || !is_rendered(chart))
        .flat_map(|(_, own)| own)
        .collect();
    if found.is_empty() {
        found.extend(
            charts
                .iter()
                .filter(|chart| !chart.file("Chart.yaml").is_some_and(|about| about.text().contains("type: library")))
                .flat_map(|chart| of_chart(chart, Tool::Helm)),
        );
        let loose: Vec<_> = files
            .iter()
            .filter(|file| !all_charts.iter().any(|chart| file.is_in(chart)) && !file.path.starts_with('.'))
            .collect();
        let built: Vec<_> = loose
            .iter()
            .filter(|file| NAMES.contains(&file.name()))
            .filter_map(|file| Kustomize::of(file.folder(), None, &Value::Null).ok())
            .collect();
        let is_read = |file: &Place, but: Option<&Place>| {
            built.iter().any(|job| Some(&job.folder) != but && job.files.contains(file))
        };
        let overlays = built.iter().filter(|job| !job.files.first().is_some_and(|own| is_read(own, Some(&job.folder))));
        let is_manifest = |file: &&&Place| {
            file.is_yaml()
                && !is_read(file, None)
                && !built.iter().any(|job| job.folder == file.folder())
                && ["apiVersion:", "\nkind:", "\nmetadata:"].iter().all(|word| file.text().contains(word))
        };
        let folders: BTreeSet<_> = overlays
            .map(|job| job.folder.path.clone())
            .chain(loose.iter().filter(is_manifest).map(|file| file.folder().path))
            .collect();
        let source = |path: String| Source {
            cluster: Some(path.clone()).filter(|path| !path.is_empty()),
            path: Some(path),
            tool: Some(Tool::Kubectl),
            ..Source::default()
        };
        found.extend(folders.into_iter().map(source));
    }
    if let [only] = &mut found[..] {
        only.cluster = None;
    }
    found
}
