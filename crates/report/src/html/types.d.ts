// What the Rust side of this folder writes into the page.

type Tone = "plain" | "faint" | "good" | "warn" | "bad";
type PodState = "ready" | "starting" | "pending" | "failing" | "terminating" | "finished" | "gone" | "lost";
type NodeState = "" | "cordoned" | "lost" | "removed" | "added";

/** A pod's name, its workload's place and its state. */
type Chip = [string, number, PodState];

interface Row {
  tone: Tone;
  cells: string[];
}

interface Table {
  header: string[];
  rows: Row[];
}

interface Block {
  tone: Tone;
  title: string;
  lead: string;
  table?: Table;
  lines: { depth: number; tone: Tone; text: string; verbatim: boolean }[];
}

interface Outline {
  tone: Tone;
  word: string;
  sentence: string;
  age: string | null;
  table: Table | null;
  findings: Block[];
  background: Block[];
}

interface MapNode {
  name: string;
  domain: string;
  pool: string;
  state: NodeState;
  facts: number[];
  pods: Chip[];
}

interface ClusterMap {
  nodes: MapNode[];
  pending: Chip[];
  workloads: { kind: string; namespace: string; name: string }[];
  facts: string[];
}

interface Move {
  action: string;
  workload: number | null;
  subject: string;
  node: string | null;
  description: string;
  /** The domain and the pool of a node that joins. */
  place?: [string, string];
}

interface View {
  name: string;
  tone: Tone;
  result: string;
  summary: string;
  group: number;
  nodes: string[];
  befalls: string | null;
  workloads: number[];
  obstacles: string[];
  /** A row is a workload's place in the map and its result's place. */
  hits: { header: string[]; rows: [number, number][] } | null;
  blocks: Block[];
  remedies: Block | null;
  excuse: string;
  steps: Move[];
  hint: string;
}

/** What a scenario does to a workload. The cells lack its name. */
interface Result extends Row {
  reasons: string[];
}

interface Page {
  command: string;
  outline: Outline;
  leading: number;
  unlisted: string;
  choice: string;
  views: View[];
  results: Result[];
  map: ClusterMap;
}

// What the script works out.

interface Pod {
  name: string;
  workload: number;
  state: PodState;
  isNew: boolean;
  /** Whether a later pod has its name. */
  isReplaced?: boolean;
  /** Whether a step so far has been about it. */
  moved: boolean;
}

/** The cluster after some steps of a view. Only the nodes that a step has touched are held. */
interface Moment {
  /** By node; the empty name holds those with no node. */
  pods: Map<string, Pod[]>;
  nodeStates: Map<string, NodeState>;
  /** The domain and the pool of each node that has joined. */
  places: Map<string, [string, string]>;
  /** The pod and the node of the last step. */
  latestPod: Pod | null;
  latestNode: string;
}
