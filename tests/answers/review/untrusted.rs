//! A pull request's files reach nothing outside the repository, and run no command.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

const MARKER: &str = "marker-4711";

#[test]
fn no_path_leaves_the_repository() {
    let Some(repo) = Repo::new() else { return };
    let outside = repo.outer.path().join("outside");
    repo.chart("../outside/chart")
        .file("../outside/values.yaml", &format!("tag: {MARKER}"))
        .file("../outside/kustomization.yaml", "resources: [all.yaml]");
    repo.objects("../outside/all.yaml", &[deployment(MARKER, 1)]).edit("../outside/chart/values.yaml", "v1", MARKER);
    repo.chart("chart").objects("app.yaml", &[application("web", "chart")]).commit();
    let far = outside.display().to_string();
    let climbing = format!("{}{}", "../".repeat(12), far.trim_start_matches('/'));
    let app = |pointer: &str, value: Value| {
        _ = repo.objects("app.yaml", &[application("web", "chart").with(&format!("/spec/source/{pointer}"), value)])
    };
    let built = |text: String| _ = repo.file("chart/kustomization.yaml", &text);
    let attempts: [&dyn Fn(); 13] = [
        &|| app("path", json!("../outside")),
        &|| app("path", json!(far)),
        &|| app("helm/valueFiles", json!(["../../outside/values.yaml"])),
        &|| app("helm/valueFiles", json!([format!("{far}/values.yaml")])),
        &|| app("helm/fileParameters", json!([{"name": format!("tag={far}/values.yaml,x"), "path": "values.yaml"}])),
        &|| symlink(outside.join("all.yaml"), repo.top().join("chart/templates/linked.yaml")).unwrap(),
        &|| symlink("../../outside/chart", repo.top().join("chart/charts")).unwrap(),
        &|| {
            _ = repo.edit(
                "chart/Chart.yaml",
                "name: app",
                &format!("name: app\ndependencies: [{{name: app, repository: 'file://{far}/chart'}}]"),
            )
        },
        &|| built(format!("resources: [{climbing}]")),
        &|| built(format!("Resources: [{far}/all.yaml]")),
        &|| built(format!("resources: ['file://{far}']")),
        &|| built(format!("configMapGenerator: [{{name: x, files: [a={far}/values.yaml]}}]")),
        &|| {
            built(format!(
                "generators: ['{{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {{name: x}}, files: [{climbing}/values.yaml]}}']"
            ))
        },
    ];
    for (at, attempt) in attempts.iter().enumerate() {
        repo.undo();
        attempt();
        let said = repo.run("review --no-cluster --diff -o json").exits(1);
        assert!(!said.stdout.contains(MARKER) && said.json()["verdict"] == "rejected", "attempt {at}: {}", said.stdout);
    }
    // A link that stays inside is followed.
    repo.undo().file("shared.yaml", "tag: v1");
    symlink("../shared.yaml", repo.top().join("chart/linked.yaml")).unwrap();
    app("helm/valueFiles", json!(["linked.yaml"]));
    assert_eq!(changed(&repo.commit().file("shared.yaml", "tag: v2").review(0)), ["web changed unknown"]);
}

#[test]
fn a_helmfile_runs_no_command_unless_it_is_allowed_to() {
    let Some(repo) = Repo::new() else { return };
    let ran = repo.outer.path().join("ran");
    let script = repo.outer.path().join("script");
    fs::write(&script, format!("#!/bin/sh\ntouch {}\necho v2", ran.display())).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let (script, plain) = (script.display(), "releases:\n- name: web\n  chart: ./chart\n");
    repo.chart("chart").file("helmfile.yaml.gotmpl", plain).file("../values.yaml", &format!("tag: {MARKER}")).commit();
    repo.file("hooked.txt", &format!("{plain}hooks: [{{events: [prepare], command: {script}}}]\n")).commit();
    let (outside, by_template) = (
        repo.outer.path().join("values.yaml").display().to_string(),
        format!("{plain}  values: [{{tag: {{{{ exec \"{script}\" (list) | trim }}}}}}]\n"),
    );
    for state in [
        by_template.clone(),
        format!(
            "{plain}  values: [{{tag: {{{{ tpl (print \"{{\" \"{{ ex\" \"ec \\\"{script}\\\" (list) }}\" \"}}\") . | trim }}}}}}]\n"
        ),
        format!(
            "{plain}  hooks: [{{events: [prepare, cleanup], command: {script}}}]\nhooks: [{{events: [prepare], command: {script}}}]\n"
        ),
        format!("{plain}  {{{{ \"ho\" }}}}oks: [{{events: [{{{{ \"pre\" }}}}pare], command: {script}}}]\n"),
        format!("{plain}  \"\\x68ooks\": [{{events: [prepare], command: {script}}}]\n"),
        format!("bases: [hooked.txt]\n{plain}"),
        format!("helmfiles: [{}/hooked.txt]\n", repo.top().display()),
        format!("helmBinary: {script}\nkustomizeBinary: {script}\n{plain}"),
        format!("{plain}  values: [{outside}]\n"),
        format!("{plain}  values: [{{tag: 'ref+file://{outside}'}}]\n"),
        format!(
            "environments:\n  default:\n    values: [{outside}]\n---\n{plain}  values: [{{tag: {{{{ .Values.tag }}}}}}]\n"
        ),
        format!(
            "environments:\n  default:\n    values: [{outside}]\n---\nenvironments:\n  default:\n    values: []\n---\n{plain}  values: [{{tag: {{{{ .Values.tag }}}}}}]\n"
        ),
    ] {
        let said = repo.file("helmfile.yaml.gotmpl", &state).run("review --no-cluster --diff");
        assert!(
            !ran.exists() && !said.stdout.contains(MARKER) && said.code < 2 && !said.stdout.contains("needs-allow"),
            "{state}\n{}{}",
            said.stdout,
            said.stderr
        );
    }
    repo.file("helmfile.yaml.gotmpl", &by_template)
        .run("review --no-cluster")
        .exits(0)
        .says("uses exec, which needs --allow-commands");
    repo.run("review --no-cluster --allow-commands").exits(0).says("image v1 → v2");
}

#[test]
fn apps_that_render_each_other_come_to_an_end() {
    let Some(repo) = Repo::new() else { return };
    repo.objects("a/b.yaml", &[application("b", "b")]).objects("b/a.yaml", &[application("a", "a")]).commit();
    assert_eq!(changed(&repo.objects("b/web.yaml", &[service("web")]).review(0)), ["b changed lands"]);
    repo.file("deep/Chart.yaml", "apiVersion: v2\nname: deep\nversion: 1.0.0")
        .objects("deep/templates/next.yaml", &[application("x{{ .Release.Name }}", "deep")]);
    repo.objects("deep.yaml", &[application("x", "deep")])
        .run("review --no-cluster")
        .exits(0)
        .says("followed only 10 deep");
}
