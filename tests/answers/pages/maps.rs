//! The pages with a map: those of `drill` and `plan`.

use super::browser::Browser;
use super::example;
use crate::support::*;

const WEAK_SPOTS: &str = "drill --snapshot examples/weak-spots/cluster.yaml";
const FILTER: &str = ".picker [type=search]";
const FIND: &str = ".tools [type=search]";

fn pick(browser: &mut Browser, scenario: &str) {
    browser.fill(FILTER, scenario);
    browser.tap(".choices label");
    browser.shows("h2", scenario);
}

pub fn a_scenario_and_its_step_are_in_the_address(browser: &mut Browser) {
    browser.open(&example(WEAK_SPOTS));
    pick(browser, "lose app-0");
    browser.tab_to("[type=range]");
    browser.press("Home");
    browser.press("ArrowRight");
    browser.fill(FIND, "cart");
    browser.reload();
    browser.shows("h2", "lose app-0");
    browser.shows("output", "Step 1 of");
    browser.shows(".marked", "cart-");
    browser.shows(".choices label:has(:checked)", "lose app-0");

    browser.ask("location.hash = 'view=drain+app-1&step=0'");
    browser.shows("h2", "drain app-1");
    browser.ask("location.hash = 'view=%&step=-1e9'");
    browser.shows("h2", "lose zone-");
}

/// Of 500 nodes, `zone-a` has the 400 workloads. `cart` is pinned to one of its nodes.
pub fn a_large_drill_leads_with_the_cause_and_finds_any_workload(browser: &mut Browser) {
    let name = |at: usize| format!("n-{at:03}");
    let nodes = (0..500).map(|at| node(&name(at), if at < 200 { "zone-a" } else { "zone-b" }));
    let cart = deployment("cart", 2).with_pod("nodeSelector/kubernetes.io~1hostname", "n-007");
    let mut cluster = Snapshot::of(nodes).running(&cart, &["n-007", "n-007"]);
    for at in 0..400 {
        cluster = cluster.running(&deployment(&format!("app-{at}"), 1), &[&name(at / 2)]);
    }
    browser.open(&cluster.ask("drill -o html").exits(1).stdout);
    browser.shows("h2", "lose zone-a");
    browser.shows(".stage .block", "Deployment/cart, 2 pods:");
    browser.has_on_screen(".stage .block .line");
    browser.has_on_screen(".remedy");

    browser.tap(".hits summary");
    browser.shows(".hits summary", "401 workloads affected, 1 failing");
    browser.tab_to(".hits .more");
    browser.press("Enter");
    browser.holds("document.activeElement === document.querySelectorAll('.hits tbody tr')[25]");
    browser.tab_to(".nodes > .more");
    browser.press("Enter");
    browser.holds("document.activeElement.closest('.node') !== null");

    // It is the last of the zone's workloads, and no summary names it.
    for spelling in ["Deployment/app-99", "default/Deployment/app-99", "app-99"] {
        browser.fill(FILTER, spelling);
        browser.shows(".followed", "default/Deployment/app-99 △ has a gap");
        browser.shows(".choices", "lose n-049 △ has a gap");
        browser.shows(".choices", "not affected");
        browser.shows("[data-node=n-049] .marked", "app-99-0");
    }
    browser.fill(FILTER, "Deployment/car");
    browser.shows(".followed", "didn't match Pod's node affinity/selector");
    browser.fill(FILTER, "app-39");
    browser.shows(".followed", "app-39 ");
    browser.fill(FILTER, "Deployment/app-");
    browser.tap(".offers button");
    browser.shows(".offers", "Results for default/Deployment/app-");

    browser.fill(FIND, "Deployment/app-399");
    browser.shows(".sought", "default/Deployment/app-399");
    browser.shows("[data-node=n-199] .marked", "app-399-0");
}

pub fn a_search_leaves_the_count_of_a_zone_true(browser: &mut Browser) {
    let cluster =
        Snapshot::of([node("a-0", "zone-a"), node("a-1", "zone-a")]).running(&deployment("cart", 1), &["a-0"]);
    browser.open(&cluster.ask("drill --lose a-0 -o html").stdout);
    browser.fill(FIND, "a-0");
    browser.shows(".domain h3", "zone-a 2 nodes, 1 lost; 1 found");
}

pub fn no_two_pods_look_alike(browser: &mut Browser) {
    let (api, db) = (deployment("api", 3), stateful_set("db", 3));
    let nodes = ["a-0", "b-0", "c-0"];
    let cluster = Snapshot::of(three_zones()).running(&api, &nodes).running(&db, &nodes);
    let labels = "[...document.querySelectorAll('.map .pod')].map((pod) => pod.textContent.slice(1))";
    for command in ["plan -o html", "drill --drain a-0 b-0 -o html", "drill --lose a-0 --deleted -o html"] {
        browser.open(&cluster.ask_of(&[api.bumped(), db.bumped()], command).stdout);
        browser.shows(".map", "api-(new");
        browser.shows(".map", "OLD");
        browser.holds(&format!(
            "((all) => new Set(all).size === all.length)({labels}.filter((it) => !it.endsWith('old')))"
        ));
    }
}

pub fn added_nodes_are_in_their_zone(browser: &mut Browser) {
    let api = deployment("api", 2);
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "b-0"]);
    for page in [
        cluster.ask("drill --upgrade zone-b -o html"),
        cluster.ask("drill --lose a-0 --add-nodes 1 --like b-0 -o html"),
        cluster.ask_of(&[api.bumped()], "plan --add-nodes 1 --like b-0 -o html"),
    ] {
        browser.open(&page.stdout);
        browser.shows(".domain:has(.added) h3", "zone-b 2 nodes");
        browser.holds("document.querySelectorAll('.domain:not(.waiting)').length === 3");
    }
}

pub fn every_failing_scenario_has_a_run_and_a_remedy(browser: &mut Browser) {
    let cluster = Snapshot::of(three_zones()).running(&deployment("api", 3), &["a-0", "b-0", "c-0"]).and(budget(
        "api",
        "maxUnavailable",
        0,
    ));
    browser.open(&cluster.ask("drill -o html").exits(1).stdout);
    for node in ["a-0", "b-0", "c-0"] {
        pick(browser, &format!("drain {node}"));
        browser.shows("output", "Step ");
        browser.shows(".remedy", "Remedy This clears a failure (simulated)");
    }
}

pub fn a_stalled_run_ends_on_the_pod_that_stops_it(browser: &mut Browser) {
    let (api, web) = (deployment("api", 2), deployment("web", 3));
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "b-0"]).running(&web, &["a-0", "b-0", "c-0"]);
    browser.open(&cluster.ask_of(&[api.cpu("500"), web.bumped()], "plan -o html").exits(1).stdout);
    browser.shows("output", "cannot be scheduled: 0/3 nodes are available: 3 Insufficient cpu");
    browser.shows(".map > .waiting:first-child .latest", "○ api-(new");
    browser.holds("document.querySelectorAll('.waiting .pod').length === 1");

    browser.open(&example("plan -f examples/quota/change.yaml --snapshot examples/quota/cluster.yaml"));
    browser.shows("output", "cannot be created");
    browser.shows("output", "exceeded quota");
}

pub fn a_phone_shows_the_result_of_a_tap(browser: &mut Browser) {
    browser.open(&example(WEAK_SPOTS));
    browser.resize(390, 500);
    browser.tap(".choices label:nth-child(3)");
    browser.holds("scrollY > 0");
    browser.has_on_screen("h2");
    browser.has_on_screen(".summary");
    browser.tap(".hits summary");
    browser.shows(".hits td", "Deployment/");
    browser.has_nothing_cut();

    browser.open(&example("plan -f examples/anti-affinity/change.yaml --snapshot examples/anti-affinity/cluster.yaml"));
    browser.resize(390, 700);
    browser.has_nothing_cut();
}

pub fn a_narrowed_drill_and_a_stalled_change_say_so_first(browser: &mut Browser) {
    browser.open(&example(&format!("{WEAK_SPOTS} -l app=web")));
    browser.fill(FILTER, "Deployment/cart");
    browser.shows(".followed", "or not judged");

    let cluster = Snapshot::of(three_zones()).running(&deployment("api", 1), &["a-0"]);
    browser.open(&cluster.ask_of(&[deployment("api", 1).cpu("64")], "drill -o html").exits(1).stdout);
    browser.shows("main > :first-child", "Insufficient cpu");
    browser.fill(FILTER, "api-0");
    browser.shows(".followed", "Deployment/api");
}
