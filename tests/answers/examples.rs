//! The docs' transcripts are what the program prints. `UPDATE_DOCS=1` rewrites them.

use std::fs;

use testbed::tools::workspace;

use crate::support::*;

/// Runs the command of each `console` block that is about an example, and puts its output and exit code after it.
fn rerun(page: &str) -> String {
    let block = |part: &str| {
        let (transcript, rest) = part.split_once("```\n").expect("the block ends");
        let command = transcript.lines().next().unwrap_or_default();
        if let Some(request) = command.strip_prefix("$ examples/gitops/review ") {
            let Some(Answer { code, stdout, .. }) = crate::review::example(request) else { return part.to_owned() };
            return format!("{command}\n{stdout}$ echo $?\n{code}\n```\n{rest}");
        }
        let Some(arguments) = command.strip_prefix("$ plimsoll ").filter(|_| command.contains("examples/")) else {
            return part.to_owned();
        };
        let Answer { code, stdout, stderr } = plimsoll(workspace(), &arguments.split(' ').collect::<Vec<_>>());
        assert_eq!(stderr, "", "{command}");
        format!("{command}\n{stdout}$ echo $?\n{code}\n```\n{rest}")
    };
    let mut parts = page.split("```console\n");
    let head = parts.next().map(str::to_owned);
    head.into_iter().chain(parts.map(block)).collect::<Vec<_>>().join("```console\n")
}

#[test]
fn the_transcripts_are_true() {
    for page in ["README", "docs/incidents", "docs/plan", "docs/drill", "docs/tutorial"] {
        let path = workspace().join(format!("{page}.md"));
        let written = fs::read_to_string(&path).unwrap();
        let real = rerun(&written);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&path, &real).unwrap();
        } else {
            let difference = written.lines().zip(real.lines()).find(|(written, real)| written != real);
            assert!(written == real, "{page}.md is out of date (UPDATE_DOCS=1 rewrites it): {difference:#?}");
        }
    }
}

#[test]
fn every_example_is_told() {
    let incidents = fs::read_to_string(workspace().join("docs/incidents.md")).unwrap();
    for entry in
        workspace().join("examples").read_dir().unwrap().flatten().filter(|entry| {
            entry.path().is_dir() && !["github", "gitlab"].iter().any(|name| entry.file_name() == *name)
        })
    {
        let folder = format!("examples/{}/", entry.file_name().display());
        assert!(incidents.contains(&folder), "docs/incidents.md does not use {folder}");
    }
}

#[test]
fn the_demo_runs_anywhere() {
    let elsewhere = tempfile::tempdir().unwrap();
    let demo = |format| plimsoll(elsewhere.path(), &["demo", "-o", format]).exits(0);
    demo("text")
        .says("STALLS 1 of 4 workloads cannot finish")
        .says("data-0 holds search-0")
        .says("LANDS 4 workloads finish");
    demo("markdown").says("### STALLS").says("### LANDS");
    let both = demo("json").json();
    assert_eq!([&both["as_it_is"]["verdict"], &both["with_a_second_node"]["verdict"]], ["stalls", "lands"]);
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let folder = tempfile::tempdir().unwrap();
    let script = plimsoll(folder.path(), &["completions", "bash"]).exits(0).says("--fail-on").stdout;
    fs::write(folder.path().join("script"), script).unwrap();
    assert!(std::process::Command::new("bash").arg("-n").arg(folder.path().join("script")).status().unwrap().success());
    plimsoll(folder.path(), &["completions", "--man", "man"]).exits(0);
    assert!(fs::read_to_string(folder.path().join("man/plimsoll-drill.1")).unwrap().contains("surge"));
    plimsoll(folder.path(), &["completions"]).refuses(&["SHELL"]);
}
