// Where a function is in the graph. A place is a box that need not have been made yet.
// Its `key` is a hash of the names on its path, so it is the same in any page that has that path.

const extendKey = (key, fn) => mix(Math.imul(key, 31), functions[fn].hash) | 0;
const keyOfPath = (path) => path.reduce(extendKey, 0);

function visitFromRoot(fn, nested, visit) {
  const keys = new Int32Array(tree.count);
  for (let node = 1; node < tree.count; node++) {
    const callerKey = keys[tree.parent[node]];
    keys[node] = shown[node] === node ? extendKey(callerKey, tree.fn[node]) : callerKey;
    if (tree.fn[node] !== fn || shown[node] !== node || !hasWeight(node)) continue;
    visit(keys[node], node, 0, weights.total[node], otherWeights.total[node]);
    if (!nested) node = tree.end[node] - 1;
  }
}

function visitFromLeaves(fn, nested, visit) {
  for (let leaf = 1; leaf < tree.count; leaf++) {
    for (let node = isLeaf(leaf) ? leaf : 0, key = 0; node; node = callerOf(node)) {
      key = extendKey(key, tree.fn[node]);
      if (tree.fn[node] !== fn) continue;
      visit(key, node, leaf, weights.self[leaf], otherWeights.self[leaf]);
      if (!nested) break;
    }
  }
}

// The largest first. With `nested`, also the places of a recursive function below itself.
function placesOf(fn, nested = false) {
  const places = new Map();
  (state.reverse ? visitFromLeaves : visitFromRoot)(fn, nested, (key, node, leaf, total, other) => {
    if (!places.has(key)) places.set(key, { key, node, leaf, total: 0, other: 0 });
    places.get(key).total += total;
    places.get(key).other += other;
  });
  const size = (place) => (isDiff ? Math.max(...beforeAndAfter(place)) : place.total);
  return [...places.values()].sort((a, b) => size(b) - size(a));
}

// The path to `node`: from the root, or in the reversed graph from `leaf`.
function pathOfPlace({ node, leaf }) {
  const path = [],
    stop = leaf ? callerOf(shown[node]) : 0;
  for (let at = shown[leaf || node]; at !== stop; at = callerOf(at)) path.push(tree.fn[at]);
  return leaf ? path : path.reverse();
}

// The place of most of a box's weight. It outlasts a change of the hidden layers.
function placeOfBox(box) {
  let best = 0;
  box.nodes.forEach((_, index) => {
    if (weightIn(box, index) > weightIn(box, best)) best = index;
  });
  return { node: box.nodes[best], leaf: box.leaves?.[best] ?? 0 };
}
