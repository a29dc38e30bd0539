/* exported element, button, pluralised, inPortions, toned, drawTable, drawBlock */

/**
 * The only way that anything gets onto the page. Strings become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string | null)} children
 */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @param {string} label
 * @param {() => void} act
 */
function button(label, act) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", act);
  return made;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function pluralised(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Draws the first items of a list that may be long, and a button for the next.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {number} portion
 * @param {(item: Item) => HTMLElement} draw
 */
function inPortions(parent, items, portion, draw) {
  const drawn = items.slice(0, portion).map(draw);
  parent.append(...drawn);
  if (items.length > portion) {
    const more = button(`Show more (${(items.length - portion).toLocaleString("en")} left)`, () => {
      more.remove();
      const [first] = inPortions(parent, items.slice(portion), portion, draw);
      const control = first?.querySelector("input, summary");
      if (control instanceof HTMLElement) control.focus();
    });
    parent.append(more);
  }
  return drawn;
}

/**
 * A result with a sign beside its colour.
 * @param {Tone} tone
 * @param {string} text
 */
function toned(tone, text) {
  const sign = { plain: "", faint: "", good: "✓ ", warn: "△ ", bad: "✕ " }[tone];
  return element("span", { class: `result ${tone}` }, text && element("span", { "aria-hidden": "true" }, sign), text);
}

/** @param {Table} table */
function drawTable(table) {
  const head = element("tr", {}, ...table.header.map((title) => element("th", { scope: "col" }, title)));
  const rows = table.rows.map(({ tone, cells }) =>
    element("tr", {}, ...cells.map((cell, column) => element("td", {}, column === 1 ? toned(tone, cell) : cell))),
  );
  return element("div", { class: "table" }, element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows)));
}

/**
 * @param {Block} block
 * @param {boolean} folded
 */
function drawBlock(block, folded) {
  const title = [element("strong", { class: block.tone }, block.title), block.lead && `: ${block.lead}`];
  const lines = block.lines.map(({ depth, tone, text, verbatim }) =>
    element(verbatim ? "pre" : "p", { class: `line ${tone}`, style: `margin-left: ${depth * 1.25}rem` }, text),
  );
  const body = [block.table ? drawTable(block.table) : null, ...lines];
  return folded
    ? element("details", { class: "block" }, element("summary", {}, ...title), ...body)
    : element("section", { class: "block" }, element("h3", {}, ...title), ...body);
}
