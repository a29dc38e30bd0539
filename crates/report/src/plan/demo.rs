//! What `demo` prints.

use schemars::JsonSchema;
use serde::Serialize;

use super::Report;
use crate::json::Wire;
use crate::{markdown, text};

const COMMAND: &str =
    "plimsoll plan -f examples/anti-affinity/change.yaml --snapshot examples/anti-affinity/cluster.yaml";
const CLOSING: &str = "On your own cluster, try `plimsoll plan -f PATH` or `plimsoll drill`. Both only read.";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Demo {
    pub as_it_is: Report,
    pub with_a_second_node: Report,
}

impl Wire for Demo {
    const NAME: &'static str = "demo";
}

impl Demo {
    fn acts(&self) -> [(&str, String, &Report); 2] {
        let first = "A team bumps one image. The release also carries another team's new anti-affinity rule, onto a pool of one node.";
        let second = "The same change, with a second node in that pool.";
        [
            (first, COMMAND.to_owned(), &self.as_it_is),
            (second, format!("{COMMAND} \\\n    --add-nodes 1 --like data-0"), &self.with_a_second_node),
        ]
    }

    pub fn text(&self) -> String {
        let act = |(story, command, report): (&str, String, &Report)| {
            let command = format!("{0}$ {command}{0:#}", text::FAINT);
            format!("{}\n{command}\n\n{}\n", text::styled(text::STRONG, story), report.outline().brief().text())
        };
        format!("{}{CLOSING}\n", self.acts().map(act).concat())
    }

    pub fn markdown(&self) -> String {
        let act = |(story, command, report): (&str, String, &Report)| {
            format!("{story}\n\n{}\n{}\n", markdown::code_block("sh", &command), report.outline().brief().markdown())
        };
        format!("{}{CLOSING}\n", self.acts().map(act).concat())
    }
}

#[test]
fn the_schema_is_published() {
    crate::json::assert_published::<Demo>();
}
