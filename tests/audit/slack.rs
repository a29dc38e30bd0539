//! `--notify-slack`, against a stand-in webhook on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::Value;

use crate::formats::MARKUP;
use crate::{Desk, Ran, WEB};

const TOKEN: &str = "T000-secret";

/// Answers each request with the next status, and hands over the bodies.
pub fn webhook(statuses: &'static [u16]) -> (String, Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/services/{TOKEN}", listener.local_addr().unwrap());
    let (sender, bodies) = mpsc::channel();
    std::thread::spawn(move || {
        for (status, stream) in statuses.iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            sender.send(serde_json::from_reader(stream.by_ref().take(length.unwrap())).unwrap()).unwrap();
            let answer = format!(
                "HTTP/1.1 {status} -\r\nRetry-After: 0\r\nConnection: close\r\nContent-Length: 10\r\n\r\nno_service"
            );
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
        }
    });
    (url, bodies)
}

#[test]
fn only_new_findings_are_posted_and_none_is_lost_to_an_outage() {
    let (desk, (url, bodies)) = (Desk::new(), webhook(&[429, 200, 404, 200]));
    let words =
        "audit --no-cluster -f web.yaml --notify-slack --cluster-name prod --baseline seen.json --update-baseline";
    let run = || Ran::of(desk.plimsoll(words).env("SLACK_WEBHOOK_URL", &url));
    let posted = || Vec::from_iter(bodies.try_iter());

    desk.write("web.yaml", WEB);
    run().exits(0);
    assert_eq!(
        posted().iter().map(|body| &body["text"]).collect::<Vec<_>>(),
        ["New in the plimsoll audit of prod: 3 warnings"; 2]
    );
    run().exits(0);
    assert!(posted().is_empty());

    desk.write("web.yaml", format!("{WEB}---{MARKUP}"));
    assert!(!run().exits(2).says("HTTP 404: no_service").err.contains(TOKEN));
    run().exits(0);
    let last = posted().pop().unwrap().to_string();
    assert!(
        last.contains("cluster-admin-binding") && !last.contains("no-pdb") && !last.contains("<!channel>"),
        "{last}"
    );
}

#[test]
fn the_url_must_be_set_and_is_never_shown() {
    let desk = Desk::new();
    let mut command = desk.write("web.yaml", WEB).plimsoll("audit --no-cluster -f web.yaml --notify-slack");
    Ran::of(&mut command).exits(2).says("SLACK_WEBHOOK_URL");
    let refused =
        Ran::of(command.env("SLACK_WEBHOOK_URL", format!("services/{TOKEN}"))).exits(2).says("not an https URL");
    assert!(!refused.err.contains(TOKEN));
}
