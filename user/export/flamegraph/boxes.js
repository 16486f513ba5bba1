// The boxes of the graph, which are made only when something looks at them.
//
// A box is all the `nodes` that one path of functions leads to. In the reversed graph the path
// starts at the innermost frame, and `leaves` has the node that each of `nodes` was climbed to from.
// `start` is the weight to the left of the box. In a diff, a box that only the other run has is
// there too, with a `total` of 0.

let root; // the box "all"
let zoomed; // the box that fills the width

function newBox(parent, fn) {
  return {
    parent,
    fn,
    depth: parent ? parent.depth + 1 : 0,
    nodes: [],
    leaves: null,
    start: 0,
    total: 0,
    other: 0,
    self: 0,
    children: null,
  };
}

function addNode(box, node) {
  box.nodes.push(node);
  box.total += weights.total[node];
  box.other += otherWeights.total[node];
  box.self += weights.self[node];
  return box;
}

const newRoot = () => addNode(newBox(null, 0), 0);
const hasWeight = (node) => weights.total[node] > 0 || otherWeights.total[node] > 0;
const isLeaf = (node) => weights.self[node] > 0 || otherWeights.self[node] > 0;

function addCallees(box, childFor) {
  for (const caller of box.nodes) {
    for (let node = caller + 1; node < tree.end[caller];) {
      const isShown = shown[node] === node;
      if (isShown && hasWeight(node)) addNode(childFor(node), node);
      node = isShown ? tree.end[node] : node + 1;
    }
  }
}

function addCallers(box, childFor) {
  const add = (leaf, node) => {
    const child = childFor(node);
    child.nodes.push(node);
    (child.leaves ??= []).push(leaf);
    child.total += weights.self[leaf];
    child.other += otherWeights.self[leaf];
  };
  if (box.leaves)
    box.nodes.forEach((node, i) => callerOf(node) && add(box.leaves[i], callerOf(node)));
  else for (let node = 1; node < tree.count; node++) if (isLeaf(node)) add(node, node);
}

function childrenOf(box) {
  if (box.children) return box.children;
  const byFunction = new Map();
  (state.reverse ? addCallers : addCallees)(box, (node) => {
    const fn = tree.fn[node];
    if (!byFunction.has(fn)) byFunction.set(fn, newBox(box, fn));
    return byFunction.get(fn);
  });
  box.children = [...byFunction.values()];
  box.children.sort((a, b) => (state.reverse ? b.total - a.total : a.fn - b.fn));
  let start = box.start;
  for (const child of box.children) {
    child.start = start;
    start += child.total;
  }
  return box.children;
}

const childrenWithWidth = (box) => childrenOf(box).filter((child) => child.total);

// From the root to the box.
function boxesTo(box) {
  const boxes = [];
  for (; box; box = box.parent) boxes.push(box);
  return boxes.reverse();
}

// A path is the functions on the way to a box, without the root.
const pathOf = (box) =>
  boxesTo(box)
    .slice(1)
    .map((each) => each.fn);

// Follows a path for as long as it has samples.
function boxAlong(path) {
  let box = root;
  for (const fn of path) {
    const child = childrenOf(box).find((each) => each.fn === fn && each.total);
    if (!child) break;
    box = child;
  }
  return box;
}

// The weight of the box's `index`th node.
const weightIn = (box, index) =>
  box.leaves ? weights.self[box.leaves[index]] : weights.total[box.nodes[index]];

// The kinds of the box's frames, the most common first: { frame, weight }.
function kindsOf(box) {
  if (box.kinds) return box.kinds;
  const kinds = [];
  box.nodes.forEach((node, index) => {
    const frame = frameOf(node);
    (kinds[frame.kind] ??= { frame, weight: 0 }).weight += weightIn(box, index);
  });
  const sorted = kinds.filter(Boolean).sort((a, b) => b.weight - a.weight);
  return (box.kinds = sorted.filter(({ weight }, index) => weight || !index));
}

// By node: 1 if the samples that end there are in the box.
const samplesOf = remembered((box) => {
  const inside = new Uint8Array(tree.count);
  if (box.leaves) for (const leaf of box.leaves) inside[leaf] = 1;
  else for (const node of box.nodes) inside.fill(1, node, tree.end[node]);
  return inside;
});
