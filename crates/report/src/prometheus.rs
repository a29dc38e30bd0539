//! Prometheus' text format.

use std::fmt::{Display, Write};

use objects::ObjectKey;

pub(crate) type Labels<'a> = Vec<(&'static str, &'a str)>;

#[derive(Default)]
pub(crate) struct Metrics(pub String);

impl Metrics {
    pub fn gauge<'a>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels<'a>, impl Display)>) {
        let _ = write!(self.0, "# HELP plimsoll_{name} {help}\n# TYPE plimsoll_{name} gauge\n");
        for (labels, value) in samples {
            let labels: Vec<_> = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", quoted(text))).collect();
            let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
            let _ = writeln!(self.0, "plimsoll_{name}{labels} {value}");
        }
    }
}

/// The labels that name a workload, then `more`.
pub(crate) fn workload<'a>(key: &ObjectKey, more: &[(&'static str, &'a str)]) -> Labels<'a> {
    let own = [("namespace", key.namespace.as_str()), ("kind", key.kind.as_str()), ("workload", key.name.as_str())];
    own.into_iter().chain(more.iter().copied()).collect()
}

fn quoted(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace(char::is_control, "\u{fffd}")
}

#[test]
fn a_label_cannot_end_its_sample() {
    let mut metrics = Metrics::default();
    metrics.gauge("pods", "Pods.", [(vec![("zone", "a\"} 9\nb\\")], 2)]);
    assert_eq!(metrics.0.lines().last(), Some(r#"plimsoll_pods{zone="a\"} 9\nb\\"} 2"#));
}
