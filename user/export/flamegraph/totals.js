// The weight of each function, and of its callers and callees. A sample counts once for each,
// however often a recursion repeats it in the stack.

// Sums `total` over the shown nodes by keyOf(node), which is a function, or 0 to leave a node out.
function sumOnce(total, keyOf) {
  const sums = new Float64Array(functions.length),
    countedUntil = new Int32Array(functions.length);
  for (let node = 1; node < tree.count; node++) {
    const key = total[node] && shown[node] === node ? keyOf(node) : 0;
    if (!key || node < countedUntil[key]) continue;
    sums[key] += total[node];
    countedUntil[key] = tree.end[node];
  }
  return sums;
}

const functionOf = (node) => tree.fn[node];

// { fn, total, other } for each key that has any weight.
function listSums(keyOf) {
  const total = sumOnce(weights.total, keyOf),
    other = sumOnce(otherWeights.total, keyOf);
  return functions.flatMap((_, fn) =>
    total[fn] || other[fn] ? [{ fn, total: total[fn], other: other[fn] }] : [],
  );
}

function sumSelf(self) {
  const sums = new Float64Array(functions.length);
  for (let node = 1; node < tree.count; node++) sums[tree.fn[creditedFor(node)]] += self[node];
  return sums;
}

// Each row also has `own`, the { total, other } of the function without its callees.
const functionRows = remembered((weights) => {
  const self = sumSelf(weights.self),
    otherSelf = sumSelf(otherWeights.self);
  return listSums(functionOf).map((row) => ({
    ...row,
    own: { total: self[row.fn], other: otherSelf[row.fn] },
  }));
});

// By function: its weight among the samples of a box.
const totalsWithin = remembered((box) => {
  const inside = samplesOf(box),
    total = new Float64Array(tree.count);
  for (let node = tree.count - 1; node > 0; node--) {
    if (inside[node]) total[node] += weights.self[node];
    total[tree.parent[node]] += total[node];
  }
  return sumOnce(total, functionOf);
});

const neighboursOf = remembered((fn, _weights) => ({
  callers: listSums((node) => (tree.fn[node] === fn ? tree.fn[callerOf(node)] : 0)),
  callees: listSums((node) => (tree.fn[callerOf(node)] === fn ? tree.fn[node] : 0)),
}));
