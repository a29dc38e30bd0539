/* exported MapDrawing, drawLegend */

/** @type {Record<PodState, string>} */
const POD_SIGNS = {
  ready: "●",
  starting: "◐",
  pending: "○",
  failing: "!",
  terminating: "▽",
  finished: "✓",
  gone: "–",
  lost: "✕",
};

/** A cluster with more nodes than this shows those that a view is about, and the rest by pool. */
const MOST_NODES = 48;
const NODES_AT_ONCE = 6;
const DOMAINS_AT_ONCE = 24;
const PODS_AT_ONCE = 12;

function drawLegend() {
  const entries = Object.entries(POD_SIGNS).map(([state, sign]) => element("span", { class: `pod ${state}` }, `${sign} ${state}`));
  return element("p", { class: "legend" }, ...entries);
}

/** Draws one view of the cluster, at any of its steps. */
class MapDrawing {
  /**
   * @param {Cluster} cluster
   * @param {View} view
   */
  constructor(cluster, view) {
    this.cluster = cluster;
    this.workloads = new Set(view.workloads);
    this.obstacles = new Set(view.obstacles);
    const stepped = view.steps.map((step) => (NODE_STATE_AFTER[step.action] ? step.subject : (step.node ?? "")));
    const homes = view.nodes.length > 0 ? [] : view.workloads.flatMap((at) => [...(cluster.homes[at]?.values() ?? [])]);
    /** The nodes that the view is about, each with its rank. */
    this.involved = new Map([...new Set([...view.nodes, ...stepped, ...homes])].map((name, rank) => [name, rank]));
    /** @type {Set<string>} What the reader has unfolded, which stays so from step to step. */
    this.unfolded = new Set();
    this.moment = cluster.after(view, 0);
  }

  /**
   * @param {Moment} moment
   * @param {string} search
   */
  draw(moment, search) {
    this.moment = moment;
    const unlisted = [...new Set([...moment.nodeStates.keys(), ...moment.pods.keys()])].filter((name) => name && !this.cluster.nodes.has(name));
    /** @type {MapNode[]} */
    const added = unlisted.map((name) => ({ name, domain: "new nodes", pool: "", state: "added", facts: [], pods: [] }));
    const nodes = [...this.cluster.map.nodes, ...added].filter((node) => this.matches(node, search));
    const domains = [...groupBy(nodes, (node) => node.domain)].sort(([a], [b]) => a.localeCompare(b));
    const isInvolved = (/** @type {MapNode[]} */ members) => Number(members.some((node) => this.involved.has(node.name)));
    if (domains.length > DOMAINS_AT_ONCE) domains.sort(([, a], [, b]) => isInvolved(b) - isInvolved(a));
    const drawn = element("div", { class: "domains" });
    inPortions(drawn, domains, DOMAINS_AT_ONCE, ([name, members]) => this.drawDomain(name, members, nodes.length > MOST_NODES));
    const waiting = this.cluster.podsOn(moment, "").filter((pod) => pod.state !== "gone");
    const tray = element("section", { class: "domain waiting" }, element("h3", {}, "Without a node"), this.drawPods("", waiting));
    const nothing = element("p", { class: "faint" }, search ? "Nothing matches." : "No node was read.");
    return [nodes.length > 0 ? drawn : nothing, ...(waiting.length > 0 ? [tray] : [])];
  }

  /**
   * @param {MapNode} node
   * @param {string} search
   */
  matches(node, search) {
    const has = (/** @type {string | undefined} */ text) => Boolean(text?.includes(search));
    if (!search || has(node.name) || node.facts.some((at) => has(this.cluster.map.facts[at]))) return true;
    return this.moment.pods.get(node.name)?.some((pod) => has(pod.name)) ?? node.pods.some(([name]) => has(name));
  }

  /**
   * @param {string} name
   * @param {MapNode[]} nodes
   * @param {boolean} grouped
   */
  drawDomain(name, nodes, grouped) {
    const lost = nodes.filter((node) => this.stateOf(node) === "lost").length;
    const size = pluralised(nodes.length, "node") + (lost > 0 ? `, ${lost === nodes.length ? "all" : lost} lost` : "");
    const title = element("h3", {}, name || "unlabelled", element("span", { class: "faint" }, ` ${size}`));
    const rank = (/** @type {MapNode} */ node) => this.involved.get(node.name) ?? Infinity;
    const shown = grouped ? nodes.filter((node) => rank(node) < Infinity).sort((a, b) => rank(a) - rank(b)) : nodes;
    const latest = shown.findIndex((node) => this.moment.pods.get(node.name)?.some((pod) => pod === this.moment.latestPod));
    if (grouped && latest >= NODES_AT_ONCE) shown.unshift(...shown.splice(latest, 1));
    const pools = groupBy(grouped ? nodes.filter((node) => rank(node) === Infinity) : [], (node) => node.pool);
    const folds = [...pools].map(([pool, members]) => {
      const pods = members.reduce((sum, node) => sum + node.pods.length, 0);
      const label = `${pluralised(members.length, "other node")}${pool && ` of ${pool}`}, ${pluralised(pods, "pod")}`;
      return this.fold(`pool ${name}/${pool}`, [label], () => this.drawNodes(members, NODES_AT_ONCE));
    });
    return element("section", { class: "domain" }, title, this.drawNodes(shown, grouped ? NODES_AT_ONCE : MOST_NODES), ...folds);
  }

  /**
   * @param {MapNode[]} nodes
   * @param {number} portion
   */
  drawNodes(nodes, portion) {
    const list = element("div", { class: "nodes" });
    inPortions(list, nodes, portion, (node) => {
      const state = this.stateOf(node);
      const title = [element("strong", {}, node.name), element("span", { class: "faint" }, node.pool ? ` pool ${node.pool} ` : " "), state && element("em", {}, state)];
      const facts = () => element("ul", {}, ...node.facts.map((at) => element("li", {}, this.cluster.map.facts[at] ?? "")));
      const isDead = state === "lost" || state === "removed";
      const pods = this.drawPods(node.name, this.cluster.podsOn(this.moment, node.name), isDead);
      const classes = `node ${state} ${node.name === this.moment.latestNode ? "latest" : ""}`;
      return element("div", { class: classes, "data-node": node.name }, this.fold(`node ${node.name}`, title, facts), pods);
    });
    return list;
  }

  /**
   * @param {string} node
   * @param {Pod[]} pods
   */
  drawPods(node, pods, isDead = false) {
    const matters = (/** @type {Pod} */ pod) => pod.moved || this.workloads.has(pod.workload) || this.obstacles.has(pod.name);
    const list = (/** @type {Pod[]} */ some) => {
      const drawn = element("div", { class: "pods" });
      inPortions(drawn, some, PODS_AT_ONCE, (pod) => this.drawPod(pod, isDead, matters(pod)));
      return drawn;
    };
    const [main, others] = [pods.filter(matters), pods.filter((pod) => !matters(pod))];
    const latest = main.findIndex((pod) => pod === this.moment.latestPod);
    if (latest >= PODS_AT_ONCE) main.unshift(...main.splice(latest, 1));
    if (others.length <= 3) return list([...main, ...others]);
    return element("div", {}, list(main), this.fold(`pods ${node}`, [pluralised(others.length, "other pod")], () => list(others)));
  }

  /**
   * @param {Pod} pod
   * @param {boolean} isDead
   * @param {boolean} matters
   */
  drawPod(pod, isDead, matters) {
    const state = isDead && pod.state !== "gone" ? "lost" : pod.state;
    const owner = this.cluster.map.workloads[pod.workload];
    const tag = pod.isNew ? "new" : this.obstacles.has(pod.name) && pod.state !== "gone" ? "in the way" : "";
    const classes = `pod ${state} ${matters ? "" : "bystander"} ${pod === this.moment.latestPod ? "latest" : ""}`;
    return element(
      "span",
      { class: classes, title: `${state}; of ${owner?.namespace}/${owner?.kind}/${owner?.name}` },
      element("span", { role: "img", "aria-label": state }, POD_SIGNS[state]),
      element("span", { class: "name" }, pod.name),
      tag && !pod.name.includes("(new") ? element("em", {}, tag) : null,
    );
  }

  /** @param {MapNode} node */
  stateOf(node) {
    return this.moment.nodeStates.get(node.name) ?? node.state;
  }

  /**
   * Its content is drawn only once it is unfolded.
   * @param {string} key
   * @param {(Node | string)[]} title
   * @param {() => HTMLElement} content
   */
  fold(key, title, content) {
    const details = element("details", {}, element("summary", {}, ...title));
    const update = () => {
      if (details.open && details.children.length === 1) details.append(content());
      this.unfolded[details.open ? "add" : "delete"](key);
    };
    details.open = this.unfolded.has(key);
    details.addEventListener("toggle", update);
    update();
    return details;
  }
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
