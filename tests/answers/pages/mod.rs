//! `-o html` in Chromium, by keyboard alone.

mod browser;

use testbed::tools::workspace;

use crate::support::*;
use browser::Browser;

const MARKUP: &str = r#"</script></pre><!--<img src=x onerror="document.title='ran'"><b>&amp;"#;

fn example(arguments: &str) -> String {
    plimsoll(workspace(), &arguments.split(' ').chain(["-o", "html"]).collect::<Vec<_>>()).stdout
}

fn in_browser(test: impl FnOnce(&mut Browser)) {
    let _turn = heavy();
    if let Some(mut browser) = Browser::start() {
        test(&mut browser);
        browser.assert_quiet();
    }
}

/// With `UPDATE_DOCS=1`, this also takes the README's screenshot.
#[test]
fn a_scenario_is_picked_and_shows_what_dies_and_where_it_goes() {
    in_browser(|browser| {
        browser.open(&example("drill --snapshot examples/weak-spots/cluster.yaml"));
        browser.shows("h1", "FAILS");
        let first = browser.ask("document.querySelector('h2').innerText");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            browser.screenshot(&workspace().join("docs/drill.png"));
        }
        browser.tab_to("[type=radio]");
        browser.press("ArrowDown");
        assert_ne!(browser.ask("document.querySelector('h2').innerText"), first);

        browser.tab_to(".picker [type=search]");
        browser.write("lose app-0");
        browser.tab_to("[type=radio]");
        browser.press("Space");
        browser.shows("h2", "lose app-0 ✕ OUTAGE");
        browser.shows("[data-node=app-0]", "LOST");
        browser.shows("[data-node=app-0] .pod", "✕ cart-");
        browser.shows(".node:not(.lost) .pod", "● cart-(new");

        let background = "getComputedStyle(document.body).backgroundColor";
        let [light, dark] = ["light", "dark"].map(|scheme| {
            browser.prefer(scheme);
            browser.ask(background)
        });
        assert_ne!(light, dark);
        browser.resize(380, 700);
        assert_eq!(browser.ask("document.documentElement.scrollWidth <= innerWidth"), true, "it fits a phone");
    });
}

#[test]
fn a_rollout_is_stepped_through() {
    in_browser(|browser| {
        browser.open(&example(
            "plan -f examples/anti-affinity/change.yaml --snapshot examples/anti-affinity/cluster.yaml",
        ));
        browser.shows(".waiting", "○ graph-(new");
        browser.shows("[data-node=data-0]", "search-0 IN THE WAY");
        browser.shows("[data-node=app-0]", "● api-(new");
        browser.tab_to("[type=range]");
        browser.press("Home");
        browser.shows("output", "Before the first");
        assert_eq!(browser.ask("document.querySelector('.map').innerText.includes('(new')"), false);
        browser.press("ArrowRight");
        browser.shows("output", "Step 1 of");
        browser.shows(".latest", "(new");
    });
}

#[test]
fn markup_in_a_label_and_an_annotation_stays_text() {
    let marked = serde_json::Value::from(node("a-0", MARKUP).label("pool", MARKUP))
        .with("/metadata/annotations/plimsoll.dev~1note", MARKUP);
    let api = deployment("api", 2);
    let cluster = Snapshot::of([node("b-0", "zone-b")]).and(marked).running(&api, &["a-0", "a-0"]);
    let change = [api.bumped().with("/metadata/annotations/note", MARKUP)];
    in_browser(|browser| {
        for page in [
            cluster.ask("drill -o html"),
            cluster.ask("spread -o html"),
            cluster.ask_of(&change, "plan --diff -o html"),
        ] {
            browser.open(&page.stdout);
            browser.shows(".domain h3", MARKUP);
            browser.tab_to("[data-node=a-0] summary");
            browser.press("Enter");
            browser.shows("[data-node=a-0] li", &format!("pool={MARKUP}"));
            browser.shows("[data-node=a-0] li", &format!("annotation plimsoll.dev/note={MARKUP}"));
            assert_eq!(browser.ask("document.querySelectorAll('img, b').length"), 0);
            browser.assert_quiet();
        }
        browser.tab_to("details.block:last-child > summary");
        browser.press("Enter");
        browser.shows("details.block pre", "<img src=x onerror=");
    });
}

#[test]
fn five_thousand_nodes_are_grouped_and_can_be_searched() {
    let names: Vec<_> = (0..5000).map(|at| format!("n-{at:04}")).collect();
    let nodes = names
        .iter()
        .enumerate()
        .map(|(at, name)| node(name, ["zone-a", "zone-b", "zone-c"][at % 3]).label("pool", "app"));
    let cluster = Snapshot::of(nodes).running(&deployment("cart", 2), &["n-4321", "n-4321"]);
    let page = cluster.ask("drill -o html").exits(1).stdout;
    in_browser(|browser| {
        browser.open(&page);
        browser.shows("legend", "Scenarios (10,003)");
        browser.shows(".choices", "like it");
        browser.shows(".domain > details", "other nodes of app");
        assert!(browser.ask("document.querySelectorAll('*').length").as_u64() < Some(2000));
        browser.tab_to(".tools [type=search]");
        browser.write("n-0042");
        browser.shows(".node", "n-0042");
        assert_eq!(browser.ask("document.querySelectorAll('.node').length"), 1);
    });
}
