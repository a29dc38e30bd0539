//! The Action's `review`, with a stand-in for GitHub's API.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::*;

/// Serves the comments of pull request 7.
fn github(comments: Arc<Mutex<Vec<Value>>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let mut body =
                vec![0; head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).unwrap_or(0)];
            reader.read_exact(&mut body).unwrap();
            let (mut comments, sent) =
                (comments.lock().unwrap(), serde_json::from_slice::<Value>(&body).unwrap_or_default());
            let id = comments.len();
            let mut status = 200;
            match head[0].split([' ', '?']).take(2).collect::<Vec<_>>()[..] {
                _ if !head.contains(&"Authorization: Bearer right".to_owned()) => status = 403,
                ["GET", "/repos/shop/apps/issues/7/comments"] => {}
                ["POST", "/repos/shop/apps/issues/7/comments"] => comments.push(sent.with("/id", id)),
                ["PATCH", "/repos/shop/apps/issues/comments/1"] => comments[1]["body"] = sent["body"].clone(),
                _ => status = 404,
            }
            let all = json!(*comments).to_string();
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{all}", all.len())
                .unwrap();
        }
    });
    address
}

#[test]
fn the_action_keeps_one_comment_up_to_date() {
    let (Some(repo), Some(_)) = (Repo::new(), Tool::Jq.or_skip()) else { return };
    repo.objects("app.yaml", &[application("web", "web")])
        .objects("web/all.yaml", &[deployment("web", 1), claim("data")])
        .commit();
    let comments = Arc::new(Mutex::new(vec![json!({"id": 0, "body": "Looks fine"})]));
    let (api, outer) = (github(Arc::clone(&comments)), repo.outer.path());
    fs::write(outer.join("event"), r#"{"pull_request": {"number": 7}}"#).unwrap();
    let run = |token: &str| {
        let mut step = repo.command(tools::workspace().join("action/run.sh"));
        step.env("PATH", tools::path_with(&[Path::new(BINARY)]))
            .env("GITHUB_ACTION_PATH", tools::workspace())
            .env("GITHUB_WORKSPACE", repo.top());
        step.envs([
            ("INPUT_COMMAND", "review"),
            ("INPUT_ARGS", "--no-cluster"),
            ("INPUT_NAMESPACE", ""),
            ("INPUT_RELEASE", ""),
            ("INPUT_TOKEN", token),
        ]);
        step.envs([("GITHUB_API_URL", api.as_str()), ("GITHUB_REPOSITORY", "shop/apps"), ("no_proxy", "127.0.0.1")])
            .env("RUNNER_TEMP", outer);
        answer(
            step.envs(
                [("GITHUB_EVENT_PATH", "event"), ("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")]
                    .map(|(name, file)| (name, outer.join(file))),
            ),
        )
    };
    let said =
        || comments.lock().unwrap().iter().skip(1).map(|comment| comment["body"].to_string()).collect::<Vec<_>>();
    repo.objects("web/all.yaml", &[deployment("web", 1)]);
    run("right").exits(1).says("::error title=Deleted::PersistentVolumeClaim/data");
    assert!(matches!(&said()[..], [only] if only.contains("### DELETES")), "{:?}", said());
    repo.undo().edit("web/all.yaml", ":v1", ":v2");
    run("right").exits(0);
    assert!(matches!(&said()[..], [only] if only.contains("image v1 → v2")), "{:?}", said());
    run("wrong").exits(0).says("The comment could not be written");
}
