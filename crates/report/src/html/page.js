/**
 * The list of views beside the one that is chosen, both as the address has them.
 * @param {Page} page
 * @param {Cluster} cluster
 */
function drawExplorer(page, cluster) {
  const stage = element("section", { class: "stage" });
  const named = page.views.find((view) => view.name === recall("view"));
  let shown = named ?? page.views[0];
  if (!shown) return [stage];
  const choose = (/** @type {View} */ view, /** @type {number | null} */ workload) => {
    if (view !== shown) remember({ view: view.name, step: "" });
    shown = view;
    stage.replaceChildren(...drawView(page, cluster, view, workload));
  };
  // So that the address still means this view on a later page, which may rank them otherwise.
  for (const event of ["input", "click"]) stage.addEventListener(event, () => remember({ view: shown?.name ?? "" }));
  if (page.views.length === 1) {
    choose(shown, null);
    return [stage];
  }
  const picker = drawPicker(page, cluster, shown, choose);
  const reveal = () => {
    const isBelow = stage.getBoundingClientRect().top >= picker.getBoundingClientRect().bottom;
    if (isBelow || stage.getBoundingClientRect().top < 0) stage.scrollIntoView();
  };
  // The arrow keys also click, with no detail, and must not scroll the list away.
  picker.addEventListener("click", ({ detail, target }) => {
    if (detail > 0 && target instanceof Element && target.closest("label")) requestAnimationFrame(reveal);
  });
  if (named) requestAnimationFrame(reveal);
  return [picker, stage];
}

function drawPage() {
  /** @type {Page} */
  const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const { outline } = page;
  const cluster = new Cluster(page.map);
  const explorer = element("div", { class: "explorer" }, ...drawExplorer(page, cluster));
  addEventListener("hashchange", () => explorer.replaceChildren(...drawExplorer(page, cluster)));

  const header = element(
    "header",
    {},
    element("p", { class: "faint" }, `plimsoll ${page.command}`, outline.age && ` · ${outline.age}`),
    element("h1", {}, toned(outline.tone, outline.word), ` ${outline.sentence}`),
  );
  const table = outline.table && drawTable(outline.table);
  const findings = outline.findings.map((block) => drawBlock(block, false, block.tone === "bad" ? Infinity : 3 * LINES_AT_ONCE));
  const lead = findings.splice(0, page.leading);
  const isTableLong = (outline.table?.rows.length ?? 0) > LINES_AT_ONCE;
  const answer = isTableLong ? [...findings, table] : [table, ...findings];
  const parts = page.command === "plan" ? [...answer, explorer] : [...lead, explorer, ...answer];
  const main = element("main", {}, ...parts, ...outline.background.map((block) => drawBlock(block, true)));
  document.getElementById("plain")?.replaceWith(header, main);
}

drawPage();
