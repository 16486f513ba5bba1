// The profile that html.c puts in the page, and its weights under a range and hidden layers.

const meta = JSON.parse(dataOfEvent("meta"));
const isDiff = "scale" in meta;
const GROUP = 0; // the kind of a process, a thread or a label
const CLASS = 8; // that of what was allocated or thrown

// Spreads a number over the 32 bits of a hash.
function mix(hash, number) {
  const product = Math.imul(hash ^ number, 0x9e3779b1);
  return (product ^ (product >>> 15)) + 1;
}

// A frame is a function in one tier. Functions are numbered in the order of their names, and
// function 0 is the root.
function listFunctions() {
  const frames = meta.frames.map(([name, kind, layers, source]) => ({
    name,
    kind,
    layers,
    source,
  }));
  const isGroup = (frame) => frame.kind === GROUP;
  const compare = (a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : isGroup(a) - isGroup(b));
  const functions = [{ name: "all", hash: 0, frame: frames[0] }];
  frames[0].fn = 0;
  for (const frame of frames.slice(1).sort(compare)) {
    if (functions.length === 1 || compare(frame, functions.at(-1).frame)) {
      let hash = +isGroup(frame);
      for (let i = 0; i < frame.name.length; i++) hash = mix(hash, frame.name.charCodeAt(i));
      functions.push({ name: frame.name, hash, frame });
    }
    frame.fn = functions.length - 1;
  }
  return { frames, functions };
}

const { frames, functions } = listFunctions();

// The call tree, in preorder: node 0 is the root, and `end` is where a node's callees end.
// A function's tiers are separate nodes here. boxes.js merges them.
function decodeTree(text) {
  const bytes = new TextEncoder().encode(text),
    count = meta.nodes;
  const ints = (size) => new Int32Array(size);
  const parent = ints(count),
    end = ints(count),
    frame = ints(count),
    fn = ints(count);
  // The weight that ends in a node, by slot: a slice of time, or in a diff one of the two runs.
  const firstEntry = ints(count + 1),
    slot = new Uint16Array(meta.entries);
  const value = new Float64Array(meta.entries),
    fnOfFrame = Int32Array.from(frames, (f) => f.fn);
  let at = 0,
    entries = 0;
  const next = () => {
    // see put_number() in html.c
    for (let number = 0, unit = 1; ; unit *= 32) {
      const digit = bytes[at++] - 63;
      number += (digit & 31) * unit;
      if (!(digit & 32)) return number;
    }
  };
  for (let node = 0; node < count; node++) {
    const head = next();
    parent[node] = node - next();
    frame[node] = head >> 1;
    fn[node] = fnOfFrame[head >> 1];
    for (let left = head & 1 ? next() : 0; left; left--, entries++) {
      slot[entries] = next();
      value[entries] = next();
    }
    firstEntry[node + 1] = entries;
  }
  for (let node = count - 1; node >= 0; node--) {
    end[node] ||= node + 1;
    end[parent[node]] ||= end[node];
  }
  return { count, parent, end, frame, fn, firstEntry, slot, value };
}

const tree = decodeTree(dataOfEvent("tree"));
const frameOf = (node) => frames[tree.frame[node]];

// By node: itself, or the caller that it is folded into because its layer is hidden.
let shown;
// `self` and `total` by node, in the profile's own measure. `otherWeights` are those of the run
// of a diff that does not give the widths, and all zero on any other page.
let weights, otherWeights;

const callerOf = (node) => shown[tree.parent[node]];
// A class is no code, so what ends in it is the own weight of its caller.
const creditedFor = (node) => (frameOf(node).kind === CLASS ? callerOf(node) : node);

function foldLayers(hide) {
  const { count, parent, frame } = tree,
    hidden = Uint8Array.from(frames, (f) => f.layers & hide);
  const into = new Int32Array(count);
  for (let node = 1; node < count; node++)
    into[node] = hidden[frame[node]] ? into[parent[node]] : node;
  return into;
}

function weighSlots(from, to) {
  const { count, parent, firstEntry, slot, value } = tree,
    into = shown;
  const self = new Float64Array(count),
    total = new Float64Array(count);
  for (let node = count - 1; node >= 0; node--) {
    for (let i = firstEntry[node]; i < firstEntry[node + 1]; i++)
      if (slot[i] >= from && slot[i] < to) self[into[node]] += value[i];
    total[node] += self[node];
    if (node) total[parent[node]] += total[node];
  }
  return { self, total };
}

function weigh({ hide, range, before }) {
  shown = foldLayers(hide);
  if (isDiff) {
    const runs = [weighSlots(0, 1), weighSlots(1, 2)];
    [weights, otherWeights] = before ? runs : runs.reverse();
  } else {
    const zeros = otherWeights?.self ?? new Float64Array(tree.count);
    weights = weighSlots(...(range ?? [0, meta.slots]));
    otherWeights = { self: zeros, total: zeros };
  }
}

// Wraps `compute`, so that it runs again only when its arguments differ from the last ones.
function remembered(compute) {
  let last = null,
    result;
  return (...inputs) => {
    if (!last || inputs.some((input, i) => input !== last[i])) result = compute(...inputs);
    last = inputs;
    return result;
  };
}
