//! Self-contained pages, and the one with a map of the cluster that `plan`, `drill` and `spread` share.
//!
//! The page is data and a script. Users' text reaches it only as JSON, and the script only ever makes text nodes of
//! it. Its content security policy allows that one script and no request.

mod hits;
mod map;
mod stalls;
mod views;

use std::io::{self, Write};

use base64::Engine;
use objects::api::PodName;
use serde::Serialize;
use sha2::{Digest, Sha256};

pub use map::Map;

use crate::outline::{Block, Outline, Tone};
use hits::{Hits, Results};

/// Colours for light and dark, type and tables. Every page inlines it before its own style.
pub const BASE_STYLE: &str = include_str!("base.css");

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("dom.js"),
    include_str!("address.js"),
    include_str!("replay.js"),
    include_str!("map.js"),
    include_str!("picker.js"),
    include_str!("view.js"),
    include_str!("page.js"),
);
pub(crate) const AUDIT_SCRIPT: &str =
    concat!("\"use strict\";\n", include_str!("dom.js"), include_str!("address.js"), include_str!("audit.js"));

/// What a content security policy has to name for the script to run.
pub(crate) fn script_source(script: &str) -> String {
    format!("'sha256-{}'", base64::engine::general_purpose::STANDARD.encode(Sha256::digest(script)))
}

/// `types.d.ts` describes this to the script.
#[derive(Serialize)]
pub struct Page {
    /// `plan`, `drill` or `spread`.
    command: &'static str,
    outline: Outline,
    /// How many of its findings come before the views.
    leading: usize,
    /// The result of a workload that a view has no row for.
    unlisted: &'static str,
    /// What a view is: `Scenarios`.
    choice: &'static str,
    views: Vec<View>,
    results: Results,
    map: Map,
    /// For a reader without scripts.
    #[serde(skip)]
    text: String,
}

/// One thing to show on the map.
#[derive(Serialize)]
struct View {
    name: String,
    tone: Tone,
    result: String,
    summary: String,
    /// Neighbours with the same number have the same result.
    group: usize,
    /// The nodes that it is about.
    nodes: Vec<&'static str>,
    /// The action that befalls them, for a view whose steps do not say.
    befalls: Option<&'static str>,
    /// The workloads that it is about, by their place in the map.
    workloads: Vec<usize>,
    /// Pods that are in the way.
    obstacles: Vec<PodName>,
    /// What it does to each workload.
    hits: Option<Hits>,
    /// The cause, and whatever else comes before the map.
    blocks: Vec<Block>,
    remedies: Option<Block>,
    /// What to say in place of remedies.
    excuse: &'static str,
    steps: Vec<Move>,
    /// What to say in place of steps.
    hint: String,
}

#[derive(Serialize)]
struct Move {
    action: &'static str,
    workload: Option<usize>,
    subject: PodName,
    node: Option<&'static str>,
    description: String,
    /// The domain and the pool of a node that joins.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<[&'static str; 2]>,
}

impl Page {
    #[must_use]
    pub fn aged(self, age: Option<String>) -> Self {
        Self { outline: self.outline.aged(age), ..self }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let source = script_source(SCRIPT);
        let text = self.text.replace('&', "&amp;").replace('<', "&lt;");
        write!(
            out,
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {source}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>plimsoll {command}: {word}</title>
<style>
{BASE_STYLE}{STYLE}</style>
</head>
<body>
<pre id="plain">{text}</pre>
<script type="application/json" id="data">"#,
            command = self.command,
            word = self.outline.word,
        )?;
        serde_json::to_writer(InScript(&mut *out), self)?;
        write!(out, "</script>\n<script>{SCRIPT}</script>\n</body>\n</html>\n")
    }
}

/// JSON with no `<`, which could end the element that holds it. It can only occur inside a string.
struct InScript<W>(W);

impl<W: Write> Write for InScript<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (at, part) in bytes.split(|&byte| byte == b'<').enumerate() {
            if at > 0 {
                self.0.write_all(br"\u003c")?;
            }
            self.0.write_all(part)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
