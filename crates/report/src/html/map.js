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
   * @param {number | null} chosen The workload that the reader follows.
   */
  constructor(cluster, view, chosen) {
    this.cluster = cluster;
    this.chosen = chosen === null ? [] : [chosen];
    this.workloads = new Set([...view.workloads, ...(view.hits?.rows.map(([workload]) => workload) ?? [])]);
    this.obstacles = new Set(view.obstacles);
    const homes = (/** @type {number[]} */ all) => all.flatMap((at) => [...(cluster.homes[at]?.values() ?? [])]);
    const nodeOf = (/** @type {Move} */ step) => (NODE_STATE_AFTER[step.action] ? step.subject : (step.node ?? ""));
    const followed = [...homes(this.chosen), ...view.steps.filter((step) => chosen !== null && step.workload === chosen).map(nodeOf)];
    const added = cluster.map.nodes.filter((node) => node.state === "added").map((node) => node.name);
    const all = [...followed, ...view.nodes, ...view.steps.map(nodeOf), ...added, ...(view.nodes.length > 0 ? [] : homes(view.workloads))];
    /** The nodes that the view is about, each with its rank. */
    this.involved = new Map([...new Set(all)].map((name, rank) => [name, rank]));
    /** @type {Set<string>} What the reader has unfolded, which stays so from step to step. */
    this.unfolded = new Set();
    this.moment = cluster.after(view, 0);
    this.search = "";
    /** The workloads whose pods are marked, and whether they are all that the search means. */
    this.marked = new Set(this.chosen);
    this.isWorkload = false;
  }

  /**
   * @param {Moment} moment
   * @param {string} search
   */
  draw(moment, search) {
    const { found, isExact } = this.cluster.workloadsLike(search);
    this.moment = moment;
    this.search = search.toLowerCase();
    this.marked = new Set(search ? found : this.chosen);
    this.isWorkload = isExact && !this.cluster.nodes.has(search);
    const unlisted = [...new Set([...moment.nodeStates.keys(), ...moment.pods.keys()])].filter((name) => name && !this.cluster.nodes.has(name));
    /** @type {MapNode[]} */
    const added = unlisted.map((name) => {
      const [domain, pool] = moment.places.get(name) ?? ["new nodes", ""];
      return { name, domain, pool, state: "added", facts: [], pods: [] };
    });
    const whole = groupBy([...this.cluster.map.nodes, ...added], (node) => node.domain);
    const nodes = [...whole.values()].flat().filter((node) => this.matches(node));
    const domains = [...groupBy(nodes, (node) => node.domain)].sort(([a], [b]) => a.localeCompare(b));
    const isInvolved = (/** @type {MapNode[]} */ members) => Number(members.some((node) => this.involved.has(node.name)));
    if (domains.length > DOMAINS_AT_ONCE) domains.sort(([, a], [, b]) => isInvolved(b) - isInvolved(a));
    const drawn = element("div", { class: "domains" });
    const grouped = nodes.length > MOST_NODES;
    inPortions(drawn, domains, DOMAINS_AT_ONCE, ([name, members]) => this.drawDomain(name, whole.get(name) ?? [], members, grouped));
    const waiting = this.cluster.podsOn(moment, "").filter((pod) => pod.state !== "gone");
    const tray = element("section", { class: "domain waiting" }, element("h3", {}, "Without a node"), this.drawPods("", waiting));
    const nothing = element("p", { class: "faint" }, !search ? "No node was read." : found.length > 0 ? "It has no pod on a node." : "Nothing matches.");
    return [...(waiting.length > 0 ? [tray] : []), nodes.length > 0 ? drawn : nothing];
  }

  /** @param {string | undefined} text */
  isSought(text) {
    return this.search !== "" && !this.isWorkload && Boolean(text?.toLowerCase().includes(this.search));
  }

  /** @param {Pod} pod */
  isMarked(pod) {
    return this.marked.has(pod.workload) || this.isSought(pod.name);
  }

  /** @param {MapNode} node */
  matches(node) {
    if (!this.search || this.isSought(node.name) || node.facts.some((at) => this.isSought(this.cluster.map.facts[at]))) return true;
    return this.cluster.podsOn(this.moment, node.name).some((pod) => this.isMarked(pod));
  }

  /**
   * @param {string} name
   * @param {MapNode[]} whole All its nodes, which the heading is about.
   * @param {MapNode[]} nodes Those that the search leaves.
   * @param {boolean} grouped
   */
  drawDomain(name, whole, nodes, grouped) {
    const lost = whole.filter((node) => this.stateOf(node) === "lost").length;
    const size = pluralised(whole.length, "node") + (lost > 0 ? `, ${lost === whole.length ? "all" : lost} lost` : "");
    const left = nodes.length < whole.length ? `; ${nodes.length.toLocaleString("en")} found` : "";
    const title = element("h3", {}, name || "unlabelled", element("span", { class: "faint" }, ` ${size}${left}`));
    const rank = (/** @type {MapNode} */ node) => this.involved.get(node.name) ?? (this.search ? this.involved.size : Infinity);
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
    const isInView = (/** @type {Pod} */ pod) => pod.moved || this.workloads.has(pod.workload) || this.obstacles.has(pod.name);
    const matters = (/** @type {Pod} */ pod) => this.isMarked(pod) || (this.marked.size === 0 && isInView(pod)) || pod === this.moment.latestPod;
    const list = (/** @type {Pod[]} */ some) => {
      const drawn = element("div", { class: "pods" });
      inPortions(drawn, some, PODS_AT_ONCE, (pod) => this.drawPod(pod, isDead, matters(pod)));
      return drawn;
    };
    const [main, others] = [pods.filter(matters), pods.filter((pod) => !matters(pod))];
    main.sort((a, b) => Number(this.isMarked(b)) - Number(this.isMarked(a)));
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
    // A StatefulSet's pod takes the name of the one that it replaces, and namespaces may reuse a name.
    const name = this.cluster.ambiguous.has(owner?.name) ? `${owner?.namespace}/${pod.name}` : pod.name;
    const isInTheWay = this.obstacles.has(pod.name) && pod.state !== "gone";
    const tag = pod.isReplaced ? "old" : pod.isNew && !pod.name.includes("(new") ? "new" : isInTheWay ? "in the way" : "";
    const classes = `pod ${state} ${matters ? "" : "bystander"} ${this.isMarked(pod) ? "marked" : ""} ${pod === this.moment.latestPod ? "latest" : ""}`;
    return element(
      "span",
      { class: classes, title: `${state}; of ${this.cluster.labels[pod.workload]}` },
      element("span", { role: "img", "aria-label": state }, POD_SIGNS[state]),
      element("span", { class: "name" }, name),
      tag ? element("em", {}, tag) : null,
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
