//! Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::tools::Tool;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-dev-shm-usage";

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    calls: u64,
    session: Value,
    events: Vec<Value>,
    folder: TempDir,
}

impl Browser {
    pub fn start() -> Option<Self> {
        let (chromium, folder) = (Tool::Chromium.or_skip()?, tempfile::tempdir().unwrap());
        let mut command = Command::new("/bin/sh");
        // It reads commands from descriptor 3 and answers on 4.
        command
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#])
            .arg(chromium)
            .args(FLAGS.split_whitespace());
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (answers, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            answers
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|message| sender.send(serde_json::from_slice(&message).ok()?).ok())
        });
        let mut browser = Self { child, messages, calls: 0, session: Value::Null, events: Vec::new(), folder };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{call}\0").unwrap();
        let mut answer = self.receive(|message| message["id"] == call["id"]);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    fn receive(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(testbed::PATIENCE).expect("Chromium answers");
            if is_it(&message) {
                return message;
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, html: &str) {
        let path = self.folder.path().join(format!("page-{}.html", self.calls));
        std::fs::write(&path, html).unwrap();
        self.resize(1280, 800);
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", path.display())}));
        let loaded = || {
            Ok(self.ask("location.protocol + document.readyState") == "file:complete"
                && self.ask("location.pathname") == *path.to_string_lossy())
        };
        testbed::wait("the page to load", loaded).unwrap();
    }

    /// Loads the address again, as a colleague who was sent it would.
    pub fn reload(&mut self) {
        self.assert_quiet();
        self.ask("window.isStale = true");
        self.events.clear();
        self.call("Page.reload", json!({}));
        self.receive(|message| message["method"] == "Page.loadEventFired");
        self.holds("!window.isStale");
    }

    /// Waits for an expression to be true.
    #[track_caller]
    pub fn holds(&mut self, expression: &str) {
        let held = testbed::wait_within(testbed::PATIENCE / 8, expression, || Ok(self.ask(expression) == true));
        assert!(held.is_ok(), "expected {expression}: {}", self.ask("document.body.innerText.slice(0, 3000)"));
    }

    /// The first element that matches begins on the screen.
    #[track_caller]
    pub fn has_on_screen(&mut self, selector: &str) {
        self.holds(&format!("(({{top}}) => top >= 0 && top < innerHeight - 20)(document.querySelector({selector:?}).getBoundingClientRect())"));
    }

    /// Nothing of the page or of a table is cut off at the side.
    #[track_caller]
    pub fn has_nothing_cut(&mut self) {
        self.holds("document.documentElement.scrollWidth <= innerWidth");
        self.holds("[...document.querySelectorAll('td, th, svg')].every((cell) => cell.getBoundingClientRect().right <= innerWidth)");
    }

    /// Clicks the first element that matches, after scrolling no more than it takes.
    pub fn tap(&mut self, selector: &str) {
        let at = self.ask(&format!(
            "{{ const it = document.querySelector({selector:?}); it.scrollIntoView({{block: 'nearest'}});
               const box = it.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Types over what a box holds.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.ask(&format!("{{ const box = document.querySelector({selector:?}); box.focus(); box.select(); }}"));
        self.write(text);
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
    }

    pub fn prefer(&mut self, scheme: &str) {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn ask(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// What a reader sees in the elements that match, once it holds `words`.
    #[track_caller]
    pub fn shows(&mut self, selector: &str, words: &str) {
        let script = format!(
            "[...document.querySelectorAll({selector:?})].map((it) => it.innerText).join(' ').replace(/\\s+/g, ' ')"
        );
        let mut text = Value::Null;
        let seen = testbed::wait_within(testbed::PATIENCE / 8, words, || {
            text = self.ask(&script);
            Ok(testbed::json::text(&text).contains(words))
        });
        assert!(seen.is_ok(), "expected {words:?} in {selector}: {text}");
    }

    pub fn press(&mut self, key: &str) {
        let codes = [
            ("Tab", 9),
            ("Enter", 13),
            ("Space", 32),
            ("End", 35),
            ("Home", 36),
            ("ArrowRight", 39),
            ("ArrowDown", 40),
        ];
        let code = codes.iter().find(|(name, _)| *name == key).expect("a known key").1;
        for kind in ["keyDown", "keyUp"] {
            let text = if key == "Enter" && kind == "keyDown" { "\r" } else { "" };
            let key = if key == "Space" { " " } else { key };
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    /// Presses Tab until an element that matches has the focus.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str) {
        let reached = (0..100).any(|_| {
            self.press("Tab");
            self.ask(&format!("document.activeElement.matches({selector:?})")) == true
        });
        assert!(reached, "the keyboard cannot reach {selector}");
    }

    pub fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// The page has raised no error, broken no policy, and asked for nothing but itself.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.ask("0");
        let of = |method: &'static str| {
            self.events.iter().filter(move |event| event["method"] == method).map(|event| &event["params"])
        };
        let complaints: Vec<_> = of("Runtime.exceptionThrown").chain(of("Log.entryAdded")).collect();
        assert!(complaints.is_empty(), "{complaints:#?}");
        let requests: Vec<_> = of("Network.requestWillBeSent")
            .map(|sent| &sent["request"]["url"])
            .filter(|url| *url != "data:,")
            .collect();
        assert_eq!(requests.len(), 1, "{requests:?}");
    }

    pub fn screenshot(&mut self, path: &Path) {
        use base64::Engine;
        let shot = self.call("Page.captureScreenshot", json!({}));
        std::fs::write(
            path,
            base64::engine::general_purpose::STANDARD.decode(testbed::json::text(&shot["data"])).unwrap(),
        )
        .unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
