// Filters the audit's page, whose rows are all in the document.

const FINDINGS_AT_ONCE = 25;

/**
 * Shows the first of a rule's rows, and a button for the next.
 * @param {Element} rule
 * @param {HTMLElement[]} rows
 */
function showRows(rule, rows) {
  rule.querySelector(".more")?.remove();
  for (const row of rows.slice(0, FINDINGS_AT_ONCE)) row.hidden = false;
  const rest = rows.slice(FINDINGS_AT_ONCE);
  const [next] = rest;
  if (!next) return;
  const more = button(`Show more (${rest.length.toLocaleString("en")} left)`, () => {
    showRows(rule, rest);
    focusOn(next);
  });
  more.className = "more";
  rule.append(more);
}

function filterAudit() {
  const filters = document.querySelector("div.filters");
  const search = filters?.querySelector("input");
  const namespace = filters?.querySelector("select");
  const told = filters?.querySelector("output");
  if (!filters || !search || !namespace || !told) return;
  const severities = [...filters.querySelectorAll("input")].filter((input) => input.type === "checkbox");
  const all = [...document.querySelectorAll("details")];
  const charts = all.filter((details) => details.matches(".chart"));
  const rules = all
    .filter((details) => details.matches(".rule"))
    .map((rule) => {
      const headings = [rule, rule.closest(".chart")].map((part) => part?.querySelector("h2")?.textContent ?? "").join(" ");
      const rows = [...(rule.querySelector("tbody")?.rows ?? [])];
      return { rule, wasOpen: rule.open, rows: rows.map((row) => ({ row, text: `${headings} ${row.textContent}`.toLowerCase() })) };
    });
  const total = rules.reduce((sum, { rows }) => sum + rows.length, 0);

  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const isNarrowed = search.value.trim() !== "" || namespace.value !== "";
    let shown = 0;
    for (const { rule, wasOpen, rows } of rules) {
      const isWanted = severities.some((severity) => severity.checked && rule.classList.contains(severity.id));
      const found = rows.filter(({ row, text }) => {
        const isHere = namespace.value === "" || row.dataset.namespace === namespace.value;
        return isWanted && isHere && words.every((word) => text.includes(word));
      });
      for (const { row } of rows) row.hidden = true;
      showRows(rule, found.map(({ row }) => row));
      rule.hidden = found.length === 0;
      rule.open = wasOpen || (isNarrowed && found.length <= FINDINGS_AT_ONCE);
      rule.querySelector(".count")?.replaceChildren(found.length < rows.length ? `${found.length} of ${rows.length}` : `${rows.length}`);
      shown += found.length;
    }
    for (const chart of charts) {
      chart.hidden = !chart.querySelector(".rule:not([hidden])");
      chart.open = isNarrowed;
    }
    told.value = shown === total ? "" : `${shown.toLocaleString("en")} of ${pluralised(total, "finding")}`;
  };
  const restore = () => {
    search.value = recall("find");
    namespace.value = recall("namespace");
    if (namespace.selectedIndex < 0) namespace.value = "";
    for (const severity of severities) severity.checked = !recall("hide").split(" ").includes(severity.id);
    apply();
  };
  filters.addEventListener("input", () => {
    const hide = severities.filter((severity) => !severity.checked).map((severity) => severity.id);
    remember({ find: search.value.trim(), namespace: namespace.value, hide: hide.join(" ") });
    apply();
  });
  addEventListener("hashchange", restore);
  restore();
  filters.removeAttribute("hidden");
}

filterAudit();
