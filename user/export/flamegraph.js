// Draws the profile that html.c puts in the page. Names only ever reach a canvas or textContent.
"use strict";

const $ = (id) => document.getElementById(id);
const meta = JSON.parse($("meta").textContent);
const isDiff = "scale" in meta;

const ROW = 19; // pixels
const NARROWEST = 0.4;
const FONT = "12px system-ui, sans-serif";
const GROUP = 0;
// In the order of enum frame_kind: name, hue, saturation.
const KINDS = [
  ["process", 220, 12], ["native", 8, 80], ["kernel", 36, 92], ["compiled", 125, 48],
  ["first tier", 72, 58], ["interpreted", 214, 78], ["inlined", 176, 50], ["marker", 275, 30],
];

// ---- The call tree, in preorder: node 0 is the root, and `end` is where a node's callees end.

function decode(text) {
  const bytes = new TextEncoder().encode(text);
  const ints = (size) => new Int32Array(size);
  const count = meta.nodes;
  const tree = {
    count, parent: ints(count), end: ints(count), name: ints(count), kind: new Uint8Array(count),
    // The weight that ends in a node, by slot: a slice of time, or in a diff one of the two runs.
    firstEntry: ints(count + 1), slot: new Uint16Array(meta.entries),
    value: new Float64Array(meta.entries),
  };
  let at = 0, entries = 0;
  const next = () => { // see put_number() in html.c
    for (let number = 0, unit = 1; ; unit *= 32) {
      const digit = bytes[at++] - 63;
      number += (digit & 31) * unit;
      if (!(digit & 32)) return number;
    }
  };
  for (let node = 0; node < count; node++) {
    const head = next();
    tree.parent[node] = node - next();
    tree.name[node] = Math.floor(head / 16);
    tree.kind[node] = head & 7;
    for (let left = head & 8 ? next() : 0; left; left--, entries++) {
      tree.slot[entries] = next();
      tree.value[entries] = next();
    }
    tree.firstEntry[node + 1] = entries;
  }
  for (let node = count - 1; node >= 0; node--) {
    tree.end[node] ||= node + 1;
    tree.end[tree.parent[node]] ||= tree.end[node];
  }
  return tree;
}

const tree = decode($("tree").textContent);

function weigh(from, to, scale = 1) {
  const { count, parent, firstEntry, slot, value } = tree;
  const self = new Float64Array(count), total = new Float64Array(count);
  for (let node = count - 1; node >= 0; node--) {
    for (let i = firstEntry[node]; i < firstEntry[node + 1]; i++)
      if (slot[i] >= from && slot[i] < to) self[node] += value[i] * scale;
    total[node] += self[node];
    if (node) total[parent[node]] += total[node];
  }
  return { self, total };
}

const state = {
  reverse: meta.reverse,
  before: false, // a diff takes its widths from the earlier run
  range: null, // [first slot, slot after the last]
  zoom: [], // the names on the way to the box that fills the width
  found: null, // by name: whether the search matches
  dark: matchMedia("(prefers-color-scheme: dark)").matches,
};
let weights, otherWeights; // by node; the second is the other run of a diff
let root, focus, rows, hovered;

// ---- Boxes are made only as they come into view. Callers first, a box is one node. Reversed, it
// is all the stacks that end alike: `leaves`, and in `cursors` the node that each has climbed to.

function newBox(parent, node) {
  return {
    parent, node, name: tree.name[node], kind: tree.kind[node],
    depth: parent ? parent.depth + 1 : 0, total: 0, self: 0, other: 0,
  };
}

function nodeBox(parent, node) {
  const box = newBox(parent, node);
  box.total = weights.total[node];
  box.self = weights.self[node];
  box.other = isDiff ? otherWeights.total[node] : 0;
  return box;
}

function callees(box) {
  const list = [];
  for (let node = box.node + 1; node < tree.end[box.node]; node = tree.end[node])
    if (weights.total[node]) list.push(nodeBox(box, node));
  return list;
}

function callers(box) {
  const byName = new Map();
  const add = (leaf, node) => {
    let caller = byName.get(tree.name[node]);
    if (!caller) {
      caller = Object.assign(newBox(box, node), { leaves: [], cursors: [] });
      byName.set(caller.name, caller);
    }
    caller.leaves.push(leaf);
    caller.cursors.push(node);
    caller.total += weights.self[leaf];
    if (isDiff) caller.other += otherWeights.self[leaf];
  };
  if (box.leaves) {
    box.cursors.forEach((node, i) => tree.parent[node] && add(box.leaves[i], tree.parent[node]));
  } else {
    for (let node = 1; node < tree.count; node++)
      if (weights.self[node] || (isDiff && otherWeights.self[node])) add(node, node);
  }
  return [...byName.values()].filter((each) => each.total).sort((a, b) => b.total - a.total);
}

const childrenOf = (box) => (box.children ??= state.reverse ? callers(box) : callees(box));

function pathTo(box) {
  const path = [];
  for (; box; box = box.parent) path.push(box);
  return path.reverse();
}

// Rows of { box, x, width }, in shares of the full width.
function layOut() {
  const least = NARROWEST / Math.max($("extent").clientWidth, 1);
  rows = pathTo(focus).map((box) => [{ box, x: 0, width: 1 }]);
  for (;;) {
    const row = [];
    for (let { box, x } of rows.at(-1)) {
      for (const child of childrenOf(box)) {
        const width = child.total / focus.total;
        if (width >= least) row.push({ box: child, x, width });
        x += width;
      }
    }
    if (!row.length) break;
    rows.push(row);
  }
  $("extent").style.height = `${rows.length * ROW + 8}px`;
}

// ---- Text

const nameOf = (box) => (box.depth ? meta.names[box.name] : "all");
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

function duration(nanoseconds) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"]].find(([each]) => nanoseconds >= each) ?? [1e3, "µs"];
  return `${+(nanoseconds / size).toFixed(2)} ${unit}`;
}

function amount(value) {
  if (meta.unit === "nanoseconds") return duration(value);
  const number = value.toLocaleString("en", { maximumFractionDigits: isDiff ? 1 : 0 });
  return meta.unit.startsWith("%") ? number + meta.unit : `${number} ${meta.unit}`;
}

const beforeAndAfter = (box) => (state.before ? [box.total, box.other] : [box.other, box.total]);

function figures(box) {
  if (isDiff) {
    const [before, after] = beforeAndAfter(box);
    const change = !before ? "new" : !after ? "gone"
      : (after >= before ? "+" : "") + percent(after - before, before);
    return `before ${amount(before)}, after ${amount(after)} (${change})`;
  }
  const zoomed = focus.depth && box.depth > focus.depth;
  return `${amount(box.total)}, ${percent(box.total, root.total)} of all`
    + (zoomed ? `, ${percent(box.total, focus.total)} of the zoom` : "")
    + (box.self ? `; self ${percent(box.self, root.total)}` : "");
}

function details(box) {
  if (box.kind === GROUP) return [];
  const [language, file, module] = meta.places[meta.placeOfName[box.name]];
  const what = [...new Set([language, KINDS[box.kind][0]])].filter(Boolean).join(", ");
  return [what, file, module].filter(Boolean);
}

function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

// ---- Drawing

const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const shade = (hue, saturation, shift = 0) => state.dark
  ? `hsl(${hue} ${saturation * 0.68}% ${33 + shift * 0.8}%)`
  : `hsl(${hue} ${saturation}% ${74 + shift}%)`;

// From -1, for a frame that is gone, to 1 for a new one.
function changeShade(change) {
  const strength = Math.abs(change), hue = change > 0 ? 4 : 215;
  return shade(hue, 90 * Math.sqrt(strength), (state.dark ? -1 : 1) * (13 - 22 * strength));
}

function colourOf(box) {
  if (state.found?.[box.name]) return shade(308, 88, state.dark ? 14 : -2);
  if (isDiff) {
    const [before, after] = beforeAndAfter(box);
    return changeShade((after - before) / (Math.max(before, after) || 1));
  }
  const [, hue, saturation] = KINDS[box.kind];
  const scatter = Math.imul(box.name, 0x9e3779b1) >>> 0; // tells neighbours apart
  return shade(hue + (scatter >>> 29) - 4, saturation, ((scatter >>> 20) & 7) - 3);
}

function surface(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  return pen;
}

// A name that is too long loses its packages first and then its class, since its end says most.
function fit(pen, name, room) {
  const fits = (text) => pen.measureText(text).width <= room;
  const inClass = name.replace(/^(?:[a-z_]\w*\.)+(?=[A-Z])/, "");
  const text = inClass.replace(/^(?:[A-Z][\w$]*\.|(?:\w+::)+)(?!so\b)(?=.)/, "…").slice(0, 400);
  const whole = [name, inClass, text].find(fits);
  if (whole) return whole;
  let length = Math.floor((text.length * room) / pen.measureText(text).width);
  while (length > 1 && !fits(`${text.slice(0, length)}…`)) length--;
  return length > 2 ? `${text.slice(0, length)}…` : "";
}

function drawGraph() {
  const { scrollTop, clientHeight } = $("scroller");
  const full = $("extent").clientWidth, height = Math.min(clientHeight, rows.length * ROW + 8);
  const pen = surface($("graph"), full, height), ink = cssColour("--text");
  $("graph").style.height = `${height}px`;
  if (!root.total) return;
  const last = Math.min(rows.length, Math.ceil((scrollTop + height) / ROW));
  for (let depth = Math.max(0, Math.floor(scrollTop / ROW)); depth < last; depth++) {
    const y = depth * ROW - scrollTop;
    for (const { box, x, width } of rows[depth]) {
      const left = x * full, size = width * full;
      const faded = depth < focus.depth || (state.found && !state.found[box.name]);
      pen.globalAlpha = faded ? 0.45 : 1;
      pen.fillStyle = colourOf(box);
      pen.fillRect(left, y, size > 3 ? size - 1 : size, ROW - 1);
      pen.globalAlpha = faded ? 0.7 : 1;
      pen.fillStyle = pen.strokeStyle = ink;
      if (size > 28) pen.fillText(fit(pen, nameOf(box), size - 9), left + 4, y + ROW / 2);
      if (box === hovered) pen.strokeRect(left + 0.5, y + 0.5, Math.max(size - 2, 1), ROW - 2);
    }
  }
}

// The nodes whose own weight belongs to the search, or else to the zoom.
function markedNodes() {
  const marked = new Uint8Array(tree.count);
  if (state.found) {
    for (let node = 1; node < tree.count; node++)
      marked[node] = marked[tree.parent[node]] | state.found[tree.name[node]];
  } else if (focus.leaves) {
    for (const leaf of focus.leaves) marked[leaf] = 1;
  } else {
    marked.fill(1, focus.node, tree.end[focus.node]);
  }
  return marked;
}

let series; // by slot: all weight, and that of the marked nodes

function tally() {
  const marked = markedNodes(), { firstEntry, slot, value } = tree;
  const byKind = new Float64Array(KINDS.length), present = new Set();
  let matched = 0;
  series = { all: new Float64Array(meta.slots), marked: new Float64Array(meta.slots) };
  for (let node = 0; node < tree.count; node++) {
    for (let i = firstEntry[node]; i < firstEntry[node + 1]; i++) {
      series.all[slot[i]] += value[i];
      if (marked[node]) series.marked[slot[i]] += value[i];
    }
    if (marked[node]) matched += weights.self[node];
    if (!byKind[tree.kind[node]] && weights.total[node]) present.add(tree.kind[node]);
    byKind[tree.kind[node]] += weights.self[node];
  }
  $("matched").textContent = !state.found ? ""
    : matched ? `${percent(matched, root.total)} match` : "no match";
  drawLegend(byKind, present);
}

function drawLegend(byKind, present) {
  const keys = isDiff
    ? [[-1, "gone"], [-0.5, "halved"], [0, "same"], [0.5, "doubled"], [1, "new"]]
      .map(([change, text]) => [changeShade(change), text])
    : KINDS.flatMap(([name, hue, saturation], kind) => kind !== GROUP && present.has(kind)
      ? [[shade(hue, saturation), `${name} ${percent(byKind[kind], root.total)}`]] : []);
  $("legend").title = isDiff ? "" : "The share of each kind among the innermost frames";
  $("legend").replaceChildren(...keys.map(([colour, text]) => {
    const swatch = element("i");
    swatch.style.background = colour;
    return element("span", swatch, text);
  }));
}

const timeOfSlot = (slot) => (meta.duration * slot) / meta.slots;

function drawAxis(pen, width, y) {
  const rough = (meta.duration * 110) / width, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((each) => each * power >= rough) * power;
  pen.font = "10px system-ui, sans-serif";
  pen.fillStyle = cssColour("--faint");
  for (let time = 0; time < meta.duration * (1 - 40 / width); time += step) {
    const x = Math.round((time / meta.duration) * width);
    pen.fillRect(x, y, 1, 4);
    pen.fillText(time ? duration(time) : "0", x + 4, y + 8);
  }
}

function drawTimeline(range = state.range) {
  if ($("time").hidden) return;
  const { clientWidth: width, clientHeight: height } = $("timeline");
  const pen = surface($("timeline"), width, height);
  const floor = height - 15, step = width / meta.slots, peak = Math.max(...series.all) || 1;
  const [from, to] = range ?? [0, meta.slots];
  for (const [values, colour] of [[series.all, "--bars"],
    [series.marked, state.found ? "--found" : "--accent"]]) {
    pen.fillStyle = cssColour(colour);
    values.forEach((value, slot) => {
      const size = value && Math.max(1, (value / peak) * (floor - 17));
      pen.globalAlpha = slot >= from && slot < to ? 0.85 : 0.2;
      pen.fillRect(slot * step, floor - size, step > 3 ? step - 1 : step, size);
    });
  }
  pen.globalAlpha = 1;
  pen.strokeStyle = cssColour("--text");
  if (range) pen.strokeRect(from * step, 16.5, (to - from) * step, floor - 16);
  drawAxis(pen, width, floor);
  $("range").textContent = range ? `${duration(timeOfSlot(from))} to ${duration(timeOfSlot(to))}`
    : "Drag to pick a range of time";
}

// ---- What each change of state has to redo

function redraw() {
  document.documentElement.classList.toggle("dark", state.dark);
  $("reverse").setAttribute("aria-pressed", state.reverse);
  $("before").setAttribute("aria-pressed", state.before);
  $("reset").disabled = !(state.zoom.length || state.range || state.found);
  $("status").textContent = focus.depth || state.range ? `${nameOf(focus)}: ${figures(focus)}`
    : `${state.reverse ? "Callers" : "Callees"} are below. Click a frame to zoom in or out.`;
  $("empty").hidden = root.total > 0;
  $("empty").textContent = state.range ? "No samples in this range." : meta.empty;
  tally();
  layOut();
  drawGraph();
  drawTimeline();
}

// A zoom outlasts a change of range, as far as its path still has samples.
function rebuild() {
  focus = root = nodeBox(null, 0);
  for (const name of state.zoom) {
    const child = childrenOf(focus).find((box) => box.name === name);
    if (!child) break;
    focus = child;
  }
  showTip(null);
  redraw();
}

function reweigh() {
  if (isDiff) {
    const runs = meta.scale.map((scale, run) => weigh(run, run + 1, scale));
    [weights, otherWeights] = state.before ? runs : runs.reverse();
  } else {
    weights = weigh(...(state.range ?? [0, meta.slots]));
  }
  rebuild();
}

function zoomTo(box) {
  state.zoom = pathTo(box).slice(1).map((each) => each.name);
  focus = box;
  redraw();
}

function search(text) {
  const lower = text.toLowerCase();
  let pattern = null;
  try {
    if (/[\\^$.|?*+(]/.test(text)) pattern = new RegExp(text, "i");
  } catch {
    // Half a regular expression is still text to look for.
  }
  state.found = !text ? null : Uint8Array.from(meta.names,
    (name, id) => id > 0 && (name.toLowerCase().includes(lower) || !!pattern?.test(name)));
  redraw();
}

// ---- Input

function boxAt(event) {
  const bounds = $("graph").getBoundingClientRect();
  const at = (event.clientX - bounds.left) / bounds.width;
  const row = rows[Math.floor((event.clientY - bounds.top + $("scroller").scrollTop) / ROW)];
  return root.total ? row?.find(({ x, width }) => at >= x && at < x + width)?.box : undefined;
}

function showTip(box, event) {
  const tip = $("tip");
  hovered = box;
  tip.hidden = !box;
  $("graph").style.cursor = box ? "pointer" : "";
  if (!box) return;
  tip.replaceChildren(...[nameOf(box), figures(box), ...details(box)].map((t) => element("div", t)));
  tip.style.left = tip.style.top = 0; // so that it takes its natural size
  const below = event.clientY + 18, { offsetWidth, offsetHeight } = tip;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - offsetWidth - 4))}px`;
  tip.style.top = `${below + offsetHeight < innerHeight ? below : event.clientY - offsetHeight - 8}px`;
}

function hover(box, event) {
  const changed = box !== hovered;
  showTip(box, event);
  if (changed) drawGraph();
}

function pickRange(down) {
  const timeline = $("timeline"), bounds = timeline.getBoundingClientRect();
  const slotAt = ({ clientX }) => Math.max(0,
    Math.min(meta.slots - 1, Math.floor(((clientX - bounds.left) / bounds.width) * meta.slots)));
  const rangeTo = (event) => Math.abs(event.clientX - down.clientX) < 3 ? null
    : [Math.min(slotAt(down), slotAt(event)), Math.max(slotAt(down), slotAt(event)) + 1];
  timeline.setPointerCapture(down.pointerId);
  timeline.onpointermove = (event) => drawTimeline(rangeTo(event));
  timeline.onpointerup = timeline.onpointercancel = (event) => {
    timeline.onpointermove = timeline.onpointerup = timeline.onpointercancel = null;
    state.range = rangeTo(event);
    reweigh();
  };
}

const actions = {
  reverse() {
    Object.assign(state, { reverse: !state.reverse, zoom: [] });
    $("scroller").scrollTop = 0;
    rebuild();
  },
  before() {
    state.before = isDiff && !state.before;
    reweigh();
  },
  reset() {
    Object.assign(state, { zoom: [], range: null, found: null });
    $("search").value = "";
    $("scroller").focus();
    reweigh();
  },
  theme() {
    state.dark = !state.dark;
    redraw();
  },
};

function onKey(event) {
  const command = event.ctrlKey || event.metaKey, typing = event.target === $("search");
  if (command ? event.key === "f" : event.key === "/" && !typing) {
    event.preventDefault(); // the browser cannot search a canvas
    $("search").focus();
    $("search").select();
  } else if (typing) {
    if (event.key === "Escape" || event.key === "Enter") $("scroller").focus();
    if (event.key === "Escape") search(($("search").value = ""));
  } else if (!command && !event.altKey) {
    const up = () => zoomTo(focus.parent ?? root);
    ({ Escape: actions.reset, r: actions.reverse, b: actions.before, t: actions.theme,
      Backspace: up })[event.key]?.();
  }
}

document.title = $("title").textContent = $("title").title = meta.title;
$("summary").textContent = meta.summary;
$("time").hidden = isDiff || !meta.duration;
$("before").hidden = !isDiff;
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
$("search").oninput = () => search($("search").value);
$("graph").onmousemove = (event) => hover(boxAt(event), event);
$("graph").onmouseleave = () => hover(undefined);
$("graph").onclick = (event) => boxAt(event) && zoomTo(boxAt(event));
$("scroller").onscroll = () => (showTip(null), drawGraph());
$("timeline").onpointerdown = pickRange;
document.onkeydown = onKey;
reweigh();
new ResizeObserver(() => (layOut(), drawGraph(), drawTimeline())).observe($("scroller"));
$("scroller").focus();
