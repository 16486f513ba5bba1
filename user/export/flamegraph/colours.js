// The colours of boxes, and the legend that explains them.

// In the order of enum frame_kind.
const KINDS = [
  ["no frame", 220, 12],
  ["native", 8, 80],
  ["kernel", 36, 92],
  ["compiled", 125, 48],
  ["first tier", 72, 58],
  ["interpreted", 214, 78],
  ["inlined", 176, 50],
  ["marker", 275, 30],
  ["class", 50, 85],
].map(([name, hue, saturation]) => ({ name, hue, saturation }));

const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const shade = (hue, saturation, shift = 0) =>
  state.dark
    ? `hsl(${hue} ${saturation * 0.68}% ${31 + shift * 0.8}%)`
    : `hsl(${hue} ${saturation}% ${74 + shift}%)`;
const kindShade = (kind) => shade(KINDS[kind].hue, KINDS[kind].saturation);

// For a result of strengthOfChange().
function changeShade(change) {
  const strength = Math.abs(change),
    hue = change > 0 ? 4 : 215;
  return shade(hue, 90 * Math.sqrt(strength), (state.dark ? -1 : 1) * (13 - 22 * strength));
}

function colourOf(box) {
  if (isMatch(box)) return shade(308, 88, state.dark ? 14 : -2);
  if (isDiff) return changeShade(strengthOfChange(box));
  const { hue, saturation } = KINDS[kindsOf(box)[0].frame.kind];
  const scatter = functions[box.fn].hash >>> 0; // tells neighbours apart
  return shade(hue + (scatter >>> 29) - 4, saturation, ((scatter >>> 20) & 7) - 3);
}

// Each sample of the box counts for the kind that its innermost shown frame had at that moment.
// A kind that only callers have is listed too, since its colour is in the graph.
const kindShares = remembered((box) => {
  const inside = samplesOf(box),
    { self, total } = weights;
  const byFrame = new Float64Array(frames.length),
    isUsed = new Uint8Array(frames.length);
  for (let node = 0; node < tree.count; node++) {
    if (inside[node]) byFrame[tree.frame[creditedFor(node)]] += self[node];
    if (total[node] && shown[node] === node) isUsed[tree.frame[node]] = 1;
  }
  const sums = [];
  frames.forEach(({ kind }, id) => {
    if (kind === GROUP ? byFrame[id] : isUsed[id]) sums[kind] = (sums[kind] ?? 0) + byFrame[id];
  });
  return sums.flatMap((sum, kind) => [
    [kind, KINDS[kind].name + (kind === CLASS ? "" : ` ${percent(sum, box.total)}`)],
  ]);
});

function drawLegend() {
  const keys = isDiff
    ? [
        [-1, "gone"],
        [-0.5, "halved"],
        [0, "within noise"],
        [0.5, "doubled"],
        [1, "new"],
      ].map(([change, text]) => [changeShade(change), text])
    : kindShares(zoomed).map(([kind, text]) => [kindShade(kind), text]);
  const caption =
    isDiff || !keys.length
      ? []
      : [element("span", {}, `Self, of ${zoomed.depth ? "the zoom" : nameOfAll()}:`)];
  const key = (style, text) => element("span", {}, element("i", { style }), text);
  $("legend").replaceChildren(
    ...caption,
    ...keys.map(([colour, text]) => key(`background: ${colour}`, text)),
  );
  if (matches) $("legend").append(key("border-bottom: 4px solid var(--found)", "hides matches"));
}
