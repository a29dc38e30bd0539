/* exported drawPicker, resultOf */

/** With more views than this, those with the same result share an entry until the reader searches. */
const MOST_UNGROUPED = 30;
const VIEWS_AT_ONCE = 100;
const WORKLOADS_AT_ONCE = 5;
/** @type {Tone[]} */
const WORST_FIRST = ["bad", "warn", "good", "plain", "faint"];

/**
 * What a scenario does to a workload; nothing if it has no pod there.
 * @param {Page} page
 * @param {View} view
 * @param {number} workload
 */
function resultOf(page, view, workload) {
  return page.results[view.hits?.rows.find(([hit]) => hit === workload)?.[1] ?? -1];
}

/**
 * The views that a filter leaves. One that spells a workload leaves them all, each with that workload's result.
 * @param {Page} page
 * @param {Cluster} cluster
 * @param {string} filter
 */
function filterViews(page, cluster, filter) {
  const wanted = filter.toLowerCase();
  const { found, isExact } = cluster.workloadsLike(page.command === "drill" ? filter : "");
  const isNamed = page.views.some((view) => view.name.toLowerCase().includes(wanted));
  const workload = found.length === 1 && (!isNamed || (isExact && !cluster.nodes.has(filter))) ? (found[0] ?? null) : null;
  if (workload === null) {
    const alike = new Set(cluster.workloadsLike(page.command === "spread" ? filter : "").found);
    const isOfOne = (/** @type {View} */ view) => view.workloads.length === 1 && view.workloads.some((one) => alike.has(one));
    const left = page.views.filter((view) => isOfOne(view) || `${view.name} ${view.result} ${view.summary}`.toLowerCase().includes(wanted));
    return { workload, offers: found, entries: left.map((view) => ({ view, tone: view.tone, result: view.result })) };
  }
  const entries = page.views.map((view) => {
    const result = resultOf(page, view, workload);
    return { view, tone: result?.tone ?? "faint", result: result?.cells[0] ?? page.unlisted };
  });
  return { workload, offers: [], entries: entries.sort((a, b) => WORST_FIRST.indexOf(a.tone) - WORST_FIRST.indexOf(b.tone)) };
}

/**
 * Radio buttons, so that the arrow keys move through them.
 * @param {Page} page
 * @param {Cluster} cluster
 * @param {View} chosen
 * @param {(view: View, workload: number | null) => void} choose Called at once, and at each change.
 */
function drawPicker(page, cluster, chosen, choose) {
  const list = element("div", { class: "choices" });
  const offered = element("div", { class: "offers" });
  const search = searchBox(page.command === "drill" ? "Find a scenario or workload" : "Filter", recall("filter"));
  let found = filterViews(page, cluster, search.value);

  const drawEntry = (/** @type {typeof found.entries} */ alike) => {
    const entry = alike.find(({ view }) => view === chosen) ?? alike[0];
    if (!entry) return element("div");
    const radio = element("input", { type: "radio", name: "view" });
    radio.checked = entry.view === chosen;
    radio.addEventListener("change", () => {
      chosen = entry.view;
      choose(chosen, found.workload);
    });
    const others = alike.length > 1 ? element("span", { class: "faint" }, ` and ${(alike.length - 1).toLocaleString("en")} like it`) : null;
    return element("label", {}, radio, element("span", { class: "name" }, entry.view.name, others), toned(entry.tone, entry.result));
  };
  const drawOffer = (/** @type {number} */ workload) =>
    button(cluster.labels[workload] ?? "", () => {
      search.value = cluster.labels[workload] ?? "";
      refilter();
      search.focus();
    });
  const draw = () => {
    const isGrouped = !search.value.trim() && page.views.length > MOST_UNGROUPED;
    const groups = [...groupBy(found.entries, ({ view }) => (isGrouped ? view.group : view)).values()];
    offered.replaceChildren(found.workload === null ? "" : `Results for ${cluster.labels[found.workload]}`);
    inPortions(offered, found.offers, WORKLOADS_AT_ONCE, drawOffer);
    list.replaceChildren(groups.length + found.offers.length > 0 ? "" : "Nothing matches.");
    inPortions(list, groups, VIEWS_AT_ONCE, drawEntry);
  };
  const refilter = () => {
    const before = found.workload;
    found = filterViews(page, cluster, search.value.trim());
    remember({ filter: search.value.trim() });
    if (found.workload !== before) {
      if (found.workload !== null) chosen = found.entries[0]?.view ?? chosen;
      choose(chosen, found.workload);
    }
    draw();
  };
  search.addEventListener("input", refilter);
  draw();
  choose(chosen, found.workload);
  const legend = element("legend", {}, `${page.choice} (${page.views.length.toLocaleString("en")})`);
  return element("fieldset", { class: "picker" }, legend, search, offered, list);
}
