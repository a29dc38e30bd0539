/**
 * A view's heading, its steps, the map and its details. It opens at its last step.
 * @param {Cluster} cluster
 * @param {View} view
 */
function drawView(cluster, view) {
  const drawing = new MapDrawing(cluster, view);
  const last = view.steps.length;
  const slider = element("input", { type: "range", min: "0", max: `${last}`, value: `${last}`, "aria-label": "Step" });
  const told = element("output", { "aria-live": "polite" });
  const search = element("input", { type: "search", placeholder: "Find a node, pod or label", "aria-label": "Find a node, pod or label" });
  const map = element("div", { class: "map" });

  const show = (/** @type {number} */ step) => {
    slider.value = `${step}`;
    const count = slider.valueAsNumber;
    told.value = count === 0 ? `Before the first of ${pluralised(last, "step")}` : `Step ${count} of ${last}: ${view.steps[count - 1]?.description}`;
    slider.setAttribute("aria-valuetext", told.value);
    map.replaceChildren(...drawing.draw(cluster.after(view, count), search.value.trim()));
  };
  for (const control of [slider, search]) control.addEventListener("input", () => show(slider.valueAsNumber));
  show(last);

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
  return [
    element("h2", {}, `${view.name} `, toned(view.tone, view.result)),
    element("p", { class: "summary" }, view.summary),
    last > 0 ? player : element("p", { class: "faint" }, view.hint),
    element("div", { class: "tools" }, drawLegend(), search),
    map,
    ...view.blocks.map((block) => drawBlock(block, false)),
  ];
}

function drawPage() {
  /** @type {Page} */
  const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const { outline, views } = page;
  const cluster = new Cluster(page.map);
  const stage = element("section", { class: "stage" });
  const choose = (/** @type {View} */ view) => stage.replaceChildren(...drawView(cluster, view));
  if (views[0]) choose(views[0]);

  const header = element(
    "header",
    {},
    element("p", { class: "faint" }, `plimsoll ${page.command}`, outline.age && ` · ${outline.age}`),
    element("h1", {}, toned(outline.tone, outline.word), ` ${outline.sentence}`),
  );
  const explorer = element("div", { class: "explorer" }, views.length > 1 ? drawPicker(page, choose) : null, stage);
  const findings = [outline.table && drawTable(outline.table), ...outline.findings.map((block) => drawBlock(block, false))];
  const parts = page.command === "plan" ? [...findings, explorer] : [explorer, ...findings];
  const main = element("main", {}, ...parts, ...outline.background.map((block) => drawBlock(block, true)));
  document.getElementById("plain")?.replaceWith(header, main);
}

drawPage();
