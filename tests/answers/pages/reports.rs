//! The pages of `audit` and `hpa`.

use serde_json::json;

use super::MARKUP;
use super::browser::Browser;
use crate::support::*;

const SEEN: &str = "document.querySelectorAll('.rule[open] tbody tr:not([hidden])').length";

pub fn an_audit_is_dated_searched_and_filtered(browser: &mut Browser) {
    let mut cluster = Snapshot::of(three_zones());
    for at in 0..30 {
        cluster = cluster.and(deployment(&format!("app-{at}"), 2));
    }
    let charted =
        deployment("cart", 2).with("/metadata/namespace", "shop").with("/metadata/labels/helm.sh~1chart", MARKUP);
    browser.open(&cluster.and(charted).ask("audit --rule no-pdb -o html").exits(1).stdout);
    browser.shows("header", "as of 2025-01-06 09:00 UTC");
    browser.shows(".chart > summary", MARKUP);

    browser.tap(".rule > summary");
    browser.shows(".why", "Fix.");
    browser.holds("document.querySelector('.why').offsetTop < document.querySelector('table').offsetTop");
    browser.holds(&format!("{SEEN} === 26"));
    browser.tab_to(".more");
    browser.press("Enter");
    browser.holds("document.activeElement === document.querySelectorAll('tbody tr')[25]");

    browser.fill("[type=search]", "app-17");
    browser.shows("output", "1 of 31 findings");
    browser.shows("tbody tr:not([hidden])", "Deployment default/app-17");
    browser.fill("[type=search]", "no-pdb");
    browser.tab_to("select");
    browser.press("End");
    browser.shows("output", "1 of 31 findings");
    browser.reload();
    browser.shows("tbody tr:not([hidden])", "Deployment shop/cart");
    browser.resize(390, 700);
    browser.has_nothing_cut();
    browser.tap("#warning");
    browser.shows("output", "0 of 31 findings");
}

pub fn a_short_overload_in_a_week_has_a_mark_and_a_time(browser: &mut Browser) {
    // From Monday, January 5, with a burst on Thursday at 14:30.
    let (start, burst) = (1_767_571_200, 3 * 288 + 174);
    let rows: String =
        (0..7 * 288).map(|at| format!("{},{}\n", start + at * 300, if at == burst { 2.0 } else { 0.1 })).collect();
    let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 10, "metrics": [metric]});
    let manifests = list(&[deployment("web", 3), object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec)]);
    let files = Snapshot::of(three_zones()).file("web.json", &manifests).file("week.csv", &format!("time,cpu\n{rows}"));
    let words = "hpa replay --no-cluster -f web.json --trace week.csv --pod-capacity cpu=100m -o html";
    browser.open(&plimsoll(files.folder(), &words.split(' ').collect::<Vec<_>>()).exits(0).stdout);
    browser.shows(".overloads", "Overloaded once (UTC): Jan 8 14:30 for 5m");
    browser.holds("document.querySelector('text.overload').textContent.startsWith('Jan 8 14:30')");
    browser.holds("document.querySelector('rect.overload').getBoundingClientRect().width >= 6");
    browser.resize(390, 700);
    browser.has_nothing_cut();
}
