/* exported drawView */

/** A large scenario has hundreds of lines, and they must not push the rest off the screen. */
const LINES_AT_ONCE = 5;

/**
 * A view's heading, its cause and remedy, its steps and the map.
 * @param {Page} page
 * @param {Cluster} cluster
 * @param {View} view
 * @param {number | null} workload The one that the reader follows.
 */
function drawView(page, cluster, view, workload) {
  const drawing = new MapDrawing(cluster, view, workload);
  const last = view.steps.length;
  const slider = element("input", { type: "range", min: "0", max: `${last}`, value: `${last}`, "aria-label": "Step" });
  const told = element("output", { "aria-live": "polite" });
  const search = searchBox("Find a workload, pod, node or label", recall("find"));
  const sought = element("div", { class: "sought" });
  const map = element("div", { class: "map" });

  const draw = () => {
    const [count, wanted] = [slider.valueAsNumber, search.value.trim()];
    told.value = count === 0 ? `Before the first of ${pluralised(last, "step")}` : `Step ${count} of ${last}: ${view.steps[count - 1]?.description}`;
    slider.setAttribute("aria-valuetext", told.value);
    map.replaceChildren(...drawing.draw(cluster.after(view, count), wanted));
    const { found } = cluster.workloadsLike(view.hits ? wanted : "");
    sought.replaceChildren(found.length > 0 ? drawTable(tableOf(page, cluster, view, found), LINES_AT_ONCE) : "");
  };
  const show = (/** @type {number} */ step) => {
    slider.value = `${step}`;
    remember({ step: slider.valueAsNumber === last ? "" : slider.value, find: search.value.trim() });
    draw();
  };
  for (const control of [slider, search]) control.addEventListener("input", () => show(slider.valueAsNumber));
  if (/^\d+$/.test(recall("step"))) slider.value = recall("step");
  draw();

  const player = element(
    "div",
    { class: "player" },
    button("Start", () => show(0)),
    button("Back", () => show(slider.valueAsNumber - 1)),
    button("Next", () => show(slider.valueAsNumber + 1)),
    button("End", () => show(last)),
    slider,
    told,
  );
  const blocks = view.blocks.filter((block) => block.table || block.lines.length > 0);
  const parts = [
    element("h2", {}, `${view.name} `, toned(view.tone, view.result)),
    element("p", { class: "summary" }, view.summary),
    workload === null ? null : drawFollowed(page, cluster, view, workload),
    ...blocks.map((block) => drawBlock(block, false, LINES_AT_ONCE)),
    drawRemedies(page, view),
    drawHits(page, cluster, view),
    last > 0 ? player : element("p", { class: "faint" }, view.hint),
    element("div", { class: "tools" }, drawLegend(), search),
    sought,
    map,
  ];
  return parts.filter((part) => part !== null);
}

/**
 * @param {Page} page
 * @param {Cluster} cluster
 * @param {View} view
 * @param {number[]} workloads
 * @returns {Table}
 */
function tableOf(page, cluster, view, workloads) {
  const results = new Map(view.hits?.rows);
  const rows = workloads.map((workload) => {
    const result = page.results[results.get(workload) ?? -1];
    return { tone: result?.tone ?? "faint", cells: [cluster.labels[workload] ?? "", ...(result?.cells ?? [page.unlisted])] };
  });
  return { header: view.hits?.header ?? ["Workload", "Result"], rows };
}

/**
 * @param {Page} page
 * @param {Cluster} cluster
 * @param {View} view
 * @param {number} workload
 */
function drawFollowed(page, cluster, view, workload) {
  const reasons = resultOf(page, view, workload)?.reasons.map((reason) => element("p", { class: "line" }, reason));
  return element("section", { class: "block followed" }, drawTable(tableOf(page, cluster, view, [workload])), ...(reasons ?? []));
}

/**
 * @param {Page} page
 * @param {Cluster} cluster
 * @param {View} view
 */
function drawHits(page, cluster, view) {
  if (!view.hits) return null;
  const table = tableOf(page, cluster, view, view.hits.rows.map(([workload]) => workload));
  const failing = table.rows.filter((row) => row.tone === "bad").length;
  const title = `${pluralised(table.rows.length, "workload")} affected${failing > 0 ? `, ${failing.toLocaleString("en")} failing` : ""}`;
  return element("details", { class: "block hits" }, element("summary", {}, title), drawTable(table));
}

/**
 * Where the budget did not reach a scenario, one with the same result may have a remedy, which is shown as that one's.
 * @param {Page} page
 * @param {View} view
 */
function drawRemedies(page, view) {
  if (page.command !== "drill" || view.tone !== "bad") return null;
  const source = view.remedies ? view : page.views.find((other) => other.group === view.group && other.remedies);
  const lead = source === view ? "" : `that of ${source?.name}, which has the same result`;
  const drawn = source?.remedies
    ? drawBlock({ ...source.remedies, lead }, false)
    : element("p", { class: "faint" }, view.excuse);
  drawn.classList.add("remedy");
  return drawn;
}
