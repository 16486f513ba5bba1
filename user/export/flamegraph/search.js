// Which functions a search matches, and which samples and boxes hold them.

// null with no search, or else the result of findMatches().
let matches = null;

// A regular expression for the text, or null if it is only to be taken literally.
function patternFor(text, isFoundLiterally) {
  // "[stale]" is a frame's name, and as a class of letters it would match nearly all.
  if (/^\[[a-z][a-z :_]{2,}\]$/i.test(text) || (text.includes("[") && isFoundLiterally))
    return null;
  try {
    return /[\\^$.|?*+([{]/.test(text) ? new RegExp(text, "i") : null;
  } catch {
    return null; // half a regular expression is still text to look for
  }
}

// By function: 1 if `text` matches any of textsOf(function), whatever their letter case.
function matchTexts(text, textsOf) {
  const lower = text.toLowerCase().replaceAll(";", ":"); // as export_clean() does to names
  const matchAll = (test) =>
    Uint8Array.from(functions, (each, fn) => fn > 0 && textsOf(each).some(test));
  const found = matchAll((each) => each.toLowerCase().includes(lower));
  const pattern = patternFor(text, found.includes(1));
  return pattern ? matchAll((each) => pattern.test(each)).map((is, fn) => is | found[fn]) : found;
}

// Files count only if no name matches, as for --match: "json" is in the paths of many functions.
// A name is first tried without its place, so that "^run$" finds "run (billing.py)".
const matchFunctions = remembered((text) => {
  const byName = matchTexts(text, ({ name }) => [name.replace(/ \([^()]*\)$/, "")]);
  if (byName.includes(1)) return byName;
  return matchTexts(text, ({ name, frame }) => {
    const { file, module } = meta.sources[frame.source];
    return [name, file, module?.split("/").at(-1)].filter(Boolean);
  });
});

// By node: `inStack` is 1 if it or a caller matches, and `below` is the weight of the samples
// that have a match among its callees, in both runs of a diff.
const findMatches = remembered((text, weights) => {
  if (!text) return null;
  const { count, parent, fn } = tree,
    found = matchFunctions(text);
  const inStack = new Uint8Array(count),
    below = new Float64Array(count);
  const isMatch = (node) => found[fn[node]] && shown[node] === node;
  let total = 0,
    other = 0;
  for (let node = 1; node < count; node++) {
    if (!inStack[parent[node]] && !isMatch(node)) continue;
    inStack[node] = 1;
    total += weights.self[node];
    other += otherWeights.self[node];
  }
  for (let node = count - 1; node > 0; node--)
    below[parent[node]] += isMatch(node)
      ? weights.total[node] + otherWeights.total[node]
      : below[node];
  return { found, inStack, below, total, other, byBox: new WeakMap() };
});

// The weight of the box's samples that have a match further down the graph.
function matchesBelow(box) {
  if (!matches || !box.depth) return matches ? matches.total + matches.other : 0;
  if (!matches.byBox.has(box)) {
    const ofLeaf = (leaf) => weights.self[leaf] + otherWeights.self[leaf];
    matches.byBox.set(
      box,
      box.nodes.reduce(
        (sum, node, i) =>
          sum +
          (box.leaves
            ? matches.inStack[tree.parent[node]] * ofLeaf(box.leaves[i])
            : matches.below[node]),
        0,
      ),
    );
  }
  return matches.byBox.get(box);
}

const isMatch = (box) => !!matches?.found[box.fn];

function matchedWithin(box) {
  const inside = samplesOf(box),
    { inStack } = matches;
  let sum = 0;
  for (let node = 1; node < tree.count; node++)
    if (inside[node] & inStack[node]) sum += weights.self[node];
  return sum;
}

function describeMatches() {
  if (!matches) return "";
  const hasHidden = frames.some((frame) => matches.found[frame.fn] && frame.layers & state.hide);
  if (!matches.total && !matches.other) {
    if (hasHidden) return "No match among the frames shown; some hidden frames match";
    return matches.found.includes(1) && state.range ? "No match in this range" : "No match";
  }
  const share = isDiff
    ? describeChange(matches)
    : shareOfAll(matches.total) +
      (zoomed.depth ? `, ${percent(matchedWithin(zoomed), zoomed.total)} of the zoom` : "");
  return `Matches: ${share}${hasHidden ? "; some hidden frames match too" : ""}`;
}
