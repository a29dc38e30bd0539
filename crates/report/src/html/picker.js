/* exported drawPicker */

/** With more views than this, those with the same result share an entry until the reader searches. */
const MOST_UNGROUPED = 30;
const VIEWS_AT_ONCE = 100;

/**
 * Radio buttons, so that the arrow keys move through them.
 * @param {Page} page
 * @param {(view: View) => void} choose
 */
function drawPicker({ choice, views }, choose) {
  const list = element("div", { class: "choices" });
  const search = element("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${choice.toLowerCase()}` });
  let chosen = views[0];

  const drawEntry = (/** @type {View[]} */ [view, ...alike]) => {
    if (!view) return element("div");
    const radio = element("input", { type: "radio", name: "view" });
    radio.checked = view === chosen;
    radio.addEventListener("change", () => {
      chosen = view;
      choose(view);
    });
    const others = alike.length > 0 ? element("span", { class: "faint" }, ` and ${alike.length.toLocaleString("en")} like it`) : null;
    return element("label", {}, radio, element("span", { class: "name" }, view.name, others), toned(view.tone, view.result));
  };
  const update = () => {
    const wanted = search.value.trim().toLowerCase();
    const found = views.filter((view) => `${view.name} ${view.result} ${view.summary}`.toLowerCase().includes(wanted));
    const isGrouped = !wanted && views.length > MOST_UNGROUPED;
    list.replaceChildren(found.length > 0 ? "" : "Nothing matches.");
    inPortions(list, [...groupBy(found, (view) => (isGrouped ? view.group : view)).values()], VIEWS_AT_ONCE, drawEntry);
  };
  search.addEventListener("input", update);
  update();
  return element("fieldset", { class: "picker" }, element("legend", {}, `${choice} (${views.length.toLocaleString("en")})`), search, list);
}
