/* exported Cluster */

/** @type {Record<string, PodState | undefined>} */
const POD_STATE_AFTER = {
  created: "pending",
  unschedulable: "pending",
  uncreated: "failing",
  scheduled: "starting",
  ready: "ready",
  failing: "failing",
  finished: "finished",
  terminating: "terminating",
  evicted: "terminating",
  preempted: "terminating",
  gone: "gone",
};

/** @type {Record<string, NodeState | undefined>} */
const NODE_STATE_AFTER = {
  "node-added": "added",
  "node-cordoned": "cordoned",
  "node-lost": "lost",
  "node-removed": "removed",
};

/** The cluster as it was read, and as it is after some steps. */
class Cluster {
  /** @param {ClusterMap} map */
  constructor(map) {
    this.map = map;
    this.nodes = new Map(map.nodes.map((node) => [node.name, node]));
    /** @type {Map<string, string>[]} For each workload, its pods' nodes. */
    this.homes = map.workloads.map(() => new Map());
    for (const { name: node, pods } of [...map.nodes, { name: "", pods: map.pending }]) {
      for (const [name, workload] of pods) this.homes[workload]?.set(name, node);
    }
    /** As tables spell them. */
    this.labels = map.workloads.map(({ namespace, kind, name }) => [namespace, kind, name].filter(Boolean).join("/"));
    const namesakes = [...groupBy(map.workloads, ({ name }) => name).values()];
    /** Names that workloads have in several namespaces. */
    this.ambiguous = new Set(namesakes.filter((all) => all.some((one) => one.namespace !== all[0]?.namespace)).map((all) => all[0]?.name));
  }

  /**
   * The workloads that a search means: those that it spells in full if there are any, else those that it is part of.
   * @param {string} search
   */
  workloadsLike(search) {
    const wanted = search.trim().toLowerCase().replace(/\s+/g, "/");
    const spellings = (/** @type {ClusterMap["workloads"][number]} */ { namespace, kind, name }) =>
      [`${namespace}/${kind}/${name}`, `${kind}/${namespace}/${name}`, `${namespace}/${name}`, `${kind}/${name}`, name].map((it) => it.toLowerCase());
    /** @type {number[]} */
    const exact = [];
    /** @type {number[]} */
    const partial = [];
    for (const [at, workload] of wanted ? this.map.workloads.entries() : []) {
      const all = spellings(workload);
      if (all.includes(wanted) || this.homes[at]?.has(wanted)) exact.push(at);
      else if (all.some((spelling) => spelling.includes(wanted))) partial.push(at);
    }
    return { found: exact.length > 0 ? exact : partial, isExact: exact.length > 0 };
  }

  /**
   * @param {Moment} moment
   * @param {string} node
   * @returns {Pod[]}
   */
  podsOn(moment, node) {
    const chips = node ? (this.nodes.get(node)?.pods ?? []) : this.map.pending;
    return moment.pods.get(node) ?? chips.map(([name, workload, state]) => ({ name, workload, state, isNew: false, moved: false }));
  }

  /**
   * @param {View} view
   * @param {number} count How many of its steps have happened.
   */
  after(view, count) {
    /** @type {Moment} */
    const moment = { pods: new Map(), nodeStates: new Map(), places: new Map(), latestPod: null, latestNode: "" };
    const befalls = NODE_STATE_AFTER[view.befalls ?? ""];
    if (befalls && (count > 0 || view.steps.length === 0)) {
      const told = new Set(view.steps.filter((step) => step.action === view.befalls).map((step) => step.subject));
      for (const node of view.nodes) if (!told.has(node)) moment.nodeStates.set(node, befalls);
    }
    /** @type {Map<string, string>} The nodes of the pods that steps have made or moved. */
    const moved = new Map();
    for (const step of view.steps.slice(0, count)) {
      const nodeState = NODE_STATE_AFTER[step.action];
      if (nodeState) moment.nodeStates.set(step.subject, nodeState);
      if (step.place) moment.places.set(step.subject, step.place);
      moment.latestNode = nodeState ? step.subject : "";
      moment.latestPod = this.movePod(moment, step, moved);
    }
    return moment;
  }

  /**
   * A pod that is gone stays on its node, so that the end shows both what died and where it went.
   * @param {Moment} moment
   * @param {Move} step
   * @param {Map<string, string>} moved
   */
  movePod(moment, { action, workload, subject, node }, moved) {
    const state = POD_STATE_AFTER[action];
    if (!state || workload === null) return null;
    const own = (/** @type {string} */ name) => {
      const pods = this.podsOn(moment, name);
      moment.pods.set(name, pods);
      return pods;
    };
    const key = `${workload}/${subject}`;
    const from = moved.get(key) ?? this.homes[workload]?.get(subject) ?? "";
    const isNamesake = (/** @type {Pod} */ pod) => pod.name === subject && pod.workload === workload;
    if (action === "created") for (const earlier of own(from).filter(isNamesake)) earlier.isReplaced = true;
    const known = action === "created" ? undefined : own(from).findLast((pod) => isNamesake(pod) && pod.state !== "gone");
    const pod = known ?? { name: subject, workload, state, isNew: true, moved: true };
    const to = node ?? (known ? from : "");
    if (known && to !== from) own(from).splice(own(from).indexOf(known), 1);
    if (!known || to !== from) own(to).push(pod);
    moved.set(key, to);
    return Object.assign(pod, { state, moved: true });
  }
}
