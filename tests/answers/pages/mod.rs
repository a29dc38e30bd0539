//! `-o html` in Chromium.

mod browser;
mod maps;
mod reports;

use testbed::tools::workspace;

use crate::support::*;
use browser::Browser;

const MARKUP: &str = r#"</script></pre><!--<img src=x onerror="document.title='ran'"><b>&amp;"#;

fn example(arguments: &str) -> String {
    plimsoll(workspace(), &arguments.split(' ').chain(["-o", "html"]).collect::<Vec<_>>()).stdout
}

/// A browser is slow to start, so the checks take turns in one.
#[test]
fn every_page_works_in_chromium() {
    let checks: [fn(&mut Browser); 15] = [
        a_scenario_is_picked_and_shows_what_dies_and_where_it_goes,
        a_rollout_is_stepped_through,
        markup_in_a_label_and_an_annotation_stays_text,
        five_thousand_nodes_are_grouped_and_can_be_searched,
        maps::a_scenario_and_its_step_are_in_the_address,
        maps::a_large_drill_leads_with_the_cause_and_finds_any_workload,
        maps::a_search_leaves_the_count_of_a_zone_true,
        maps::no_two_pods_look_alike,
        maps::added_nodes_are_in_their_zone,
        maps::every_failing_scenario_has_a_run_and_a_remedy,
        maps::a_stalled_run_ends_on_the_pod_that_stops_it,
        maps::a_narrowed_drill_and_a_stalled_change_say_so_first,
        maps::a_phone_shows_the_result_of_a_tap,
        reports::an_audit_is_dated_searched_and_filtered,
        reports::a_short_overload_in_a_week_has_a_mark_and_a_time,
    ];
    let _turn = heavy();
    let Some(mut browser) = Browser::start() else { return };
    for check in checks {
        check(&mut browser);
        browser.assert_quiet();
    }
}

/// With `UPDATE_DOCS=1`, this also takes the README's screenshot.
fn a_scenario_is_picked_and_shows_what_dies_and_where_it_goes(browser: &mut Browser) {
    browser.open(&example("drill --snapshot examples/weak-spots/cluster.yaml"));
    browser.shows("h1", "FAILS");
    let first = browser.ask("document.querySelector('h2').innerText");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        browser.resize(1280, 1120);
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
}

fn a_rollout_is_stepped_through(browser: &mut Browser) {
    browser.open(&example("plan -f examples/anti-affinity/change.yaml --snapshot examples/anti-affinity/cluster.yaml"));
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
}

fn markup_in_a_label_and_an_annotation_stays_text(browser: &mut Browser) {
    let marked = serde_json::Value::from(node("a-0", MARKUP).label("pool", MARKUP))
        .with("/metadata/annotations/plimsoll.dev~1note", MARKUP);
    let api = deployment("api", 2);
    let cluster = Snapshot::of([node("b-0", "zone-b")]).and(marked).running(&api, &["a-0", "a-0"]);
    let change = [api.bumped().with("/metadata/annotations/note", MARKUP)];
    for page in
        [cluster.ask("drill -o html"), cluster.ask("spread -o html"), cluster.ask_of(&change, "plan --diff -o html")]
    {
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
}

fn five_thousand_nodes_are_grouped_and_can_be_searched(browser: &mut Browser) {
    let names: Vec<_> = (0..5000).map(|at| format!("n-{at:04}")).collect();
    let nodes = names
        .iter()
        .enumerate()
        .map(|(at, name)| node(name, ["zone-a", "zone-b", "zone-c"][at % 3]).label("pool", "app"));
    let cluster = Snapshot::of(nodes).running(&deployment("cart", 2), &["n-4321", "n-4321"]);
    let page = cluster.ask("drill -o html").exits(1).stdout;
    browser.open(&page);
    browser.shows("legend", "Scenarios (10,003)");
    browser.shows(".choices", "like it");
    browser.shows(".domain > details", "other nodes of app");
    assert!(browser.ask("document.querySelectorAll('*').length").as_u64() < Some(2000));
    browser.tab_to(".tools [type=search]");
    browser.write("n-0042");
    browser.shows(".node", "n-0042");
    assert_eq!(browser.ask("document.querySelectorAll('.node').length"), 1);
}
