// How a weight changed between the two runs of a diff. Each function takes anything that has a
// `total` and an `other`, such as a box.

// In the diff's unit.
function beforeAndAfter({ total, other }) {
  const [before, after] = state.before ? [total, other] : [other, total];
  return [before * meta.scale[0], after * meta.scale[1]];
}

// The same test as noise_explains() in noise.h, which gives the formula.
function isNoise(sums) {
  const [before, after] = beforeAndAfter(sums),
    { grains, ratios, limit } = meta.noise;
  const grainBefore = grains[0] || grains[1],
    grainAfter = grains[1] || grains[0];
  if (before === after || !grainBefore) return true;
  const ratio = Math.min(Math.max(after / before, ratios[0]), ratios[1]);
  const b = before / grainBefore,
    a = after / grainAfter;
  const p = (ratio * grainBefore) / (ratio * grainBefore + grainAfter);
  const term = (count, expected) => (count > 0 ? 2 * count * Math.log(count / expected) : 0);
  return term(a, (a + b) * p) + term(b, (a + b) * (1 - p)) <= limit;
}

function growth(sums) {
  const [before, after] = beforeAndAfter(sums);
  return after - before;
}

// From -1, for what is gone, to 1 for what is new. Noise is 0.
const strengthOfChange = (sums) =>
  isNoise(sums) ? 0 : growth(sums) / Math.max(...beforeAndAfter(sums));

function describeChange(sums) {
  const [before, after] = beforeAndAfter(sums);
  const change = isNoise(sums)
    ? "within noise"
    : !before
      ? "new"
      : !after
        ? "gone"
        : (after > before ? "+" : "") + percent(after - before, before);
  return `before ${amount(before)}, after ${amount(after)} (${change})`;
}
