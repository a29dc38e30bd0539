/* exported element, button, pluralised, inPortions, focusOn, groupBy, searchBox, toned, drawTable, drawBlock */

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
 * @param {string} label
 * @param {string} value
 */
function searchBox(label, value) {
  return element("input", { type: "search", placeholder: label, "aria-label": label, value, autocapitalize: "off", spellcheck: "false" });
}

/**
 * Gives the keyboard to an element's first control, or else to the element.
 * @param {HTMLElement} item
 */
function focusOn(item) {
  const control = item.querySelector("input, summary, button");
  const target = control instanceof HTMLElement ? control : item;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus();
}

/**
 * Draws the first items of a list that may be long, and a button for the next.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {number} portion
 * @param {(item: Item) => HTMLElement} draw
 * @param {HTMLElement} foot Where the button goes.
 */
function inPortions(parent, items, portion, draw, foot = parent) {
  const drawn = items.slice(0, portion).map(draw);
  parent.append(...drawn);
  if (items.length > portion) {
    const more = button(`Show more (${(items.length - portion).toLocaleString("en")} left)`, () => {
      more.remove();
      const [first] = inPortions(parent, items.slice(portion), Math.max(portion, 24), draw, foot);
      if (first) focusOn(first);
    });
    more.className = "more";
    foot.append(more);
  }
  return drawn;
}

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    groups.set(keyOf(item), group);
    group.push(item);
  }
  return groups;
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
function drawTable({ header, rows }, portion = 25) {
  const head = element("tr", { class: "head" }, ...header.map((title) => element("th", { scope: "col" }, title)));
  const body = element("tbody");
  const drawn = element("div", { class: "table" }, element("table", { class: "stacks" }, element("thead", {}, head), body));
  const drawRow = (/** @type {Row} */ { tone, cells }) =>
    element("tr", {}, ...cells.map((cell, at) => element("td", { "data-title": header[at] ?? "" }, at === 1 ? toned(tone, cell) : cell)));
  inPortions(body, rows, portion, drawRow, drawn);
  return drawn;
}

/**
 * @param {Block} block
 * @param {boolean} folded
 * @param {number} portion How many of its lines come at once.
 */
function drawBlock(block, folded, portion = Infinity) {
  const title = [element("strong", { class: block.tone }, block.title), block.lead && `: ${block.lead}`];
  const drawn = folded
    ? element("details", { class: "block" }, element("summary", {}, ...title))
    : element("section", { class: "block" }, element("h3", {}, ...title));
  if (block.table) drawn.append(drawTable(block.table));
  // A button takes as much room as the last lines would.
  inPortions(drawn, block.lines, block.lines.length <= portion + 2 ? Infinity : portion, ({ depth, tone, text, verbatim }) =>
    element(verbatim ? "pre" : "p", { class: `line ${tone}`, style: `margin-left: ${depth * 1.25}rem` }, text),
  );
  return drawn;
}
