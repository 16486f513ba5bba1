// The samples over time, and the range that is picked there. Times count from the start of the run,
// also where --from has cut that off. Blocks that are still held pile up there, so that a leak is
// a slope and a cache is a step.

const hasTimeline = !isDiff && meta.duration > 0;
const slotLength = meta.duration / meta.slots;
const timeOfSlot = (slot) => meta.start + slotLength * slot;
const slotText = (slot) => duration(timeOfSlot(slot), slotLength);
const rangeOrWhole = () => state.range ?? [0, meta.slots];
// The whole run is no range.
const rangeOf = (from, to) => (from > 0 || to < meta.slots ? [from, to] : null);

// By slot: the weight that ends in the nodes that `marked` has a 1 for, or in any if it is null.
function weightsBySlot(marked) {
  const { count, firstEntry, slot, value } = tree,
    sums = new Float64Array(meta.slots);
  for (let node = 0; node < count; node++) {
    if (marked && !marked[shown[node]]) continue;
    for (let i = firstEntry[node]; i < firstEntry[node + 1]; i++) sums[slot[i]] += value[i];
  }
  if (meta.held) for (let i = 1; i < meta.slots; i++) sums[i] += sums[i - 1];
  return sums;
}

const allBySlot = weightsBySlot(null);
const markedBySlot = remembered(weightsBySlot);

// The samples of the matches, or else of the zoom.
const markedSeries = () =>
  matches || zoomed.depth ? markedBySlot(matches?.inStack ?? samplesOf(zoomed)) : allBySlot;

function describeGrowth() {
  const series = markedSeries(),
    all = series.at(-1);
  const late = all - series[Math.floor(meta.slots / 2) - 1];
  const whose = matches ? " by the matches" : zoomed.depth ? " in the zoom" : "";
  return `Still held${whose}, by time of allocation: ${amount(all)}, of which ${amount(late)} from the second half`;
}

function drawAxis(pen, width, y) {
  const rough = (meta.duration * 110) / width,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((each) => each * power >= rough) * power;
  const tick = (time, x) => {
    pen.fillRect(x, y, 1, 4);
    pen.fillText(duration(time, step), x + 4, y + 8);
  };
  pen.font = "10px system-ui, sans-serif";
  pen.fillStyle = cssColour("--faint");
  tick(meta.start, 0);
  for (let index = 1; index * step < meta.duration + step; index++) {
    const time = (Math.floor(meta.start / step) + index) * step;
    const x = Math.round(((time - meta.start) / meta.duration) * width);
    if (x > 60 && x < width - 40) tick(time, x);
  }
}

function drawTimeline(range = state.range) {
  const { clientWidth: width, clientHeight: height } = $("timeline");
  if (!hasTimeline || !width) return;
  const pen = penFor($("timeline")),
    [from, to] = range ?? [0, meta.slots];
  const floor = height - 15,
    step = width / meta.slots;
  // A small leak would be flat beside a large cache, so held blocks get a scale of their own.
  const behind = meta.held ? [] : allBySlot,
    peak = Math.max(...behind, ...markedSeries()) || 1;
  for (const [values, colour] of [
    [behind, "--bars"],
    [markedSeries(), matches ? "--found" : "--accent"],
  ]) {
    pen.fillStyle = cssColour(colour);
    values.forEach((value, slot) => {
      const size = value && Math.max(1, (value / peak) * (floor - 17));
      pen.globalAlpha = slot >= from && slot < to ? 0.85 : 0.2;
      pen.fillRect(slot * step, floor - size, step > 3 ? step - 1 : step, size);
    });
  }
  pen.globalAlpha = 1;
  pen.strokeStyle = pen.fillStyle = cssColour("--text");
  if (range) pen.strokeRect(from * step, 16.5, (to - from) * step, floor - 16);
  const edge = { from, to }[document.activeElement?.id];
  if (edge !== undefined)
    pen.fillRect(Math.max(2, Math.min(edge * step - 3, width - 8)), 12, 6, floor - 8);
  drawAxis(pen, width, floor);
  if (meta.held) setText("growth", describeGrowth());
  setText(
    "range",
    range || meta.start || edge !== undefined
      ? `${slotText(from)} to ${slotText(to)}`
      : "Drag to pick a range of time",
  );
}

// Two sliders, which are drawn on the canvas, give the range to the keyboard and to screen readers.
function updateSliders() {
  rangeOrWhole().forEach((slot, index) => {
    const slider = $(["from", "to"][index]);
    Object.assign(slider, { max: meta.slots, value: slot });
    slider.setAttribute("aria-valuetext", slotText(slot));
  });
}

function onSlider({ target }) {
  let [from, to] = rangeOrWhole();
  if (target.id === "from") from = Math.min(target.valueAsNumber, to - 1);
  else to = Math.max(target.valueAsNumber, from + 1);
  change({ range: rangeOf(from, to) }, "slider");
}

function dragRange(down) {
  if (down.button) return;
  const timeline = $("timeline"),
    bounds = timeline.getBoundingClientRect();
  const slotAt = ({ clientX }) =>
    Math.max(
      0,
      Math.min(meta.slots - 1, Math.floor(((clientX - bounds.left) / bounds.width) * meta.slots)),
    );
  const rangeTo = (event) =>
    Math.abs(event.clientX - down.clientX) < 3
      ? null
      : rangeOf(Math.min(slotAt(down), slotAt(event)), Math.max(slotAt(down), slotAt(event)) + 1);
  timeline.setPointerCapture(down.pointerId);
  timeline.onpointermove = (event) => drawTimeline(rangeTo(event));
  timeline.onpointerup = timeline.onpointercancel = (event) => {
    timeline.onpointermove = timeline.onpointerup = timeline.onpointercancel = null;
    change(event.type === "pointerup" ? { range: rangeTo(event) } : {});
  };
}

function listenToTimeline() {
  $("time").hidden = !hasTimeline;
  $("timeline").onpointerdown = dragRange;
  for (const slider of [$("from"), $("to")]) {
    slider.oninput = onSlider;
    slider.onfocus = slider.onblur = () => drawTimeline();
  }
}
